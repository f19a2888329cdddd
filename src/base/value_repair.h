/* Timestamps that Hudi releases before 1.1 stored under the wrong type. */
#pragma once

#include "base/value_type.h"

/*
 * What a file's values really are, given the type that it declares and the table's. Milliseconds
 * were declared as microseconds, and local timestamps as plain longs. Hudi's readers trust the
 * table in both cases. The result has the shape of `declared`.
 */
ValueType value_type_repair(MemPool *pool, ValueType declared, ValueType of_table);
