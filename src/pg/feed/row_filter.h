/* A table's row security policies for SELECT, applied to rows that no scan of it has returned. */
#pragma once

#include "access/htup.h"

typedef struct RowFilter RowFilter;

/* NULL if no policy restricts the current user. Fails if one does, and row_security is off. */
RowFilter *row_filter_begin(Oid user_relid);

/* The row has the table's own row type. */
bool row_filter_passes(RowFilter *filter, HeapTuple row);

void row_filter_end(RowFilter *filter);
