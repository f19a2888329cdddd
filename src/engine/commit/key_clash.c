/* Finding a key that two concurrent commits have both inserted. */
#include "engine/commit/key_clash.h"

#include "engine/keys/key_reader.h"
#include "engine/settings.h"
#include "index/key_map.h"

typedef struct ClashSearch
{
	const TableVersion *version;
	KeyMap *keys;
	bool is_probing; /* else keys are being added */
} ClashSearch;

/* Whether the file took new keys, and the other commit put some where they could be the same. */
static bool
may_clash(const TableVersion *version, const WriteStat *stat, const CommitMetadata *other)
{
	for (size_t i = 0; stat->inserts > 0 && i < other->stat_count; i++)
		if (other->stats[i].inserts > 0 &&
			(version->config->key_is_global ||
			 strcmp(other->stats[i].partition, stat->partition) == 0))
			return true;
	return false;
}

static bool
visit_file(MemPool *pool, ClashSearch *search, const WriteStat *stat)
{
	FileSlice slice = {
		.partition = stat->partition,
		.file_id = stat->file_id,
		.path = pool_printf(pool, "%s/%s", search->version->config->location, stat->path),
		.rows = stat->rows,
		.bytes = stat->bytes};
	TableVersion file_alone = *search->version;
	StoredKey stored;
	uint64_t unused;

	file_alone.groups = &slice;
	file_alone.group_count = 1;
	for (KeyReader *reader = key_reader_open(pool, &file_alone, 0, 0);
		 key_reader_next(reader, &stored);)
		if (!search->is_probing)
			key_map_put(search->keys, stored.key, 0);
		else if (key_map_get(search->keys, stored.key, &unused))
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
		pool_reset(pool);
		found = may_clash(search->version, &metadata->stats[i], other) &&
				visit_file(pool, search, &metadata->stats[i]);
	}
	return found;
}

bool
commits_insert_same_key(MemPool *pool, const TableVersion *version, const CommitMetadata *ours,
						const CommitMetadata *theirs)
{
	/* Clustering counts the rows that it moves as inserts. */
	if (version->keys->unique.count == 0 || strcmp(theirs->operation, "CLUSTER") == 0)
		return false;

	MemPool *scratch = pool_create(pool);
	MemPool *file_pool = pool_create(scratch);
	ClashSearch search = {version, key_map_create(scratch, engine_settings.work_memory), false};

	(void) visit_commit(file_pool, &search, ours, theirs);
	search.is_probing = true;

	bool found = visit_commit(file_pool, &search, theirs, ours);

	pool_destroy(scratch);
	return found;
}
