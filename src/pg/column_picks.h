/* A target list that only picks columns from its input, which needs no expression evaluator. */
#pragma once

#include "executor/tuptable.h"
#include "nodes/makefuncs.h"

typedef struct ColumnPicks
{
	int count;
	AttrNumber last; /* the input must be deformed up to here */
	AttrNumber sources[FLEXIBLE_ARRAY_MEMBER];
} ColumnPicks;

/*
 * For a custom scan whose target list reads its outer plan. PostgreSQL takes the list's leading
 * columns for the table's, and skips the projection if they fit. An expression ends that test.
 */
static inline void
wrap_first_outer_column(List *target_list)
{
	ListCell *cell;

	foreach(cell, target_list)
	{
		TargetEntry *entry = lfirst(cell);
		const Var *column = (const Var *) entry->expr;

		if (!IsA(column, Var) || column->varno != OUTER_VAR)
			continue;
		entry->expr = (Expr *) makeRelabelType(entry->expr, column->vartype, column->vartypmod,
											   column->varcollid, COERCE_IMPLICIT_CAST);
		return;
	}
}

/* NULL unless every entry is a column of `varno`. The entry `except` is left to the caller. */
static inline ColumnPicks *
column_picks_of(List *target_list, int varno, AttrNumber except)
{
	ColumnPicks *picks =
		palloc0(sizeof(ColumnPicks) + (size_t) list_length(target_list) * sizeof(AttrNumber));
	ListCell *cell;

	foreach(cell, target_list)
	{
		const TargetEntry *entry = lfirst(cell);
		const Expr *value = entry->expr;
		const Var *column =
			(const Var *) (IsA(value, RelabelType) ? ((const RelabelType *) value)->arg : value);

		if (entry->resno != except &&
			(!IsA(column, Var) || column->varno != varno || column->varattno <= 0))
			return NULL;
		if (entry->resno != except)
			picks->sources[picks->count] = column->varattno;
		picks->last = Max(picks->last, picks->sources[picks->count]);
		picks->count++;
	}
	return picks;
}

static inline TupleTableSlot *
column_picks_apply(const ColumnPicks *picks, TupleTableSlot *from, TupleTableSlot *to)
{
	slot_getsomeattrs(from, picks->last);
	for (int i = 0; i < picks->count; i++)
	{
		int source = picks->sources[i] - 1;

		if (source < 0)
			continue;
		to->tts_values[i] = from->tts_values[source];
		to->tts_isnull[i] = from->tts_isnull[source];
	}
	return TTS_EMPTY(to) ? ExecStoreVirtualTuple(to) : to;
}
