/* Following a table's file groups through the commits of a window. */
#include "engine/feed/replay.h"

#include <stdlib.h>

#include "engine/feed/retained.h"
#include "hudi/schema/schema_on_read.h"

/* A set of writes with room for all of the history's. */
typedef struct GrowingWrites
{
	CommittedWrites writes;
	InstantTime *times;
	size_t applied; /* of the window's commits */
} GrowingWrites;

struct Replay
{
	MemPool *pool;
	const CommitOrder *order;
	const TableVersion *table;
	CommittedWrites start;
	CommittedWrites end;
	const Commit **commits;
	size_t count;
	size_t next;
	FileGroups *groups; /* NULL until they are needed */
	GrowingWrites before;
	GrowingWrites after;
	InstantTime *births; /* by column: the commit of ours that last added it, or empty */
};

typedef struct Touch
{
	size_t group;
	size_t commit;
} Touch;

static GrowingWrites
growing_writes(MemPool *pool, const Replay *replay)
{
	GrowingWrites set = {
		.writes = replay->start,
		.times = POOL_ARRAY(pool, InstantTime, replay->start.count + replay->count + 1)};

	copy_bytes(set.times, replay->start.times, replay->start.count * sizeof(InstantTime));
	set.writes.times = set.times;
	return set;
}

static const CommittedWrites *
writes_up_to(const Replay *replay, GrowingWrites *set, size_t applied)
{
	for (; set->applied < applied; set->applied++)
	{
		InstantTime time = replay->commits[set->applied]->time;
		size_t at = instant_search(set->times, set->writes.count, sizeof(InstantTime), time);

		memmove(&set->times[at + 1], &set->times[at], (set->writes.count++ - at) * sizeof(time));
		set->times[at] = time;
	}
	return &set->writes;
}

static InstantTime *
column_births(MemPool *pool, const History *history, const TableSchema *schema)
{
	InstantTime *births = POOL_ARRAY(pool, InstantTime, schema->count);

	for (size_t i = 0; i < history->count; i++)
	{
		const char *names = commit_extra(history->commits[i].metadata, EXTRA_NEW_COLUMNS);

		for (int column = 0; names != NULL && column < schema->count; column++)
			if (strstr(names, pool_printf(pool, ",%s,", schema->fields[column].name)) != NULL)
				births[column] = history->commits[i].time;
	}
	return births;
}

Replay *
replay_begin(MemPool *pool, const FeedWindow *window, const TableVersion *table)
{
	const CommitOrder *order = window->order;
	Replay *replay = POOL_NEW(pool, Replay);

	*replay = (Replay){.pool = pool,
					   .order = order,
					   .table = table,
					   .start = commit_order_subset(pool, order, &window->start),
					   .end = commit_order_subset(pool, order, &window->end),
					   .births = column_births(pool, &order->history, table->schema)};
	for (size_t i = 0; i < order->history.count; i++)
		if (write_is_committed(&replay->end, order->commits[i]->time) &&
			!write_is_committed(&replay->start, order->commits[i]->time))
			*POOL_PUSH(pool, replay->commits, replay->count) = order->commits[i];
	replay->before = growing_writes(pool, replay);
	replay->after = growing_writes(pool, replay);
	return replay;
}

size_t
replay_commits_left(const Replay *replay)
{
	return replay->count - replay->next;
}

const Commit *
replay_commit(const Replay *replay, size_t number)
{
	return replay->commits[replay->next + number];
}

static void
open_groups(Replay *replay, const CommittedWrites *writes)
{
	replay->groups = version_groups(replay->pool, replay->order, writes);
	if (replay->order->history.has_archive && writes->count > 0 &&
		file_groups_lost_files(replay->groups, writes))
		fail_history_gone(replay->pool, replay->order, "cleaned");
}

void
replay_skip(Replay *replay)
{
	if (replay->groups != NULL)
		file_groups_apply(replay->groups, replay_commit(replay, 0));
	replay->next++;
}

/* A file may hold a dropped column under the name of one that was added later. */
static DiffSide
side_of(MemPool *pool, const Replay *replay, const CommittedWrites *writes)
{
	const TableSchema *schema = replay->table->schema;
	bool *hidden = POOL_ARRAY(pool, bool, schema->count);

	for (int column = 0; column < schema->count; column++)
		hidden[column] = schema_column_is_new(schema, column) ||
						 (instant_is_set(replay->births[column]) &&
						  !write_is_committed(writes, replay->births[column]));
	return (DiffSide){writes, hidden};
}

/* Files that are missing although nothing has been cleaned are left for their reader to report. */
static void
require_readable(MemPool *pool, const Replay *replay, const DiffRequest *diff)
{
	const TableVersion *table = replay->table;
	InstantTime oldest = table->time;
	bool has_files = true;

	for (const SlicePair *pair = diff->pairs; pair < diff->pairs + diff->pair_count; pair++)
	{
		const FileSlice *first = pair->before != NULL ? pair->before : pair->after;

		check_cancel();
		has_files = has_files && slice_has_files(pair->before) && slice_has_files(pair->after);
		if (first != NULL && instant_compare(first->time, oldest) < 0)
			oldest = first->time;
	}
	if (!has_files && earliest_retained(pool, replay->order) >
						  (diff->before.writes != NULL ? diff->before : diff->after).writes->count)
		fail_history_gone(pool, replay->order, "cleaned");
	if (table->schema_with_ids != NULL)
		schema_on_read_require_stable_names(pool, table->config, table->schema_with_ids,
											table->config->location, oldest);
}

static int
compare_touches(const void *left, const void *right)
{
	const Touch *a = left;
	const Touch *b = right;

	if (a->group != b->group)
		return a->group < b->group ? -1 : 1;
	return (a->commit < b->commit) - (a->commit > b->commit);
}

/* Each group once, oldest first, with the last of the commits that changed its rows. */
static size_t
list_touches(MemPool *pool, Replay *replay, size_t count, Touch **list)
{
	Touch *touches = NULL;
	size_t all = 0;
	size_t kept = 0;

	for (size_t i = 0; i < count; i++)
	{
		const CommitMetadata *metadata = replay_commit(replay, i)->metadata;

		for (size_t j = 0; j < metadata->stat_count + metadata->replaced_count; j++)
		{
			FileGroupName name =
				j < metadata->stat_count
					? (FileGroupName){metadata->stats[j].partition, metadata->stats[j].file_id}
					: metadata->replaced[j - metadata->stat_count];

			*POOL_PUSH(pool, touches, all) = (Touch){file_groups_number(replay->groups, name), i};
		}
	}
	if (all > 1)
		qsort(touches, all, sizeof(Touch), compare_touches);
	for (size_t i = 0; i < all; i++)
		if (kept == 0 || touches[i].group != touches[kept - 1].group)
			touches[kept++] = touches[i];
		else if (commit_is_service(replay_commit(replay, touches[kept - 1].commit)))
			touches[kept - 1] = touches[i];
	*list = touches;
	return kept;
}

static void
list_stamps(MemPool *pool, const Replay *replay, size_t count, DiffRequest *diff)
{
	InstantTime *stamps = POOL_ARRAY(pool, InstantTime, count);

	for (size_t i = 0; i < count; i++)
		if (!commit_is_service(replay_commit(replay, i)))
			stamps[diff->stamp_count++] = replay_commit(replay, i)->time;
	instants_sort(stamps, diff->stamp_count, sizeof(InstantTime));
	diff->stamps = stamps;
}

ReplayStep
replay_step(MemPool *pool, Replay *replay, size_t count)
{
	const CommittedWrites *before = writes_up_to(replay, &replay->before, replay->next);
	const CommittedWrites *after = writes_up_to(replay, &replay->after, replay->next + count);
	Touch *touches;

	if (replay->groups == NULL)
		open_groups(replay, before);

	size_t touch_count = list_touches(pool, replay, count, &touches);
	SlicePair *pairs = POOL_ARRAY(pool, SlicePair, touch_count + 1);
	ReplayStep step = {.diff = {.keys = replay->table->keys,
								.pairs = pairs,
								.pair_count = touch_count,
								.before = side_of(pool, replay, before),
								.after = side_of(pool, replay, after)},
					   .last_writers = POOL_ARRAY(pool, const Commit *, touch_count + 1)};

	list_stamps(pool, replay, count, &step.diff);
	for (size_t i = 0; i < touch_count; i++)
	{
		pairs[i].before = file_groups_slice(pool, replay->groups, touches[i].group);
		step.last_writers[i] = replay_commit(replay, touches[i].commit);
	}
	while (count-- > 0)
		replay_skip(replay);
	for (size_t i = 0; i < touch_count; i++)
		pairs[i].after = file_groups_slice(pool, replay->groups, touches[i].group);
	require_readable(pool, replay, &step.diff);
	return step;
}

ReplayStep
replay_from_nothing(MemPool *pool, Replay *replay)
{
	Touch *touches;

	open_groups(replay, &replay->end);

	size_t touch_count = list_touches(pool, replay, replay_commits_left(replay), &touches);
	size_t count = file_groups_count(replay->groups);
	SlicePair *pairs = POOL_ARRAY(pool, SlicePair, count + 1);
	ReplayStep step = {.diff = {.keys = replay->table->keys,
								.pairs = pairs,
								.pair_count = count,
								.after = side_of(pool, replay, &replay->end)},
					   .last_writers = POOL_ARRAY(pool, const Commit *, count + 1)};

	for (size_t i = 0; i < count; i++)
		pairs[i].after = file_groups_slice(pool, replay->groups, i);
	for (size_t i = 0; i < touch_count; i++)
		step.last_writers[touches[i].group] = replay_commit(replay, touches[i].commit);
	replay->next = replay->count;
	require_readable(pool, replay, &step.diff);
	return step;
}
