/* Fetching rows by key. */
#pragma once

#include "pg/scan/condition.h"
#include "pg/scan/source.h"

typedef struct KeyLookup KeyLookup;

typedef struct LookupCounters
{
	uint64 probes;
	uint64 fetches; /* of rows that were needed for more than their key */
} LookupCounters;

/* Whether the version finds keys, and `equalities` are one for each key column, in order. */
bool lookup_is_possible(const RowSource *source, const ConditionState *equalities, int count);

/* For equalities without arrays: fills the key's cells, or returns false if no row can match. */
bool lookup_evaluate_key(const KeyLayout *keys, ConditionState *equalities, ExprContext *context,
						 Cell *cells);

/* NULL unless a lookup is possible. `columns` are those to return; the counters are added to. */
KeyLookup *lookup_create(MemPool *pool, const RowSource *source, ConditionState *equalities,
						 int equality_count, const ColumnList *columns, LookupCounters *counters);

/* Each sets a row's attributes and RowId, or returns false. The first evaluates the operands. */
bool lookup_first(KeyLookup *lookup, ExprContext *context, TupleTableSlot *slot, RowId *id);
bool lookup_next(KeyLookup *lookup, TupleTableSlot *slot, RowId *id);
