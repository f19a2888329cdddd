/* Taking the values of a field apart into the slots and levels of one of its leaves. */
#pragma once

#include "parquet/page_values.h"

/*
 * Appends rows to a page that is not indexed, in the leaf's own layout. A vector of one value
 * stands for that value in every row. KIND_OTHER ignores the vector, and gets nulls.
 */
void shred_rows(const SchemaNode *node, int leaf, const Vector *values, uint32_t first,
				uint32_t count, PageValues *page);
