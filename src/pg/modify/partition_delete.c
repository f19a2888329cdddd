/*
 * Deleting whole partitions without reading their rows.
 *
 * Where a folder's name gives its rows' values, any condition can be run on those. Elsewhere, as
 * for a day of timestamps or the folder of nulls, simple conditions are held against statistics.
 */
#include "postgres.h"

#include "access/sysattr.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "optimizer/optimizer.h"

#include "engine/scan/coverage.h"
#include "index/key_map.h"
#include "pg/bridge.h"
#include "pg/modify/partition_delete.h"
#include "pg/scan/condition.h"

typedef struct Judge
{
	Target *target;
	ScanState *scan;
	const ForeignScan *plan;
	ExprState *filter;
	Bitmapset *positions; /* of the partition columns that the conditions name */
	TupleTableSlot *slot;
	MemPool *scratch;      /* reset for each file group */
	Predicate *predicates; /* NULL unless they say all that the conditions do */
	int predicate_count;
	bool covers_any; /* file group */
} Judge;

/* False if the conditions name any other column. */
static bool
find_partition_columns(Judge *judge)
{
	const ColumnList *partition = &judge->target->latest.version->keys->partition;
	Bitmapset *named = NULL;

	pull_varattnos((Node *) judge->plan->scan.plan.qual, judge->plan->scan.scanrelid, &named);
	for (int position = 0; position < partition->count; position++)
	{
		int member = judge->target->binding->attribute_of_column[partition->columns[position]] -
					 FirstLowInvalidHeapAttributeNumber;

		if (bms_is_member(member, named))
			judge->positions = bms_add_member(judge->positions, position);
		named = bms_del_member(named, member);
	}
	return bms_is_empty(named);
}

static void
make_predicates(Judge *judge)
{
	MemPool *pool = judge->target->pool;
	int count = list_length(judge->plan->fdw_exprs);

	if (count != list_length(judge->plan->scan.plan.qual))
		return;

	ConditionState *conditions = POOL_ARRAY(pool, ConditionState, count);
	Predicate *predicates = POOL_ARRAY(pool, Predicate, count);

	conditions_init(conditions, judge->plan->fdw_exprs, judge->target->binding, &judge->scan->ps,
					pool);
	for (int i = 0; i < count; i++)
	{
		if (!condition_evaluate(&conditions[i], judge->scan->ps.ps_ExprContext))
			return;
		predicates[i] = conditions[i].predicate;
	}
	judge->predicates = predicates;
	judge->predicate_count = count;
}

static Coverage
folder_coverage(const Judge *judge, const char *partition)
{
	const KeyLayout *keys = judge->target->latest.version->keys;
	const TableBinding *binding = judge->target->binding;
	ExprContext *context = judge->scan->ps.ps_ExprContext;
	TupleTableSlot *slot = ExecStoreAllNullTuple(judge->slot);

	ResetExprContext(context);
	for (int position = -1; (position = bms_next_member(judge->positions, position)) >= 0;)
	{
		int index = binding->attribute_of_column[keys->partition.columns[position]] - 1;
		const Codec *codec = &binding->attributes[index].codec;
		Slice value;

		if (!partition_path_value(judge->scratch, keys, partition, position, &value))
			return COVERS_UNKNOWN;

		MemoryContext caller = MemoryContextSwitchTo(context->ecxt_per_tuple_memory);

		slot->tts_values[index] = codec->decode(codec, value);
		slot->tts_isnull[index] = false;
		MemoryContextSwitchTo(caller);
	}
	context->ecxt_scantuple = slot;
	return ExecQual(judge->filter, context) ? COVERS_ALL : COVERS_NONE;
}

static Coverage
group_coverage(const Judge *judge, uint32 group)
{
	const TableView *head = &judge->target->latest;

	CHECK_FOR_INTERRUPTS();
	pool_reset(judge->scratch);
	if (changes_may_touch_group(head->changes, group))
		return COVERS_UNKNOWN;

	Coverage coverage = folder_coverage(judge, head->version->groups[group].partition);

	if (coverage != COVERS_UNKNOWN || judge->predicates == NULL)
		return coverage;
	return file_coverage(judge->scratch, head->version, group, judge->predicates,
						 judge->predicate_count);
}

static bool
is_standing(const TableView *head, uint32 group)
{
	return !slice_is_retired(&head->version->groups[group]) &&
		   !changes_group_is_dropped(head->changes, group, ALL_COMMANDS);
}

/* Fills the map with each partition's Coverage, and returns whether all are known. */
static bool
judge_partitions(Judge *judge, KeyMap *coverages)
{
	const TableView *head = &judge->target->latest;
	bool all_known = true;

	for (uint32 group = 0; group < head->version->group_count; group++)
	{
		const FileSlice *slice = &head->version->groups[group];

		if (!is_standing(head, group) || (slice->rows == 0 && slice->log_count == 0))
			continue;

		Slice partition = slice_of_text(slice->partition);
		Coverage coverage = group_coverage(judge, group);
		uint64 earlier;

		judge->covers_any |= coverage == COVERS_ALL;
		if (key_map_get(coverages, partition, &earlier))
			coverage = coverage_of_both(coverage, (Coverage) earlier);
		key_map_put(coverages, partition, coverage);
		all_known &= coverage != COVERS_UNKNOWN;
	}
	return all_known;
}

static uint64
drop_partitions(Target *target, KeyMap *coverages)
{
	const TableView *head = &target->latest;
	uint64 rows = 0;

	for (uint32 group = 0; group < head->version->group_count; group++)
	{
		const FileSlice *slice = &head->version->groups[group];
		uint64 coverage;

		if (is_standing(head, group) &&
			key_map_get(coverages, slice_of_text(slice->partition), &coverage) &&
			coverage == COVERS_ALL)
		{
			rows += group_row_count(target->pool, head->version, group);
			changes_drop_group(head->changes, target->statement, group);
		}
	}
	return rows;
}

/* No key of a dropped partition is locked, so nobody else may be writing. */
static bool
takes_table_as_seen(Target *target)
{
	return write_try_take_table(target->write) &&
		   !write_has_moved_on(target->write, target->latest.changes);
}

static bool
rows_matter(const RowWriter *writer)
{
	const TriggerDesc *triggers = writer->result->ri_TrigDesc;

	/*
	 * A statement that has waited for another writer must recheck each row. A non-blocking commit
	 * cannot replace a file group.
	 */
	return writer->capture != NULL || writer->target->options->is_non_blocking ||
		   (triggers != NULL &&
			(triggers->trig_delete_before_row || triggers->trig_delete_after_row)) ||
		   writer->target->seen.version != writer->target->latest.version;
}

DroppedRows
drop_covered_partitions(RowWriter *writer, PlanState *plan)
{
	Target *target = writer->target;
	Judge judge = {
		.target = target, .scan = (ScanState *) plan, .plan = (const ForeignScan *) plan->plan};
	ErrorContextCallback frame;

	target_keep_up(target, NULL);
	if (!IsA(plan, ForeignScanState) || judge.plan->fdw_recheck_quals != NIL ||
		rows_matter(writer) || !find_partition_columns(&judge))
		return (DroppedRows){0};

	KeyMap *coverages = key_map_create(target->pool, 16 * MEGABYTE);

	judge.slot = ExecInitExtraTupleSlot(
		writer->estate, judge.scan->ss_ScanTupleSlot->tts_tupleDescriptor, &TTSOpsVirtual);
	judge.filter = plan->qual != NULL ? plan->qual : ExecInitQual(plan->plan->qual, plan);
	judge.scratch = pool_create(target->pool);
	make_predicates(&judge);
	table_errors_begin(&frame, target->binding->name);

	bool all_known = judge_partitions(&judge, coverages);
	DroppedRows dropped = {0};

	if (!judge.covers_any || takes_table_as_seen(target))
		dropped =
			(DroppedRows){drop_partitions(target, coverages),
						  all_known && changes_pending_run_count(target->latest.changes) == 0};
	table_errors_end(&frame);
	pool_destroy(judge.scratch);
	target->deleted += dropped.count;
	return dropped;
}
