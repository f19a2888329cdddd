/* Reading a value that was stored under an older schema as the type that its column has now. */
#pragma once

#include "base/vector.h"

/*
 * True for equal types, and for the changes that Hudi lets a schema make: to a wider number, from
 * a number or a date to a string, between strings and bytes, and the same within
 * nested types, where a struct's fields match by name and new ones are null.
 */
bool value_type_converts(ValueType from, ValueType to);

/* Whether values need no work: their bytes in memory are the same. */
bool value_type_same_bytes(ValueType from, ValueType to);

/*
 * Appends the value as the other type, which it must convert to. As in Hudi, the float 0.1 becomes
 * the double 0.1.
 */
void value_convert(ValueType from, ValueType to, Slice value, ByteBuf *result);

/* Appends all of `values` to `result`, converted. */
void vector_convert(ValueType from, ValueType to, const Vector *values, Vector *result);
