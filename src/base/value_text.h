/* Values as Hudi spells them in record keys and partition paths: by Java's toString(). */
#pragma once

#include "base/value_type.h"

/* Fails for a nested type. Bytes are spelled in hexadecimal, and times as their stored numbers. */
void value_text_append(ValueType type, Slice value, ByteBuf *to);

/* False for a float that another writer might spell otherwise, or that equals another. */
bool value_text_is_certain(ValueType type, Slice value);

/*
 * False unless the text is exactly how some value is spelled. For booleans, whole numbers,
 * decimals, dates and strings.
 */
bool value_text_parse(MemPool *pool, ValueType type, Slice text, Slice *value);

/* The double that has the spelling of this float or double. */
double real_as_spelled(Slice value);

/* With zeros in front, up to the width. A zero of no width is nothing. */
void padded_number_append(ByteBuf *to, uint64_t number, size_t width);
