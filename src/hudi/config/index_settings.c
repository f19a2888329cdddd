/* What a table records of its index. */
#include "hudi/config/index_settings.h"

#include <stdlib.h>

#include "base/scratch.h"
#include "storage/storage.h"

#define KEY_INDEX_TYPE "hoodie.index.type"
#define KEY_BUCKET_ENGINE "hoodie.index.bucket.engine"
#define KEY_BUCKETS "hoodie.bucket.index.num.buckets"
#define KEY_BUCKET_FIELDS "hoodie.bucket.index.hash.field"
#define KEY_BUCKET_RULES "hoodie.bucket.index.partition.expressions"
#define KEY_OWN_INDEX "index.type"

#define BUCKET_FOLDER HOODIE_FOLDER "/.bucket_index"

static const char *const type_names[] = {[INDEX_RECORD] = "record",
										 [INDEX_BLOOM] = "bloom",
										 [INDEX_SIMPLE] = "simple",
										 [INDEX_BUCKET] = "bucket"};

/* 0 unless it is a number of buckets. */
static uint32_t
read_bucket_count(const Properties *properties)
{
	char *end;
	long count = strtol(setting(properties, KEY_BUCKETS, "0"), &end, 10);

	return *end == '\0' && count > 0 && count <= MAX_BUCKETS ? (uint32_t) count : 0;
}

static IndexType
read_own_type(const Properties *own)
{
	for (IndexType type = 0; type < COUNT_OF(type_names); type++)
		if (setting_is(own, KEY_OWN_INDEX, type_names[type]))
			return type;
	return INDEX_RECORD;
}

/* Hudi's other indexes do not bind a writer, and the record index finds keys soonest. */
void
index_settings_read(MemPool *pool, const TableProperties *properties, TableConfig *config)
{
	const Properties *hudi = &properties->hudi;
	IndexChoice *index = &config->index;

	index->type =
		setting_is(hudi, KEY_INDEX_TYPE, "BUCKET") ? INDEX_BUCKET : read_own_type(&properties->own);
	if (index->type == INDEX_BUCKET)
	{
		index->buckets = read_bucket_count(hudi);
		index->bucket_fields = setting_names(pool, hudi, KEY_BUCKET_FIELDS);
		if (index->buckets == 0)
			index->buckets = read_bucket_count(&properties->own);
		if (index->bucket_fields.count == 0)
			index->bucket_fields = setting_names(pool, &properties->own, KEY_BUCKET_FIELDS);
	}
	if (setting_is(hudi, KEY_BUCKET_ENGINE, "CONSISTENT_HASHING"))
		config->bucket_scheme = BUCKETS_CONSISTENT_HASH;
	else if (setting_text(hudi, KEY_BUCKET_RULES, NULL) != NULL)
		config->bucket_scheme = BUCKETS_BY_PARTITION;
}

static void
append_buckets(const IndexChoice *index, ByteBuf *to)
{
	if (index->type == INDEX_BUCKET && index->buckets > 0)
		properties_append(to, KEY_BUCKETS, pool_printf(to->pool, "%u", index->buckets));
	if (index->type == INDEX_BUCKET)
		append_names(to, KEY_BUCKET_FIELDS, index->bucket_fields);
}

void
index_settings_append(const TableConfig *config, ByteBuf *to)
{
	bool spans_partitions = config->key_is_global && config->partition_fields.count > 0;

	if (config->key_fields.count == 0)
		return;
	if (config->index.type == INDEX_BUCKET)
		properties_append(to, KEY_INDEX_TYPE, "BUCKET");
	else if (config->index.type == INDEX_BLOOM)
		properties_append(to, KEY_INDEX_TYPE, spans_partitions ? "GLOBAL_BLOOM" : "BLOOM");
	else if (spans_partitions)
		properties_append(to, KEY_INDEX_TYPE, "GLOBAL_SIMPLE");
	append_buckets(&config->index, to);
}

void
index_settings_append_own(const TableConfig *config, ByteBuf *to)
{
	properties_append(to, KEY_OWN_INDEX, type_names[config->index.type]);
	append_buckets(&config->index, to);
}

bool
is_index_setting(const char *key)
{
	return strcmp(key, KEY_OWN_INDEX) == 0 || strcmp(key, KEY_BUCKETS) == 0 ||
		   strcmp(key, KEY_BUCKET_FIELDS) == 0;
}

static void
require_fixed_buckets(MemPool *pool, void *arg)
{
	const TableConfig *config = arg;
	const char *folder = pool_printf(pool, "%s/" BUCKET_FOLDER, config->location);

	if (config->bucket_scheme == BUCKETS_CONSISTENT_HASH ||
		storage_exists(pool_printf(pool, "%s/consistent_hashing_metadata", folder)))
		table_refuse_writing(config, COPY_ROWS_HINT, "it has consistent-hash buckets");
	if (config->bucket_scheme == BUCKETS_BY_PARTITION ||
		storage_list_unsorted(pool, pool_printf(pool, "%s/configs", folder)).count > 0)
		table_refuse_writing(config, COPY_ROWS_HINT,
							 "it has partition-level buckets, whose number differs by partition");
}

void
index_settings_require_writable(const TableConfig *config)
{
	with_scratch_pool(require_fixed_buckets, (void *) config);
	if (config->index.type == INDEX_BUCKET && config->index.buckets == 0)
		table_refuse_writing(config,
							 "Declare the table with the options index_type 'bucket' and buckets.",
							 "it has a bucket index, and does not record the number of buckets");
}
