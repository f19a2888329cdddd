/* Checking what a user says of a table's buckets. */
#include "engine/keys/bucket_check.h"

#include "engine/version/column_cursor.h"
#include "hudi/keys/bucket.h"

/* Under a wrong count or wrong fields, about every second key or more lands in another bucket. */
#define SAMPLED_FILES 32
#define SAMPLED_KEYS 64

typedef struct KeyHashing
{
	const TableConfig *config;
	Slice key;
	uint32_t bucket;
} KeyHashing;

static void
hash_key(void *arg)
{
	KeyHashing *hashing = arg;

	hashing->bucket = bucket_of_key(hashing->config, hashing->key);
}

static bool
keys_fit(MemPool *pool, const TableConfig *config, const BaseFile *file, uint32_t bucket)
{
	Vector keys = vector_new(pool, 0);

	column_cursor_read(column_cursor_open(pool, file, META_RECORD_KEY), 0,
					   (uint32_t) LESSER(file->slice->rows, SAMPLED_KEYS), &keys);
	for (uint32_t row = 0; row < keys.count; row++)
	{
		KeyHashing hashing = {config, vector_value(&keys, row), 0};
		Failure doubt;

		/* A key on which Hudi's releases disagree proves nothing. */
		if (!vector_is_null(&keys, row) && attempt(hash_key, &hashing, &doubt) &&
			hashing.bucket != bucket)
			return false;
	}
	return true;
}

/* A live group whose id is not that of one of so many buckets, or NULL. */
static const FileSlice *
find_stray_group(const TableVersion *version, uint32_t buckets, bool *has_groups)
{
	*has_groups = false;
	for (uint32_t i = 0; i < version->group_count; i++)
	{
		const FileSlice *slice = &version->groups[i];
		uint32_t bucket;

		if (slice_is_retired(slice))
			continue;
		*has_groups = true;
		if (!bucket_of_file_id(slice->file_id, &bucket) || bucket >= buckets)
			return slice;
	}
	return NULL;
}

const char *
buckets_find_misfit(MemPool *pool, const TableVersion *version, IndexChoice index)
{
	TableConfig config = *version->config;
	bool has_groups;
	const FileSlice *stray = find_stray_group(version, index.buckets, &has_groups);
	int sampled = 0;

	if (stray != NULL)
		return pool_printf(pool, "File id %s is not that of one of %u buckets.", stray->file_id,
						   index.buckets);
	config.index = index;
	for (uint32_t i = 0; i < version->group_count && sampled < SAMPLED_FILES; i++)
	{
		const FileSlice *slice = &version->groups[i];
		uint32_t bucket;

		if (slice->path == NULL || slice->rows == 0 || !bucket_of_file_id(slice->file_id, &bucket))
			continue;
		sampled++;

		MemPool *scratch = pool_create(pool);
		bool fits =
			keys_fit(scratch, &config, base_file_open(scratch, version->schema, slice), bucket);

		pool_destroy(scratch);
		if (!fits)
			return pool_printf(pool, "File group %s holds keys that would hash to another bucket.",
							   slice->file_id);
	}
	return NULL;
}

void
buckets_require_writable(const TableVersion *version)
{
	const TableConfig *config = version->config;
	bool has_buckets = config->index.type == INDEX_BUCKET;
	bool has_groups;
	const FileSlice *stray = find_stray_group(
		version, has_buckets ? config->index.buckets : LIKELY_BUCKETS, &has_groups);

	if (has_buckets && stray != NULL)
		table_refuse_writing(config, COPY_ROWS_HINT,
							 "another writer has made a file group that is not one of its buckets");
	if (!has_buckets && !config->created_by_us && has_groups && stray == NULL)
		table_refuse_writing(
			config,
			"Set the option buckets to the hoodie.bucket.index.num.buckets of its other writers.",
			"its file ids are those of a bucket index, whose size it does not record");
}
