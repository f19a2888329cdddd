/*
 * Clauses are evaluated in the plan's order, and only for the rows that reach them. So row security
 * holds, and a value that no such row has raises no error, though it is in a dictionary.
 */
#include "postgres.h"

#include "access/sysattr.h"
#include "executor/executor.h"
#include "optimizer/optimizer.h"

#include "pg/bridge.h"
#include "pg/scan/clause_filter.h"

enum
{
	VERDICT_UNKNOWN,
	VERDICT_FAILS,
	VERDICT_PASSES
};

typedef struct FilterClause
{
	Expr *clause;
	ExprState *state; /* NULL until it is first needed */
	ColumnList positions;
	uint64 dictionary; /* that the verdicts are for */
	ByteBuf verdicts;  /* a byte for each entry, and then one for null */
} FilterClause;

struct ClauseFilter
{
	ScanState *node;
	RowMaker *maker;
	FilterClause *clauses;
	int clause_count;
	FilterClause **open; /* those that no predicate has decided */
	int open_count;
};

static ColumnList
positions_in(const ClauseFilter *filter, Expr *clause)
{
	const RowMaker *maker = filter->maker;
	Bitmapset *used = NULL;

	pull_varattnos((Node *) clause, ((const Scan *) filter->node->ps.plan)->scanrelid, &used);

	ColumnList positions = {palloc(bms_num_members(used) * sizeof(int)), 0};

	for (int i = 0; i < maker->column_count; i++)
		if (bms_is_member(maker->columns[i].index + 1 - FirstLowInvalidHeapAttributeNumber, used))
			positions.columns[positions.count++] = i;
	return positions;
}

ClauseFilter *
clause_filter_create(ScanState *node, RowMaker *maker)
{
	List *clauses = node->ps.plan->qual;
	ClauseFilter *filter = palloc(sizeof(ClauseFilter));
	MemPool *pool = pool_of_context(CurrentMemoryContext);

	*filter = (ClauseFilter){.node = node,
							 .maker = maker,
							 .clauses = palloc(list_length(clauses) * sizeof(FilterClause)),
							 .clause_count = list_length(clauses),
							 .open = palloc(list_length(clauses) * sizeof(FilterClause *))};
	for (int i = 0; i < filter->clause_count; i++)
		filter->clauses[i] = (FilterClause){.clause = list_nth(clauses, i),
											.positions = positions_in(filter, list_nth(clauses, i)),
											.verdicts = buf_new(pool)};
	return filter;
}

void
clause_filter_start(ClauseFilter *filter, List *decided)
{
	MemoryContext caller = MemoryContextSwitchTo(filter->node->ps.state->es_query_cxt);

	filter->open_count = 0;
	for (FilterClause *at = filter->clauses; at < filter->clauses + filter->clause_count; at++)
	{
		if (list_member(decided, at->clause))
			continue;
		if (at->state == NULL)
			at->state = ExecInitQual(list_make1(at->clause), &filter->node->ps);
		at->dictionary = 0;
		filter->open[filter->open_count++] = at;
	}
	MemoryContextSwitchTo(caller);
	filter->node->ps.ps_ExprContext->ecxt_scantuple = filter->maker->slot;
}

bool
clause_filter_is_empty(const ClauseFilter *filter)
{
	return filter->open_count == 0;
}

static inline bool
evaluate(const ClauseFilter *filter, const FilterClause *clause, uint32 row)
{
	row_maker_set(filter->maker, &clause->positions, row);
	return ExecQual(clause->state, filter->node->ps.ps_ExprContext);
}

static inline bool
clause_holds(const ClauseFilter *filter, FilterClause *clause, uint32 row)
{
	const ColumnRun *run = clause->positions.count == 1
							   ? row_maker_run(filter->maker, clause->positions.columns[0])
							   : NULL;

	if (run == NULL || run->indices == NULL)
		return evaluate(filter, clause, row);

	size_t null_entry = run->entries->count;

	if (unlikely(clause->dictionary != run->dictionary))
		memset(buf_reserve(&clause->verdicts, null_entry + 1), VERDICT_UNKNOWN, null_entry + 1);
	clause->dictionary = run->dictionary;

	uint8 *verdict = &clause->verdicts.data[run->nulls[row] != 0 ? null_entry : run->indices[row]];

	if (unlikely(*verdict == VERDICT_UNKNOWN))
		*verdict = evaluate(filter, clause, row) ? VERDICT_PASSES : VERDICT_FAILS;
	return *verdict == VERDICT_PASSES;
}

bool
clause_filter_passes(ClauseFilter *filter, uint32 row)
{
	for (int i = 0; i < filter->open_count; i++)
		if (!clause_holds(filter, filter->open[i], row))
			return false;
	return true;
}
