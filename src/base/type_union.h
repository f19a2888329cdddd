/* The one type that a column takes when files store it in different ways. */
#pragma once

#include "base/value_type.h"

/*
 * The narrowest type that both convert to, as by value_type_converts(); a struct gets the fields of
 * both. False if there is none. The result may point into either input.
 */
bool type_union(MemPool *pool, ValueType a, ValueType b, ValueType *both);
