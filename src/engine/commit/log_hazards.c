/* The changes that a log cannot carry. */
#include "engine/commit/log_hazards.h"

#include "avro/schema.h"
#include "base/nested.h"
#include "engine/columns.h"
#include "engine/scan/row_reader.h"
#include "engine/settings.h"
#include "engine/version/column_cursor.h"
#include "hudi/log/log_blocks.h"
#include "hudi/log/log_deletes.h"

#define KEY_BATCH_ROWS 1024

typedef enum Finding
{
	NOT_LOOKED,
	FOUND_NONE,
	FOUND_SOME
} Finding;

struct RowJudge
{
	MemPool *pool;
	TableVersion *version;
	const MergeRules *rules;
	RowReader *reader;
	ColumnList deciding; /* those that order rows or mark deletes */
	Cell *row;
	ByteBuf old_ordering;
	ByteBuf new_ordering;
	Finding *partial_blocks; /* by group; NULL until needed */

	bool is_thorough;
	KeyMap *ordered_deletes; /* under the group's number and the record key; NULL until needed */
	ByteBuf delete_key;
};

typedef struct RulesAttempt
{
	MemPool *pool;
	const KeyLayout *keys;
	const MergeRules *rules;
} RulesAttempt;

static void
create_rules(void *arg)
{
	RulesAttempt *work = arg;

	work->rules = merge_rules_create(work->pool, work->keys);
}

/* NULL if we could not merge by them. */
static const MergeRules *
try_rules(MemPool *pool, const KeyLayout *keys)
{
	RulesAttempt work = {pool, keys, NULL};
	Failure failure;

	if (!attempt(create_rules, &work, &failure) &&
		strcmp(failure.sqlstate, SQLSTATE_NOT_SUPPORTED) != 0)
		fail_again(&failure);
	return work.rules;
}

const MergeRules *
rules_for_writing_logs(MemPool *pool, const TableVersion *version)
{
	const TableConfig *config = version->config;
	const MergeRules *rules = NULL;

	if (!config->populate_meta_fields || first_unreadable_column(version->schema) != NULL)
		return NULL;

	/* Among log records, Hudi 0.x goes by the ordering field whatever the payload class is. */
	if (config->version < 8 && config->merge_mode == MERGE_BY_COMMIT_TIME &&
		config->ordering_fields.count > 0)
	{
		TableConfig *ordered = POOL_NEW(pool, TableConfig);

		*ordered = *config;
		ordered->merge_mode = MERGE_BY_EVENT_TIME;
		rules = try_rules(pool, key_layout_create(pool, ordered, version->schema));
	}
	return rules != NULL ? rules : try_rules(pool, version->keys);
}

/* Spark's global indexes fail on them, and we know which index it takes only for our own tables. */
bool
partial_records_suit(const TableConfig *config)
{
	return config->created_by_us && !(config->key_is_global && config->partition_fields.count > 0);
}

RowJudge *
judge_create(MemPool *pool, TableVersion *version, const MergeRules *rules, bool is_thorough)
{
	RowJudge *judge = POOL_NEW(pool, RowJudge);

	*judge = (RowJudge){.pool = pool,
						.version = version,
						.rules = rules,
						.reader = row_reader_create(pool, version),
						.deciding.columns = POOL_ARRAY(pool, int, rules->field_count),
						.row = POOL_ARRAY(pool, Cell, rules->field_count),
						.old_ordering = buf_new(pool),
						.new_ordering = buf_new(pool),
						.is_thorough = is_thorough,
						.delete_key = buf_new(pool)};
	for (int i = 0; i < rules->deciding_columns.count; i++)
	{
		int column = rules->deciding_columns.columns[i];

		if (column >= META_COLUMN_COUNT && column < version->schema->count)
			judge->deciding.columns[judge->deciding.count++] = column;
	}
	judge->row[rules->operation].is_null = true;
	return judge;
}

/* Hudi's releases differ in what they make of a null, and some fail. */
static bool
has_null(Slice ordering)
{
	for (Cell value; nested_next(&ordering, &value);)
		if (value.is_null)
			return true;
	return false;
}

/* Lays the cells over judge->row, and takes the ordering of the result. */
static bool
is_plain_record(RowJudge *judge, const ColumnList *set, const Cell *row)
{
	for (int i = 0; i < set->count; i++)
		judge->row[set->columns[i]] = row[set->columns[i]];
	return !merge_is_delete(judge->rules, judge->row, &judge->new_ordering) &&
		   !has_null(merge_ordering(judge->rules, judge->row, &judge->new_ordering));
}

/* The row to beat is in judge->row. */
static bool
beats_stored_row(RowJudge *judge, const ColumnList *set, const Cell *row)
{
	Slice old = merge_ordering(judge->rules, judge->row, &judge->old_ordering);

	return is_plain_record(judge, set, row) && !has_null(old) &&
		   merge_ordering_compare(judge->rules, buf_slice(&judge->new_ordering), old) >= 0;
}

bool
judge_allows_update(RowJudge *judge, RowId id, const ColumnList *set, const Cell *row)
{
	if (judge->deciding.count == 0)
		return true;
	if (!row_reader_fetch(judge->reader, id, &judge->deciding, judge->row))
		fail(SQLSTATE_INTERNAL, "a changed row is not in the table");
	return beats_stored_row(judge, set, row);
}

/* Another engine's delete can have an ordering value, which later records must reach. */
static bool
may_have_ordered_deletes(const RowJudge *judge, uint32_t group)
{
	const FileSlice *slice = &judge->version->groups[group];

	for (size_t i = 0; judge->rules->ordering_count > 0 && i < slice->log_count; i++)
		if (!instant_is_set(slice->logs[i].writer))
			return true;
	return false;
}

/* No record key is empty, so the number alone marks a group that has been read. */
static ByteBuf *
begin_delete_key(RowJudge *judge, uint32_t group)
{
	judge->delete_key.size = 0;
	buf_append(&judge->delete_key, &group, sizeof(group));
	return &judge->delete_key;
}

static void
note_ordered_deletes(MemPool *pool, RowJudge *judge, uint32_t group, const LogBlock *block)
{
	LogDeletes *deletes =
		log_deletes_open(pool, log_block_open(pool, block), judge->rules->ordering_types,
						 judge->rules->ordering_count);

	for (LogDelete record; log_deletes_next(deletes, &record);)
		if (record.ordering.size > 0)
		{
			buf_append(begin_delete_key(judge, group), record.key.data, record.key.size);
			key_map_put(judge->ordered_deletes, buf_slice(&judge->delete_key), 0);
		}
}

static void
read_ordered_deletes(RowJudge *judge, uint32_t group)
{
	uint64_t unused;

	if (judge->ordered_deletes == NULL)
		judge->ordered_deletes = key_map_create(judge->pool, engine_settings.work_memory / 4);
	if (key_map_get(judge->ordered_deletes, buf_slice(begin_delete_key(judge, group)), &unused))
		return;
	key_map_put(judge->ordered_deletes, buf_slice(&judge->delete_key), 0);

	MemPool *pool = pool_create(judge->pool);
	MemPool *block_pool = pool_create(pool);
	LogBlocks list =
		log_blocks_to_merge(pool, &judge->version->groups[group], &judge->version->committed);

	for (size_t i = 0; i < list.count; i++, pool_reset(block_pool))
	{
		check_cancel();
		if (list.blocks[i].type == LOG_DELETES)
			note_ordered_deletes(block_pool, judge, group, &list.blocks[i]);
	}
	pool_destroy(pool);
}

/* Where a record can be a delete by its values, the delete blocks do not tell. */
static bool
may_meet_ordered_delete(RowJudge *judge, uint32_t group, const Cell *row)
{
	uint64_t unused;

	if (!may_have_ordered_deletes(judge, group))
		return false;
	if (!judge->is_thorough || judge->rules->is_deleted.column >= 0 ||
		judge->rules->marker.column >= 0)
		return true;
	read_ordered_deletes(judge, group);
	record_key_append(judge->version->keys, row, begin_delete_key(judge, group));
	return key_map_get(judge->ordered_deletes, buf_slice(&judge->delete_key), &unused);
}

/* We write none for buckets, so only other engines' logs need be opened there. */
static Finding
find_partial_blocks(const RowJudge *judge, const FileSlice *slice)
{
	bool has_buckets = judge->version->config->index.type == INDEX_BUCKET;
	MemPool *pool = pool_create(judge->pool);
	Finding finding = FOUND_NONE;

	for (size_t i = 0; finding == FOUND_NONE && i < slice->log_count; i++)
	{
		LogBlocks list = {0};

		if (!has_buckets || !instant_is_set(slice->logs[i].writer))
			log_file_list_blocks(pool, &slice->logs[i], &list);
		for (size_t block = 0; block < list.count; block++)
			if (list.blocks[block].is_partial)
				finding = FOUND_SOME;
	}
	pool_destroy(pool);
	return finding;
}

/* Once it has met a partial block, Spark fails on a record that follows a delete of its key. */
static bool
has_partial_blocks(RowJudge *judge, uint32_t group)
{
	const TableVersion *version = judge->version;

	if (version->config->version < 8)
		return false;
	if (judge->partial_blocks == NULL)
		judge->partial_blocks = POOL_ARRAY(judge->pool, Finding, version->group_count);
	if (judge->partial_blocks[group] == NOT_LOOKED)
		judge->partial_blocks[group] = find_partial_blocks(judge, &version->groups[group]);
	return judge->partial_blocks[group] == FOUND_SOME;
}

static bool
may_follow_delete(RowJudge *judge, uint32_t group, const Cell *row)
{
	return group == NEW_GROUP ||
		   (!may_meet_ordered_delete(judge, group, row) && !has_partial_blocks(judge, group));
}

bool
judge_allows_insert(RowJudge *judge, uint32_t group, const Cell *row)
{
	return may_follow_delete(judge, group, row) && is_plain_record(judge, &judge->deciding, row);
}

bool
judge_allows_revival(RowJudge *judge, RowId id, bool is_alive, const Cell *row)
{
	if (is_alive)
		return judge_allows_update(judge, id, &judge->deciding, row);
	row_reader_fetch_base(judge->reader, id, &judge->deciding, judge->row);
	return may_follow_delete(judge, row_id_group(id), row) &&
		   beats_stored_row(judge, &judge->deciding, row);
}

/* Generated keys never repeat, and neither do those that we alone have written. */
static bool
may_have_duplicates(const TableVersion *version)
{
	if (version->index_has_keys && version->keys->unique.count > 0)
		return record_index_info(version->index)->has_duplicates;
	return version->keys->unique.count > 0 &&
		   (version->has_archive || instant_is_set(version->own_since));
}

/* Each with the value 0. */
static KeyMap *
keys_of_edits(MemPool *pool, const ChangeSet *changes, uint32_t group, ColumnCursor *keys)
{
	ChangeCursor *cursor = change_cursor_create(pool, changes);
	KeyMap *edited = key_map_create(pool, engine_settings.work_memory / 4);
	Vector key = vector_new(pool, 0);
	RowChange change;
	uint32_t row;
	RowId id;

	for (change_cursor_seek_group(cursor, group); change_cursor_next(cursor, &id, &change);)
	{
		if (!record_index_row_number(changes_base(changes)->index, id, &row))
			continue;
		vector_clear(&key);
		column_cursor_read(keys, row, 1, &key);
		key_map_put(edited, vector_value(&key, 0), 0);
	}
	return edited;
}

bool
edits_meet_duplicates(MemPool *pool, const ChangeSet *changes, uint32_t group)
{
	const TableVersion *base = changes_base(changes);
	const FileSlice *slice = &base->groups[group];

	if (slice->rows == 0 || !may_have_duplicates(base))
		return false;

	BaseFile *file = base_file_open(pool, base->schema, slice);
	KeyMap *edited =
		keys_of_edits(pool, changes, group, column_cursor_open(pool, file, META_RECORD_KEY));
	ColumnCursor *cursor = column_cursor_open(pool, file, META_RECORD_KEY);
	Vector keys = vector_new(pool, 0);
	uint64_t met;

	for (uint32_t first = 0; first < slice->rows; first += keys.count)
	{
		check_cancel();
		vector_clear(&keys);
		column_cursor_read(cursor, first, (uint32_t) LESSER(slice->rows - first, KEY_BATCH_ROWS),
						   &keys);
		for (uint32_t i = 0; i < keys.count; i++)
		{
			if (!key_map_get(edited, vector_value(&keys, i), &met))
				continue;
			if (met > 0)
				return true;
			key_map_put(edited, vector_value(&keys, i), 1);
		}
	}
	return false;
}

static bool
block_holds_evolved_column(MemPool *pool, const WriteJob *job, const LogBlock *listed)
{
	const OpenLogBlock *block = log_block_open(pool, listed);

	if (block->type == LOG_DELETES || block->header[LOG_SCHEMA] == NULL)
		return block->type != LOG_DELETES;

	const AvroSchema *record =
		avro_schema_parse(pool, slice_of_text(block->header[LOG_SCHEMA]), block->path);

	for (size_t i = 0; record->kind == AVRO_RECORD && i < record->member_count; i++)
		if (job_evolves_column(job, record->members[i].name))
			return true;
	return false;
}

bool
slice_holds_evolved_column(MemPool *pool, const WriteJob *job, const FileSlice *slice)
{
	const TableVersion *base = changes_base(job->changes);

	if (slice->path != NULL && holds_evolved_column(job, base_file_open(pool, base->schema, slice)))
		return true;

	LogBlocks list = log_blocks_to_merge(pool, slice, &base->committed);
	MemPool *block_pool = pool_create(pool);

	for (size_t i = 0; i < list.count; i++, pool_reset(block_pool))
		if (block_holds_evolved_column(block_pool, job, &list.blocks[i]))
			return true;
	return false;
}
