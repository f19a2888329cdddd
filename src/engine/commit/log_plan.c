/* What a commit does with each file group of a merge-on-read table. LOGS.md has the reasons. */
#include "engine/commit/log_plan.h"

#include "avro/schema.h"
#include "base/parallel.h"
#include "engine/commit/log_hazards.h"
#include "engine/scan/view.h"
#include "hudi/timeline/plans.h"

/* Up to this size, a base file costs no more to rewrite than a new one does to keep. */
#define TINY_FILE_BYTES (64 * 1024)

typedef struct Survey
{
	MemPool *pool;
	LogPlan *plan;
	uint32_t *groups;
	size_t count;
} Survey;

/* An inserted row, and the deleted row of a base file that has its key. */
typedef struct Revival
{
	RowId pending;
	RowId stored;
} Revival;

typedef struct RevivalSearch
{
	MemPool *pool;
	LogPlan *plan;
	ChangeSet *changes;
	RowJudge *judge;
	Cell *row;
	ByteBuf key;
	ByteBuf copies;
	Revival *found;
	size_t count;
} RevivalSearch;

LogPlan *
log_plan_create(MemPool *pool, WriteJob *job, const Timeline *timeline)
{
	TableVersion *base = changes_base(job->changes);
	PlannedCompactions compactions =
		plans_of_unseen_compaction(pool, base->config, timeline, &base->committed);
	LogPlan *plan = POOL_NEW(pool, LogPlan);

	*plan = (LogPlan){.job = job,
					  .base = base,
					  .rules = rules_for_writing_logs(pool, base),
					  .groups = POOL_ARRAY(pool, GroupPlan, base->group_count)};
	if (plan->rules != NULL)
		plan->avro = avro_schema_parse(pool, slice_of_text(base->schema->avro_with_meta),
									   base->config->location);
	for (uint32_t group = 0; group < base->group_count; group++)
		plan->groups[group].compaction =
			planned_compaction_of(&compactions, (FileGroupName){base->groups[group].partition,
																base->groups[group].file_id});
	return plan;
}

static RowJudge *
judge_of(MemPool *pool, const LogPlan *plan)
{
	return plan->rules != NULL
			   ? judge_create(pool, plan->base, plan->rules, plan->job->options.is_non_blocking)
			   : NULL;
}

static GroupFate
survey_edits(MemPool *pool, const LogPlan *plan, uint32_t number, RowJudge *judge)
{
	GroupPlan *group = &plan->groups[number];
	ChangeCursor *cursor = change_cursor_create(pool, plan->job->changes);
	int *columns = POOL_ARRAY(pool, int, plan->base->schema->count);
	Cell *row = POOL_ARRAY(pool, Cell, plan->base->schema->count);
	GroupFate fate = GROUP_STAYS;
	RowChange change;
	RowId id;

	for (change_cursor_seek_group(cursor, number); change_cursor_next(cursor, &id, &change);)
	{
		ColumnList set = {columns, changes_decode(plan->job->changes, &change, columns, row)};

		fate = GROUP_GETS_LOG;
		group->records += change.kind != CHANGE_DELETE;
		group->has_deletes |= change.kind == CHANGE_DELETE;
		group->has_log_only_rows |= row_is_log_only(plan->base, id);
		for (int i = 0; i < set.count; i++)
			group->is_set[columns[i]] = true;
		if (judge == NULL ||
			(change.kind != CHANGE_DELETE && !judge_allows_update(judge, id, &set, row)))
			return GROUP_IS_REWRITTEN;
	}
	return fate;
}

static GroupFate
survey_inserts(MemPool *pool, const LogPlan *plan, GroupPlan *group, uint32_t number,
			   RowJudge *judge)
{
	ChangeCursor *cursor = change_cursor_create(pool, plan->job->changes);
	Cell *row = POOL_ARRAY(pool, Cell, plan->base->schema->count);
	GroupFate fate = GROUP_STAYS;
	RowChange change;
	RowId id;

	for (size_t i = 0; i < group->run_count; i++)
		for (change_cursor_seek_run(cursor, group->runs[i]);
			 change_cursor_next(cursor, &id, &change);)
		{
			if (change.kind == CHANGE_DELETE)
				continue;
			fate = GROUP_GETS_LOG;
			group->records++;
			changes_overlay(plan->job->changes, &change, row);
			if (judge == NULL || !judge_allows_insert(judge, number, row))
				return GROUP_IS_REWRITTEN;
		}
	return fate;
}

/* A pending compaction will write all the columns of the schema that it began with. */
static bool
meets_evolved_column(MemPool *pool, const LogPlan *plan, uint32_t group)
{
	return plan->job->options.evolved_columns.count > 0 &&
		   (instant_is_set(plan->groups[group].compaction) ||
			slice_holds_evolved_column(pool, plan->job, &plan->base->groups[group]));
}

static void
survey_group(void *arg, size_t index)
{
	const Survey *survey = arg;
	const LogPlan *plan = survey->plan;
	uint32_t number = survey->groups[index];
	MemPool *pool = pool_create(survey->pool);
	RowJudge *judge = judge_of(pool, plan);
	GroupFate of_edits = survey_edits(pool, plan, number, judge);
	GroupFate of_inserts = survey_inserts(pool, plan, &plan->groups[number], number, judge);
	bool needs_rewrite =
		(of_edits == GROUP_GETS_LOG && edits_meet_duplicates(pool, plan->job->changes, number)) ||
		meets_evolved_column(pool, plan, number);

	plan->groups[number].fate = needs_rewrite ? GROUP_IS_REWRITTEN : GREATER(of_edits, of_inserts);
	pool_destroy(pool);
}

static bool
is_gone(const LogPlan *plan, uint32_t group)
{
	return slice_is_retired(&plan->base->groups[group]) ||
		   changes_group_is_dropped(plan->job->changes, group, ALL_COMMANDS);
}

static void
survey_groups(MemPool *pool, LogPlan *plan)
{
	Survey survey = {.pool = pool, .plan = plan};

	for (uint32_t group = 0; group < plan->base->group_count; group++)
	{
		bool is_edited = changes_may_touch_group(plan->job->changes, group);

		if (is_gone(plan, group) || (!is_edited && plan->groups[group].run_count == 0 &&
									 plan->job->options.evolved_columns.count == 0))
			continue;
		if (is_edited)
			record_index_load_group(plan->base->index, group);
		plan->groups[group].is_set = POOL_ARRAY(pool, bool, plan->base->schema->count);
		*POOL_PUSH(pool, survey.groups, survey.count) = group;
	}
	parallel_for(survey.count, survey_group, &survey);
}

static bool
may_have_deleted_base_rows(const LogPlan *plan)
{
	for (uint32_t group = 0; group < plan->base->group_count; group++)
		if (plan->groups[group].fate != GROUP_IS_REWRITTEN &&
			(plan->groups[group].has_deletes ||
			 slice_log_promise(&plan->base->groups[group]) != LOG_UPDATES_BASE_ROWS))
			return true;
	return false;
}

/* The key was free, so every row that a base file has for it is deleted. */
static void
look_for_revival(RevivalSearch *search, RowId pending, const char *partition)
{
	LogPlan *plan = search->plan;

	search->key.size = search->copies.size = 0;
	index_key_append(plan->base->keys, search->row, &search->key);
	version_find_base_copies(plan->base, buf_slice(&search->key), &search->copies);
	for (size_t at = 0; at < search->copies.size; at += sizeof(RowId))
	{
		RowId stored = load_u64(search->copies.data + at);
		uint32_t group = row_id_group(stored);
		RowChange change;

		if (is_gone(plan, group) || plan->groups[group].fate == GROUP_IS_REWRITTEN)
			continue;
		if (search->judge != NULL && search->copies.size == sizeof(RowId) &&
			strcmp(plan->base->groups[group].partition, partition) == 0 &&
			judge_allows_revival(search->judge, stored,
								 changes_find(search->changes, stored, ALL_COMMANDS, &change),
								 search->row))
			*POOL_PUSH(search->pool, search->found, search->count) = (Revival){pending, stored};
		else
			plan->groups[group].fate = GROUP_IS_REWRITTEN;
	}
}

static void
find_revivals(RevivalSearch *search)
{
	ChangeCursor *cursor = change_cursor_create(search->pool, search->changes);
	RowChange change;
	RowId id;

	for (size_t run = 0; run < changes_pending_run_count(search->changes); run++)
	{
		check_cancel();
		for (change_cursor_seek_run(cursor, run); change_cursor_next(cursor, &id, &change);)
		{
			if (change.kind == CHANGE_DELETE)
				continue;
			changes_overlay(search->changes, &change, search->row);
			look_for_revival(search, id, changes_pending_run(search->changes, run).partition);
		}
	}
}

/* Only now, since any of them may have had its group rewritten, which frees the others' keys. */
static void
revive_rows(MemPool *pool, const RevivalSearch *search)
{
	const TableSchema *schema = search->plan->base->schema;
	uint32_t statement = changes_begin_statement(search->changes, ALL_COMMANDS - 1);

	for (const Revival *at = search->found; at < search->found + search->count; at++)
	{
		GroupPlan *group = &search->plan->groups[row_id_group(at->stored)];
		RowChange change;

		if (group->fate == GROUP_IS_REWRITTEN)
			continue;
		group->fate = GROUP_GETS_LOG;
		group->records++;
		group->revives_rows |= !changes_find(search->changes, at->stored, ALL_COMMANDS, &change);
		if (group->is_set == NULL)
			group->is_set = POOL_ARRAY(pool, bool, schema->count);
		memset(group->is_set, true, (size_t) schema->count * sizeof(bool));
		changes_revive(search->changes, statement, at->stored, at->pending);
	}
}

void
log_plan_decide(MemPool *pool, LogPlan *plan, ChangeSet *changes)
{
	survey_groups(pool, plan);
	if (changes_keys(changes) == NULL || !may_have_deleted_base_rows(plan))
		return;

	MemPool *scratch = pool_create(pool);
	RevivalSearch search = {.pool = scratch,
							.plan = plan,
							.changes = changes,
							.judge = judge_of(scratch, plan),
							.row = POOL_ARRAY(scratch, Cell, plan->base->schema->count),
							.key = buf_new(scratch),
							.copies = buf_new(scratch)};

	find_revivals(&search);
	if (search.count > 0)
		revive_rows(pool, &search);
	pool_destroy(scratch);
}

void
log_plan_decide_first(MemPool *pool, const LogPlan *plan, GroupPlan *group)
{
	MemPool *scratch = pool_create(pool);

	group->fate = survey_inserts(scratch, plan, group, NEW_GROUP, judge_of(scratch, plan));
	pool_destroy(scratch);
}

bool
log_plan_offer_inserts(LogPlan *plan, uint32_t number, uint64_t rows)
{
	GroupPlan *group = &plan->groups[number];
	const FileSlice *slice = &plan->base->groups[number];
	bool is_cheap_to_extend = slice->log_count == 0 && !instant_is_set(group->compaction) &&
							  !changes_may_touch_group(plan->job->changes, number) &&
							  (slice->bytes <= TINY_FILE_BYTES || slice->rows <= 2 * rows);

	if (is_cheap_to_extend && !plan->job->options.is_non_blocking)
		group->fate = GROUP_IS_REWRITTEN;
	return group->fate == GROUP_IS_REWRITTEN ||
		   (group->fate == GROUP_GETS_LOG && group->run_count > 0);
}
