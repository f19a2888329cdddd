/*
 * A scan's filter, evaluated before the tuple is formed. Each clause has only its own columns
 * decoded, and one on a single column is evaluated once for each entry of a dictionary.
 */
#pragma once

#include "pg/scan/row_maker.h"

typedef struct ClauseFilter ClauseFilter;

/* For the node's whole filter. In the current memory context. */
ClauseFilter *clause_filter_create(ScanState *node, RowMaker *maker);

/* Starts a scan, whose predicates have decided some of the clauses already. */
void clause_filter_start(ClauseFilter *filter, List *decided);

bool clause_filter_is_empty(const ClauseFilter *filter);

/* For a row of the maker's window. Call it in the node's per-tuple memory, with the slot filled. */
bool clause_filter_passes(ClauseFilter *filter, uint32 row);
