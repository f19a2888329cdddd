/* Finding a key that two concurrent commits have both inserted. */
#include "engine/commit/key_clash.h"

#include "base/hash.h"
#include "engine/columns.h"
#include "engine/keys/index_key.h"
#include "engine/keys/key_reader.h"
#include "engine/settings.h"
#include "engine/version/base_file.h"
#include "hudi/log/log_records.h"
#include "hudi/timeline/operations.h"
#include "hudi/timeline/slice_logs.h"
#include "index/key_map.h"

typedef struct ClashSearch
{
	const TableVersion *version;
	KeyMap *keys;
	bool is_probing; /* else keys are being added */
	uint64_t place;  /* a hash of the present file's partition */
} ClashSearch;

static bool
has_buckets(const TableVersion *version)
{
	return version->config->index.type == INDEX_BUCKET;
}

/* Hudi looks up no key in a bucket, and counts every record for one that exists as an update. */
static bool
may_have_new_keys(const TableVersion *version, const WriteStat *stat)
{
	GroupLog log;

	return stat->inserts > 0 ||
		   (has_buckets(version) && stat->updates > 0 && group_log_parse(stat->path, &log) &&
			!instant_is_set(log.file.writer));
}

/* Within a partition a key has one bucket, where the two commits conflict or merge. */
static bool
may_hold_one_key_twice(const TableVersion *version, const WriteStat *a, const WriteStat *b)
{
	return strcmp(a->partition, b->partition) == 0 ? !has_buckets(version)
												   : version->config->key_is_global;
}

/* Whether the file took new keys, and the other commit put some where they could be the same. */
static bool
may_clash(const TableVersion *version, const WriteStat *stat, const CommitMetadata *other)
{
	if (!may_have_new_keys(version, stat))
		return false;
	for (size_t i = 0; i < other->stat_count; i++)
		if (may_hold_one_key_twice(version, stat, &other->stats[i]) &&
			may_have_new_keys(version, &other->stats[i]))
			return true;
	return false;
}

/* Returns whether it clashes. */
static bool
visit_key(ClashSearch *search, Slice key)
{
	uint64_t place;

	if (search->is_probing)
		return key_map_get(search->keys, key, &place) &&
			   (!has_buckets(search->version) || place != search->place);
	key_map_put(search->keys, key, search->place);
	return false;
}

static bool
visit_block(MemPool *pool, ClashSearch *search, const LogBlock *block)
{
	const KeyLayout *keys = search->version->keys;
	LogRecords *records =
		log_records_open(pool, log_block_open(pool, block), keys->schema->fields, &keys->unique);
	Cell *row = POOL_ARRAY(pool, Cell, keys->schema->count);
	ByteBuf key = buf_new(pool);

	while (log_records_columns(records)->count == keys->unique.count &&
		   log_records_next(records, row))
	{
		if (columns_have_null(&keys->unique, row))
			continue;
		key.size = 0;
		index_key_append(keys, row, &key);
		if (visit_key(search, buf_slice(&key)))
			return true;
	}
	return false;
}

static bool
visit_log(MemPool *pool, ClashSearch *search, const WriteStat *stat)
{
	LogFile file = {.path =
						pool_printf(pool, "%s/%s", search->version->config->location, stat->path)};
	MemPool *block_pool = pool_create(pool);
	LogBlocks list = {0};

	log_file_list_blocks(pool, &file, &list);
	for (size_t i = 0; i < list.count; i++, pool_reset(block_pool))
		if ((list.blocks[i].type == LOG_AVRO || list.blocks[i].type == LOG_PARQUET) &&
			visit_block(block_pool, search, &list.blocks[i]))
			return true;
	return false;
}

static bool
visit_base_file(MemPool *pool, ClashSearch *search, const WriteStat *stat)
{
	FileSlice slice = slice_of_write(pool, search->version->config, stat, (InstantTime){0});
	TableVersion file_alone = *search->version;
	StoredKey stored;

	file_alone.groups = &slice;
	file_alone.group_count = 1;
	for (KeyReader *reader = key_reader_open(pool, &file_alone, 0, 0);
		 key_reader_next(reader, &stored);)
		if (visit_key(search, stored.key))
			return true;
	return false;
}

static bool
visit_commit(MemPool *pool, ClashSearch *search, const CommitMetadata *metadata,
			 const CommitMetadata *other)
{
	bool found = false;

	for (size_t i = 0; !found && i < metadata->stat_count; i++)
	{
		const WriteStat *stat = &metadata->stats[i];

		pool_reset(pool);
		search->place = (uint32_t) hash_slice(slice_of_text(stat->partition), 0);
		found = may_clash(search->version, stat, other) &&
				(write_stat_is_log(stat) ? visit_log : visit_base_file)(pool, search, stat);
	}
	return found;
}

bool
commits_insert_same_key(MemPool *pool, const TableVersion *version, const CommitMetadata *ours,
						const CommitMetadata *theirs)
{
	/* Clustering and compaction count rows that they move as inserts. */
	if (version->keys->unique.count == 0 || commit_has_operation(theirs, OPERATION_CLUSTER) ||
		commit_has_operation(theirs, OPERATION_COMPACT))
		return false;
	if (has_buckets(version) &&
		!(version->config->key_is_global && version->keys->partition.count > 0))
		return false;

	MemPool *scratch = pool_create(pool);
	MemPool *file_pool = pool_create(scratch);
	ClashSearch search = {version, key_map_create(scratch, engine_settings.work_memory), false, 0};

	(void) visit_commit(file_pool, &search, ours, theirs);
	search.is_probing = true;

	bool found = visit_commit(file_pool, &search, theirs, ours);

	pool_destroy(scratch);
	return found;
}
