/* Values as Hudi spells them in record keys and partition paths: by Java's toString(). */
#pragma once

#include "base/value_type.h"

/* The type must be one that type_can_be_key() accepts. */
void value_text_append(ValueType type, Slice value, ByteBuf *to);

/* False unless the text is exactly how some value is spelled. */
bool value_text_parse(MemPool *pool, ValueType type, Slice text, Slice *value);
