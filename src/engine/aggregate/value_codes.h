/* Numbering a column's distinct values from 0, as they come. Values differ if their bytes do. */
#pragma once

#include "base/column_run.h"

typedef struct ValueCodes ValueCodes;

ValueCodes *value_codes_create(MemPool *pool, uint32_t width);

/* Fills a code for each selected row. Null has one too. */
void value_codes_assign(ValueCodes *codes, const ColumnRun *run, const Selection *selection,
						uint32_t *assigned);

/* Replaces each first code with one for the pair, in codes that are eight bytes wide. */
void value_codes_assign_pairs(ValueCodes *codes, uint32_t *first, const uint32_t *second,
							  uint32_t count);

/* By their codes. A pair is two uint32s. */
const Vector *value_codes_values(const ValueCodes *codes);
