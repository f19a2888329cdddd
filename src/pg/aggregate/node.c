/* Running a HudiAggregate. */
#include "postgres.h"

#include "access/parallel.h"
#include "executor/executor.h"
#include "executor/nodeHash.h"
#include "miscadmin.h"
#include "optimizer/cost.h"
#include "utils/plancache.h"

#include "base/parallel.h"
#include "pg/aggregate/node.h"
#include "pg/aggregate/partial.h"
#include "pg/bridge.h"
#include "pg/scan/table_scan.h"

/* An entry of the custom_scan_tlist. */
typedef struct Output
{
	const Aggref *call; /* NULL for a key */
	Partial partial;
	const Codec *key_codec;
	int source; /* the number of its result; for a distinct value, of its key */
} Output;

typedef struct AggregateState
{
	CustomScanState scan;
	ReadState *read;
	Output *outputs; /* NULL until the first fetch */
	int output_count;
	GroupingRequest request;
	Aggregate *aggregates;
	bool depends_on_order;
	Grouping *grouping; /* NULL until the first fetch of a scan */
	uint64 rows_counted;
	int most_threads;
} AggregateState;

int
aggregate_threads(void)
{
	return IsParallelWorker() ? 1 : Min(parallel_threads(), max_parallel_workers_per_gather + 1);
}

static void
begin_aggregate(CustomScanState *node, EState *estate, int flags)
{
	outerPlanState(node) = ExecInitNode(outerPlan(node->ss.ps.plan), estate, flags);

	/* The scan's filter is evaluated on windows, under EvalPlanQual too. */
	outerPlanState(node)->qual = NULL;
	((AggregateState *) node)->read = castNode(ForeignScanState, outerPlanState(node))->fdw_state;
}

static void
add_key(AggregateState *state, const Var *column, Output *output)
{
	const BoundAttribute *attribute =
		&state->read->source.binding->attributes[column->varattno - 1];
	ColumnList *keys = &state->request.keys;

	output->key_codec = &attribute->codec;
	keys->columns[keys->count++] =
		columns_position(table_scan_columns(state->read->scan), attribute->column);
}

/* A sum and an average of the same values share their result. */
static int
result_for(AggregateState *state, const Output *output)
{
	const Aggregate *aggregate = &output->partial.aggregate;

	for (const Output *earlier = state->outputs; earlier < output; earlier++)
		if (earlier->call != NULL && earlier->partial.form != PARTIAL_DISTINCT_VALUE &&
			earlier->partial.aggregate.kind == aggregate->kind &&
			equal(earlier->call->args, output->call->args))
			return earlier->source;
	state->depends_on_order |= aggregate_depends_on_order(aggregate);
	state->aggregates[state->request.aggregate_count] = *aggregate;
	return state->request.aggregate_count++;
}

static void
add_call(AggregateState *state, const Aggref *call, Output *output)
{
	const ReadState *read = state->read;
	ScannedTable table = {read->foreign_scan->scan.scanrelid, read->source.binding,
						  table_scan_columns(read->scan)};
	bool fits = partial_from_call(&table, call, &output->partial);

	output->call = call;
	if (fits)
		output->source =
			output->partial.form == PARTIAL_DISTINCT_VALUE
				? columns_position(&state->request.keys, output->partial.column.position)
				: result_for(state, output);
	if (fits && output->source >= 0)
		return;
	ResetPlanCache();
	ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
			errmsg("a column of Hudi table \"%s\" has changed since the query was planned",
				   read->table_name),
			errhint("The transaction might succeed if retried."));
}

static void
prepare_outputs(AggregateState *state)
{
	List *entries = ((const CustomScan *) state->scan.ss.ps.plan)->custom_scan_tlist;
	MemoryContext caller = MemoryContextSwitchTo(state->scan.ss.ps.state->es_query_cxt);

	read_open(state->read);
	state->output_count = list_length(entries);
	state->outputs = palloc0(state->output_count * sizeof(Output));
	state->aggregates = palloc(state->output_count * sizeof(Aggregate));
	state->request = (GroupingRequest){.keys = {palloc(state->output_count * sizeof(int)), 0},
									   .aggregates = state->aggregates,
									   .memory = get_hash_memory_limit()};
	for (int i = 0; i < state->output_count; i++)
	{
		const Expr *expression = list_nth_node(TargetEntry, entries, i)->expr;

		if (IsA(expression, Var))
			add_key(state, (const Var *) expression, &state->outputs[i]);
		else
			add_call(state, (const Aggref *) expression, &state->outputs[i]);
	}
	MemoryContextSwitchTo(caller);
}

static void
start_grouping(AggregateState *state)
{
	if (state->outputs == NULL)
		prepare_outputs(state);
	state->grouping = table_scan_start_grouping(state->read->scan, &state->request,
												state->depends_on_order ? 1 : aggregate_threads());
	state->rows_counted = 0;
	state->most_threads = Max(state->most_threads, state->request.scan_count);
}

/* The scan is not run as a node, so its rows and its time are counted here. */
static const PartialGroup *
next_group(AggregateState *state)
{
	Instrumentation *instrument = outerPlanState(state)->instrument;
	ErrorContextCallback frame;

	if (instrument != NULL)
		InstrStartNode(instrument);
	if (state->grouping == NULL)
		start_grouping(state);
	table_errors_begin(&frame, state->read->table_name);

	const PartialGroup *group = grouping_next(state->grouping);

	table_errors_end(&frame);
	if (instrument != NULL)
	{
		uint64 rows = grouping_row_count(state->grouping);

		table_scan_tally(state->read->scan);
		InstrStopNode(instrument, (double) (rows - state->rows_counted));
		state->rows_counted = rows;
	}
	return group;
}

static void
fill_slot(const AggregateState *state, const PartialGroup *group, TupleTableSlot *slot)
{
	Datum *values = slot->tts_values;
	bool *nulls = slot->tts_isnull;

	for (int i = 0; i < state->output_count; i++)
	{
		const Output *output = &state->outputs[i];

		if (output->call == NULL)
		{
			nulls[i] = group->keys[i].is_null;
			values[i] = codec_decode_item(output->key_codec, group->keys[i]);
		}
		else if (output->partial.form == PARTIAL_DISTINCT_VALUE)
		{
			nulls[i] = nulls[output->source];
			values[i] = values[output->source];
		}
		else
			values[i] = partial_state(&output->partial, group->results[output->source], &nulls[i]);
	}
}

static TupleTableSlot *
fetch_group(ScanState *node)
{
	AggregateState *state = (AggregateState *) node;
	TupleTableSlot *slot = ExecClearTuple(node->ss_ScanTupleSlot);
	MemoryContext caller = MemoryContextSwitchTo(node->ps.ps_ExprContext->ecxt_per_tuple_memory);
	const PartialGroup *group = next_group(state);

	if (group != NULL)
	{
		fill_slot(state, group, slot);
		ExecStoreVirtualTuple(slot);
	}
	MemoryContextSwitchTo(caller);
	return slot;
}

/* Not by ExecScan(), to which a scan without a relation under EvalPlanQual is a join. */
static TupleTableSlot *
run_aggregate(CustomScanState *node)
{
	ExprContext *context = node->ss.ps.ps_ExprContext;

	CHECK_FOR_INTERRUPTS();
	ResetExprContext(context);
	context->ecxt_scantuple = fetch_group(&node->ss);
	if (TupIsNull(context->ecxt_scantuple) || node->ss.ps.ps_ProjInfo == NULL)
		return context->ecxt_scantuple;
	return ExecProject(node->ss.ps.ps_ProjInfo);
}

static void
end_aggregate(CustomScanState *node)
{
	ExecEndNode(outerPlanState(node));
}

static void
rescan_aggregate(CustomScanState *node)
{
	((AggregateState *) node)->grouping = NULL;
	ExecReScan(outerPlanState(node));
}

static void
explain_aggregate(CustomScanState *node, List *ancestors, ExplainState *explain)
{
	const AggregateState *state = (const AggregateState *) node;

	if (explain->analyze && state->most_threads > 1)
		ExplainPropertyInteger("Threads", NULL, state->most_threads, explain);
}

static const CustomExecMethods executor_methods = {
	.CustomName = "HudiAggregate",
	.BeginCustomScan = begin_aggregate,
	.ExecCustomScan = run_aggregate,
	.EndCustomScan = end_aggregate,
	.ReScanCustomScan = rescan_aggregate,
	.ExplainCustomScan = explain_aggregate,
};

static Node *
create_state(CustomScan *plan)
{
	AggregateState *state = (AggregateState *) newNode(sizeof(AggregateState), T_CustomScanState);

	state->scan.methods = &executor_methods;
	return (Node *) state;
}

const CustomScanMethods aggregate_plan_methods = {"HudiAggregate", create_state};

void
aggregate_node_register(void)
{
	RegisterCustomScanMethods(&aggregate_plan_methods);
}
