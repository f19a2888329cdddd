/*
 * Comparing a stored state of the index with a version's files. src/index/README.md has the rule.
 */
#include "engine/keys/index_fit.h"

#include <stdlib.h>

#include "engine/keys/version_index.h"
#include "engine/settings.h"

typedef struct Opening
{
	MemPool *pool;
	const char *location;
	InstantTime name;
	RecordIndex *index;
} Opening;

static void
open_state(void *arg)
{
	Opening *opening = arg;

	opening->index = record_index_open(opening->pool, opening->location, opening->name,
									   engine_settings.work_memory / 5 * 8);
}

static InstantTime
state_named_by(const Commit *commit)
{
	return extra_instant(commit->metadata, EXTRA_INDEX);
}

/* A service's commit builds on the state of those that began after it and completed before it. */
InstantTime
last_named_state(const History *history)
{
	InstantTime name = {0};
	size_t last = history->count;

	while (last > 0 && !instant_is_set(name))
		name = state_named_by(&history->commits[--last]);
	if (!instant_is_set(name) ||
		commit_extra(history->commits[last].metadata, EXTRA_OUT_OF_ORDER) == NULL)
		return name;
	for (const Commit *at = history->commits; at < history->commits + last; at++)
		if (!completed_before(at->time, history->commits[last].time,
							  history->commits[last].metadata))
			name = instant_later(name, state_named_by(at));
	return name;
}

/* A commit of ours names an earlier state only if it has left every key in its place. */
static bool
group_fits(const IndexState *info, const IndexedGroup *group, const FileSlice *slice,
		   const History *history)
{
	if (slice->rows != group->ordinals - group->deleted)
		return false;
	if (instant_compare(slice->time, group->file_time) == 0)
		return true;

	const Commit *commit = history_find(history, slice->time);
	InstantTime named = commit != NULL ? state_named_by(commit) : slice->archived_state;

	return instant_compare(slice->time, info->time) > 0 && instant_compare(named, info->time) == 0;
}

static int
compare_slices(const void *left, const void *right)
{
	const FileSlice *a = *(const FileSlice *const *) left;
	const FileSlice *b = *(const FileSlice *const *) right;
	int order = strcmp(a->file_id, b->file_id);

	return order != 0 ? order : strcmp(a->partition, b->partition);
}

static void
match_groups(MemPool *scratch, const TableVersion *version, const History *history, IndexFit *fit)
{
	const IndexState *info = record_index_info(fit->index);
	const FileSlice **sorted = POOL_ARRAY(scratch, const FileSlice *, version->group_count);
	size_t count = 0;
	size_t fitting = 0;
	size_t described = 0;

	for (uint32_t i = 0; i < version->group_count; i++)
		if (!slice_is_retired(&version->groups[i]))
			sorted[count++] = &version->groups[i];
	qsort((void *) sorted, count, sizeof(const FileSlice *), compare_slices);
	fit->positions = POOL_ARRAY(scratch, uint32_t, info->group_count);
	for (uint32_t i = 0; i < info->group_count; i++)
	{
		const IndexedGroup *group = &info->groups[i];
		const FileSlice *wanted =
			&(FileSlice){.partition = group->partition, .file_id = group->file_id};

		fit->positions[i] = NO_GROUP;
		if (group_is_retired(group))
			continue;
		described++;

		const FileSlice **found = (const FileSlice **) bsearch(
			(void *) &wanted, (void *) sorted, count, sizeof(const FileSlice *), compare_slices);

		if (found == NULL || !group_fits(info, group, *found, history))
			continue;
		fit->positions[i] = (uint32_t) (*found - version->groups);
		fit->rows += (*found)->rows;
		fitting++;
	}
	fit->is_whole = fitting == count && fitting == described;
}

IndexFit
index_fit_of_open(MemPool *scratch, const TableVersion *version, const History *history,
				  RecordIndex *index)
{
	IndexFit fit = {.index = index};

	if (index != NULL)
		match_groups(scratch, version, history, &fit);
	return fit;
}

IndexFit
index_fit_of(MemPool *pool, MemPool *scratch, const TableVersion *version, const History *history,
			 InstantTime name)
{
	Opening opening = {pool, version->config->location, name, NULL};
	Failure failure;

	if (instant_is_set(name) && !attempt(open_state, &opening, &failure) &&
		strcmp(failure.sqlstate, SQLSTATE_INDEX_CORRUPTED) != 0)
		fail_again(&failure);

	return index_fit_of_open(scratch, version, history, opening.index);
}
