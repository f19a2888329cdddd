/* Keeping the metadata table's statistics. README.md says why each file needs them all. */
#include "engine/metadata/stats_update.h"

#include "base/parallel.h"
#include "engine/metadata/column_ranges.h"
#include "engine/metadata/stats_columns.h"
#include "hudi/metadata/record_keys.h"
#include "hudi/metadata/stats_lookup.h"

#define RANGES_IN_A_BATCH 131072

typedef struct FileStats
{
	const ChangedSlice *slice;
	const LogFile *log; /* NULL for the base file */
	PlannedFile name;
	ColumnRange *ranges; /* NULL until all are known */
	ColumnRange *stored;
	int usable;       /* of those */
	bool *has_record; /* by column; NULL for a new file */
} FileStats;

typedef struct StatsUpdate
{
	const TableChange *change;
	const TableConfig *config;
	ColumnList columns;
	NameList names;
	StatsKey *keys; /* of the columns */
	bool is_tight;
	PartReader *stored; /* NULL until needed */

	MemPool *batch_pool;
	FileStats *files;
	size_t file_count;
	FileStats **chosen; /* those that the step in hand is about */

	MemPool *partition_pool;
	ColumnRange *of_partition; /* NULL until it has a file */
} StatsUpdate;

static ValueType
type_of(const StatsUpdate *update, int column)
{
	return update->change->schema->fields[update->columns.columns[column]].type;
}

static void
take_stored(void *arg, size_t number, int column, const StoredStats *stats)
{
	const StatsUpdate *update = arg;
	FileStats *file = update->chosen[number];
	ColumnRange *range = &file->stored[column];

	*range = (ColumnRange){.values = (uint64_t) stats->values,
						   .nulls = (uint64_t) stats->nulls,
						   .bytes = (uint64_t) GREATER(stats->bytes, 0),
						   .plain_bytes = (uint64_t) GREATER(stats->plain_bytes, 0)};
	range->has_bounds = stats_get_bounds(update->batch_pool, stats, type_of(update, column),
										 &range->min, &range->max);
	file->has_record[column] = true;
	file->usable += stats->nulls >= 0 && stats->nulls <= stats->values &&
					(range->has_bounds || stats->nulls == stats->values);
	if (file->usable == update->columns.count)
		file->ranges = file->stored;
}

static void
look_up_old_files(StatsUpdate *update)
{
	MemPool *pool = update->batch_pool;
	PlannedFile *names = POOL_ARRAY(pool, PlannedFile, update->file_count + 1);
	size_t count = 0;

	for (FileStats *at = update->files; at < update->files + update->file_count; at++)
		if (at->has_record != NULL)
		{
			update->chosen[count] = at;
			names[count++] = at->name;
		}
	if (count == 0 || !update->config->has_part[PART_COLUMN_STATS])
		return;
	if (update->stored == NULL)
		update->stored =
			part_reader_open(update->change->pool, update->change->table, PART_COLUMN_STATS);
	stats_look_up(pool, update->stored, names, count, update->names, take_stored, update);
}

static void
read_file(void *arg, size_t number)
{
	const StatsUpdate *update = arg;
	const TableSchema *schema = update->change->schema;
	FileStats *file = update->chosen[number];
	MemPool *pool = pool_create(update->batch_pool);

	check_cancel();
	file->ranges = file->log != NULL
					   ? ranges_of_log(pool, schema, &update->columns, file->log)
					   : ranges_of_base_file(pool, schema, &update->columns, &file->slice->after);
}

static void
read_other_files(StatsUpdate *update)
{
	size_t count = 0;

	for (FileStats *at = update->files; at < update->files + update->file_count; at++)
		if (at->ranges == NULL)
			update->chosen[count++] = at;
	parallel_for(count, read_file, update);
}

static bool
describe(const StatsUpdate *update, const char *name, int column, const ColumnRange *range,
		 StatsVersion version, StoredStats *stats)
{
	*stats = (StoredStats){.name = slice_of_text(name),
						   .column = slice_of_text(update->names.names[column]),
						   .values = (int64_t) range->values,
						   .nulls = (int64_t) range->nulls,
						   .bytes = (int64_t) range->bytes,
						   .plain_bytes = (int64_t) range->plain_bytes};
	stats_set_type(update->batch_pool, stats, type_of(update, column), version);
	return !range->has_bounds || stats_set_bounds(update->batch_pool, stats,
												  type_of(update, column), range->min, range->max);
}

static Slice
key_for(const StatsUpdate *update, StatsKey *key, int column, MetadataPart part)
{
	memcpy(key->column, update->keys[column].column, sizeof(key->column));
	return part == PART_COLUMN_STATS ? stats_key_of_file(key) : stats_key_of_partition(key);
}

/* Hudi reads a file that has no records, but may skip one that has only some. */
static void
put_file(const StatsUpdate *update, const FileStats *file, MetadataRecord *records)
{
	StatsKey key;

	for (int i = 0; i < update->columns.count; i++)
	{
		records[i].type = RECORD_COLUMN_STATS;
		if (!describe(update, file->name.name, i, &file->ranges[i],
					  update->change->definitions.column_stats, &records[i].stats))
			return;
	}
	stats_key_set_place(update->batch_pool, &key, file->name.partition, file->name.name);
	for (int i = 0; i < update->columns.count; i++)
		if (file->has_record == NULL || !file->has_record[i])
			delta_put(update->change->delta, PART_COLUMN_STATS, NULL,
					  key_for(update, &key, i, PART_COLUMN_STATS), &records[i]);
}

/*
 * Hudi skips a slice unless one of its files passes all conditions by itself. So a partial log must
 * answer for the values that its rows keep, with counts that allow whatever those allow.
 */
static void
borrow_older_values(const StatsUpdate *update, const FileStats *first, const FileStats *log)
{
	ColumnRange *ranges = log->ranges;
	uint64_t rows = GREATER(ranges[0].values, 2);
	bool is_partial = false;

	for (int i = 0; i < update->columns.count; i++)
		is_partial |= ranges[i].keeps_older_values;
	for (int i = 0; is_partial && i < update->columns.count; i++)
	{
		for (const FileStats *at = first; ranges[i].keeps_older_values && at < log; at++)
			range_add(update->batch_pool, type_of(update, i), &ranges[i], &at->ranges[i]);
		ranges[i].values = rows;
		ranges[i].nulls = ranges[i].has_bounds ? LESSER(ranges[i].nulls, rows - 1) : rows;
	}
}

static void
add_to_partition(StatsUpdate *update, const FileStats *file)
{
	if (update->of_partition == NULL)
		update->of_partition =
			POOL_ARRAY(update->partition_pool, ColumnRange, update->columns.count);
	for (int i = 0; i < update->columns.count; i++)
		range_add(update->partition_pool, type_of(update, i), &update->of_partition[i],
				  &file->ranges[i]);
}

static void
put_partition(StatsUpdate *update, const char *partition)
{
	const TableChange *change = update->change;
	MetadataRecord record = {.type = RECORD_PARTITION_STATS};
	StatsKey key;

	stats_key_set_place(update->batch_pool, &key, partition, NULL);
	for (int i = 0; i < update->columns.count; i++)
	{
		Slice name = key_for(update, &key, i, PART_PARTITION_STATS);
		bool has_record = update->of_partition != NULL &&
						  describe(update, partition, i, &update->of_partition[i],
								   change->definitions.partition_stats, &record.stats);

		record.stats.is_tight = update->is_tight;
		if (has_record)
			delta_put(change->delta, PART_PARTITION_STATS, NULL, name, &record);
		else if (update->is_tight)
			delta_delete(change->delta, PART_PARTITION_STATS, NULL, name);
	}
	pool_reset(update->partition_pool);
	update->of_partition = NULL;
}

/* Whether the statistics of the files that it had before are needed too. */
static bool
needs_old_files(const StatsUpdate *update, const ChangedSlice *slice)
{
	bool may_be_partial = slice->stat != NULL && write_stat_is_log(slice->stat) &&
						  timeline_has_completion_times(update->config);

	return may_be_partial || update->change->restates_slices ||
		   update->config->has_part[PART_PARTITION_STATS];
}

static void
add_file(StatsUpdate *update, const ChangedSlice *slice, const LogFile *log)
{
	MemPool *pool = update->batch_pool;
	const char *name = file_name_of(log != NULL ? log->path : slice->after.path);
	bool is_new = slice->stat != NULL && strcmp(name, file_name_of(slice->stat->path)) == 0;

	if (!is_new && !needs_old_files(update, slice))
		return;
	*POOL_PUSH(pool, update->files, update->file_count) =
		(FileStats){.slice = slice,
					.log = log,
					.name = {slice->after.partition, name},
					.stored = is_new ? NULL : POOL_ARRAY(pool, ColumnRange, update->columns.count),
					.has_record = is_new ? NULL : POOL_ARRAY(pool, bool, update->columns.count)};
}

/* Returns the end of the slices that it has taken. */
static const ChangedSlice *
take_batch(StatsUpdate *update, const ChangedSlice *slice, const ChangedSlice *end)
{
	pool_reset(update->batch_pool);
	update->files = NULL;
	update->file_count = 0;
	for (; slice < end && update->file_count * (size_t) update->columns.count < RANGES_IN_A_BATCH;
		 slice++)
	{
		if (slice->after.path != NULL)
			add_file(update, slice, NULL);
		for (size_t i = 0; i < slice->after.log_count; i++)
			add_file(update, slice, &slice->after.logs[i]);
	}
	update->chosen = POOL_ARRAY(update->batch_pool, FileStats *, update->file_count + 1);
	return slice;
}

static void
put_batch(StatsUpdate *update, const ChangedSlice *slice, const ChangedSlice *end)
{
	const ChangedSlice *last = update->change->slices + update->change->count - 1;
	const bool *has_part = update->config->has_part;
	MetadataRecord *records = POOL_ARRAY(update->batch_pool, MetadataRecord, update->columns.count);

	for (size_t next = 0; slice < end; slice++)
	{
		for (size_t first = next; next < update->file_count && update->files[next].slice == slice;
			 next++)
		{
			const FileStats *file = &update->files[next];

			borrow_older_values(update, &update->files[first], file);
			if (has_part[PART_COLUMN_STATS] && file->ranges != file->stored)
				put_file(update, file, records);
			if (has_part[PART_PARTITION_STATS])
				add_to_partition(update, file);
		}
		if (has_part[PART_PARTITION_STATS] &&
			(slice == last || strcmp(slice->after.partition, slice[1].after.partition) != 0))
			put_partition(update, slice->after.partition);
	}
}

/* Its records will be merged before ours, which must then not replace them. */
static bool
earlier_write_is_under_way(const TableChange *change)
{
	const Timeline *timeline = &change->table->data_timeline;

	for (const Instant *at = timeline->instants; at < timeline->instants + timeline->count; at++)
		if (at->state != INSTANT_COMPLETED && instant_is_commit(at) &&
			instant_compare(at->time, change->time) < 0)
			return true;
	return false;
}

static StatsUpdate
begin_update(const TableChange *change)
{
	MemPool *pool = change->pool;
	const TableConfig *config = change->table->data;
	StatsUpdate update = {
		.change = change,
		.config = config,
		.columns = stats_columns(pool, config, change->schema, &change->definitions),
		.is_tight = change->restates_slices || !earlier_write_is_under_way(change),
		.batch_pool = pool_create(pool),
		.partition_pool = pool_create(pool)};

	update.names = stats_column_names(pool, change->schema, &update.columns);
	update.keys = POOL_ARRAY(pool, StatsKey, update.columns.count + 1);
	for (int i = 0; i < update.columns.count; i++)
		stats_key_set_column(pool, &update.keys[i], update.names.names[i]);
	return update;
}

void
stats_update(const TableChange *change)
{
	const bool *has_part = change->table->data->has_part;

	if (!has_part[PART_COLUMN_STATS] && !has_part[PART_PARTITION_STATS])
		return;

	StatsUpdate update = begin_update(change);
	const ChangedSlice *end = change->slices + change->count;

	for (const ChangedSlice *first = change->slices, *next; update.columns.count > 0 && first < end;
		 first = next)
	{
		next = take_batch(&update, first, end);
		look_up_old_files(&update);
		read_other_files(&update);
		put_batch(&update, first, next);
	}
	pool_destroy(update.batch_pool);
}

typedef struct Forgetting
{
	MetadataDelta *delta;
	MetadataPart part;
} Forgetting;

static void
forget_record(void *arg, const KeyedRecord *found)
{
	const Forgetting *forgetting = arg;

	delta_delete(forgetting->delta, forgetting->part, NULL, found->key);
}

void
stats_forget_changed_columns(const TableChange *change)
{
	const TableSchema *old = change->head->schema;
	MemPool *pool = pool_create(change->pool);
	StatsKey key;

	for (MetadataPart part = PART_COLUMN_STATS; part <= PART_PARTITION_STATS; part++)
		for (int i = 0; change->table->data->has_part[part] && i < old->count; i++)
		{
			int now = schema_find(change->schema, old->fields[i].name);

			if (now >= 0 && value_type_equal(change->schema->fields[now].type, old->fields[i].type))
				continue;
			stats_key_set_column(pool, &key, old->fields[i].name);
			part_reader_scan(part_reader_open(pool, change->table, part), stats_key_of_column(&key),
							 forget_record, &(Forgetting){change->delta, part});
			pool_reset(pool);
		}
	pool_destroy(pool);
}

void
stats_forget_files(const TableChange *change, const PlannedFile *files, size_t count)
{
	if (!change->table->data->has_part[PART_COLUMN_STATS])
		return;

	StatsUpdate update = begin_update(change);
	StatsKey key;

	for (const PlannedFile *at = files; at < files + count; at++)
	{
		stats_key_set_place(update.batch_pool, &key, at->partition, at->name);
		for (int i = 0; i < update.columns.count; i++)
			delta_delete(change->delta, PART_COLUMN_STATS, NULL,
						 key_for(&update, &key, i, PART_COLUMN_STATS));
		pool_reset(update.batch_pool);
	}
}
