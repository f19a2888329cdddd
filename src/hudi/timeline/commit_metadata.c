/* What a completed commit records: Hudi's HoodieCommitMetadata. */
#include "hudi/timeline/commit_metadata.h"

#include "avro/container.h"
#include "hudi/timeline/instant_file.h"
#include "hudi/timeline/models.h"
#include "hudi/timeline/operations.h"

/* The prevCommit of a new file group. */
#define NO_PREVIOUS "null"

/* Of Hudi's Avro schemas, the fields that we fill. Readers supply the defaults of the rest. */
/* clang-format off */
#define WRITE_STAT_SCHEMA MODEL_RECORD("HoodieWriteStat", \
	TEXT_FIELD("fileId") TEXT_FIELD("path") TEXT_FIELD("prevCommit") COUNT_FIELD("numWrites") \
	COUNT_FIELD("numDeletes") COUNT_FIELD("numUpdateWrites") COUNT_FIELD("totalWriteBytes") \
	COUNT_FIELD("totalWriteErrors") TEXT_FIELD("partitionPath") COUNT_FIELD("totalLogRecords") \
	COUNT_FIELD("totalUpdatedRecordsCompacted") COUNT_FIELD("numInserts") \
	COUNT_FIELD("totalLogBlocks") COUNT_FIELD("totalCorruptLogBlock") \
	COUNT_FIELD("totalRollbackBlocks") COUNT_FIELD("fileSizeInBytes") \
	MODEL_OPTIONAL("logVersion", "\"int\"") "," COUNT_FIELD("logOffset") TEXT_FIELD("baseFile") \
	MODEL_OPTIONAL("logFiles", MODEL_ARRAY(MODEL_TEXT)) "," \
	MODEL_OPTIONAL("cdcStats", MODEL_MAP("\"long\"")))
#define COMMIT_FIELDS \
	MODEL_OPTIONAL("partitionToWriteStats", MODEL_MAP(MODEL_ARRAY(WRITE_STAT_SCHEMA))) "," \
	MODEL_OPTIONAL("compacted", "\"boolean\"") "," \
	MODEL_EXTRA "," \
	MODEL_VERSION "," \
	MODEL_OPTIONAL("operationType", MODEL_TEXT)
#define COMMIT_SCHEMA MODEL_RECORD("HoodieCommitMetadata", COMMIT_FIELDS)
#define REPLACE_COMMIT_SCHEMA MODEL_RECORD("HoodieReplaceCommitMetadata", COMMIT_FIELDS "," \
	MODEL_OPTIONAL("partitionToReplaceFileIds", MODEL_MAP(MODEL_ARRAY(MODEL_TEXT))))
/* clang-format on */

int
file_group_compare(const void *left, const void *right)
{
	const FileGroupName *a = left;
	const FileGroupName *b = right;
	int order = strcmp(a->partition, b->partition);

	return order != 0 ? order : strcmp(a->file_id, b->file_id);
}

const char *
commit_extra(const CommitMetadata *metadata, const char *key)
{
	for (size_t i = metadata->extra_count; i-- > 0;)
		if (strcmp(metadata->extra[i].key, key) == 0)
			return metadata->extra[i].value;
	return NULL;
}

/* A table service records the schema that it began with, which a later commit may have changed. */
const char *
commit_table_schema(const CommitMetadata *metadata)
{
	static const char *const services[] = {OPERATION_COMPACT, OPERATION_LOG_COMPACT,
										   OPERATION_CLUSTER, OPERATION_INDEX};

	for (size_t i = 0; i < COUNT_OF(services); i++)
		if (strcmp(metadata->operation, services[i]) == 0)
			return NULL;
	return commit_extra(metadata, EXTRA_SCHEMA);
}

void
commit_add_extra(MemPool *pool, CommitMetadata *metadata, const char *key, const char *value)
{
	/* A fresh array, since the caller may have made the old one in any way. */
	ExtraEntry *extra = POOL_ARRAY(pool, ExtraEntry, metadata->extra_count + 1);

	copy_bytes(extra, metadata->extra, metadata->extra_count * sizeof(ExtraEntry));
	extra[metadata->extra_count++] = (ExtraEntry){key, value};
	metadata->extra = extra;
}

/*
 * hudi-rs 0.5 panics on a commit whose schema has a local timestamp. When a commit has no schema,
 * it takes that of a base file, and Hudi takes an earlier commit's or the one in the properties.
 */
bool
commit_should_record_schema(const TableConfig *config, const TableSchema *schema)
{
	if (!config->created_by_us || config->create_schema == NULL ||
		strcmp(config->create_schema, schema->avro) != 0)
		return true;
	for (int i = 0; i < schema->count; i++)
		if (value_type_contains(schema->fields[i].type, KIND_TIMESTAMP))
			return false;
	return true;
}

/* NULL if the object is absent or empty. */
static struct lh_entry *
first_member(struct json_object *object)
{
	return object != NULL ? json_object_get_object(object)->head : NULL;
}

bool
path_is_inside_table(const char *path)
{
	bool escapes = path[0] == '/';

	for (const char *at = path; *at != '\0' && !escapes; at += *at == '/')
	{
		size_t length = strcspn(at, "/");

		escapes = length == 2 && at[0] == '.' && at[1] == '.';
		at += length;
	}
	return !escapes;
}

static const char *
copy_inner_path(MemPool *pool, const char *path, const char *source)
{
	if (!path_is_inside_table(path))
		fail_damaged(source, "path \"%s\" leads out of the table", path);
	return pool_strdup(pool, path);
}

static const char *
copy_file_id(MemPool *pool, struct json_object *value, const char *source)
{
	const char *file_id = jsonc_text(value, "fileId", source);

	if (file_id[0] == '\0' || strchr(file_id, '/') != NULL)
		fail_damaged(source, "\"%s\" is not a file id", file_id);
	return pool_strdup(pool, file_id);
}

static uint64_t
parse_count(struct json_object *stat, const char *key, const char *source)
{
	int64_t count = json_object_get_int64(jsonc_member(stat, key, json_type_int, source));

	if (count < 0)
		fail_damaged(source, "\"%s\" is negative", key);
	return (uint64_t) count;
}

static WriteStat
parse_stat(MemPool *pool, struct json_object *json, const char *partition, const char *source)
{
	const char *path = jsonc_text(json_object_object_get(json, "path"), "path", source);
	struct json_object *previous = jsonc_member(json, "prevCommit", json_type_string, source);
	struct json_object *logs = jsonc_member(json, "cdcStats", json_type_object, source);
	WriteStat stat = {
		.partition = partition,
		.file_id = copy_file_id(pool, json_object_object_get(json, "fileId"), source),
		.path = copy_inner_path(pool, path, source),
		.rows = parse_count(json, "numWrites", source),
		.inserts = parse_count(json, "numInserts", source),
		.updates = parse_count(json, "numUpdateWrites", source),
		.deletes = parse_count(json, "numDeletes", source),
		.bytes = parse_count(json, "fileSizeInBytes", source),
	};

	if (previous != NULL)
		(void) instant_parse(slice_of_text(json_object_get_string(previous)), &stat.previous);
	for (struct lh_entry *log = first_member(logs); log != NULL; log = log->next)
		*POOL_PUSH(pool, stat.cdc_logs, stat.cdc_log_count) =
			(CdcLog){copy_inner_path(pool, lh_entry_k(log), source),
					 parse_count(logs, lh_entry_k(log), source)};
	return stat;
}

/* A task that found nothing to append to a log reports no path. */
static bool
wrote_no_file(struct json_object *stat, const char *source)
{
	struct json_object *path;

	return json_object_object_get_ex(stat, "path", &path) && path == NULL &&
		   parse_count(stat, "numWrites", source) == 0 &&
		   parse_count(stat, "numDeletes", source) == 0;
}

static size_t
list_length(struct json_object *list, const char *partition, const char *source)
{
	if (!json_object_is_type(list, json_type_array))
		fail_damaged(source, "the files of partition \"%s\" are not a list", partition);
	return json_object_array_length(list);
}

static void
parse_stats(MemPool *pool, struct json_object *partitions, CommitMetadata *metadata,
			const char *source)
{
	if (partitions == NULL)
		fail_damaged(source, "\"partitionToWriteStats\" is missing");
	for (struct lh_entry *entry = first_member(partitions); entry != NULL; entry = entry->next)
	{
		const char *partition = copy_inner_path(pool, lh_entry_k(entry), source);
		struct json_object *list = lh_entry_v(entry);

		for (size_t i = 0; i < list_length(list, partition, source); i++)
		{
			struct json_object *stat = json_object_array_get_idx(list, i);

			if (!wrote_no_file(stat, source))
				*POOL_PUSH(pool, metadata->stats, metadata->stat_count) =
					parse_stat(pool, stat, partition, source);
		}
	}
}

static void
parse_replaced(MemPool *pool, struct json_object *partitions, CommitMetadata *metadata,
			   const char *source)
{
	for (struct lh_entry *entry = first_member(partitions); entry != NULL; entry = entry->next)
	{
		const char *partition = copy_inner_path(pool, lh_entry_k(entry), source);
		struct json_object *list = lh_entry_v(entry);

		for (size_t i = 0; i < list_length(list, partition, source); i++)
			*POOL_PUSH(pool, metadata->replaced, metadata->replaced_count) = (FileGroupName){
				partition, copy_file_id(pool, json_object_array_get_idx(list, i), source)};
	}
}

static void
parse_extra(MemPool *pool, struct json_object *extra, CommitMetadata *metadata, const char *source)
{
	for (struct lh_entry *entry = first_member(extra); entry != NULL; entry = entry->next)
	{
		const char *key = lh_entry_k(entry);
		const char *value = json_object_get_string(lh_entry_v(entry));

		/* Hudi has three ways to say that a commit does not know the schema. */
		if (value == NULL || (strcmp(key, EXTRA_SCHEMA) == 0 &&
							  (value[0] == '\0' || strcmp(value, "\"null\"") == 0)))
			continue;
		*POOL_PUSH(pool, metadata->extra, metadata->extra_count) =
			(ExtraEntry){pool_strdup(pool, key), pool_strdup(pool, value)};
	}
}

static CommitMetadata *
metadata_of_record(MemPool *pool, struct json_object *root, const char *source)
{
	struct json_object *operation = jsonc_member(root, "operationType", json_type_string, source);
	CommitMetadata *metadata = POOL_NEW(pool, CommitMetadata);

	metadata->operation =
		operation != NULL ? pool_strdup(pool, json_object_get_string(operation)) : "UNKNOWN";
	parse_stats(pool, jsonc_member(root, "partitionToWriteStats", json_type_object, source),
				metadata, source);
	parse_replaced(pool, jsonc_member(root, "partitionToReplaceFileIds", json_type_object, source),
				   metadata, source);
	parse_extra(pool, jsonc_member(root, "extraMetadata", json_type_object, source), metadata,
				source);
	return metadata;
}

CommitMetadata *
commit_metadata_parse(MemPool *pool, Slice content, const char *source)
{
	MemPool *scratch = pool_create(pool);
	CommitMetadata *metadata =
		metadata_of_record(pool, instant_file_parse(scratch, content, source), source);

	pool_destroy(scratch);
	return metadata;
}

CommitMetadata *
commit_metadata_read(MemPool *pool, const char *path)
{
	MemPool *scratch = pool_create(pool);
	struct json_object *root = instant_file_read(scratch, path, false);
	CommitMetadata *metadata = root != NULL ? metadata_of_record(pool, root, path) : NULL;

	pool_destroy(scratch);
	return metadata;
}

static struct json_object *
list_of_partition(struct json_object *partitions, const char *partition)
{
	struct json_object *list = json_object_object_get(partitions, partition);

	return list != NULL ? list : jsonc_set(partitions, partition, json_object_new_array());
}

static void
format_cdc_logs(struct json_object *json, const WriteStat *stat)
{
	if (stat->cdc_log_count == 0)
	{
		jsonc_set_text(json, "cdcStats", NULL);
		return;
	}

	struct json_object *logs = jsonc_set(json, "cdcStats", json_object_new_object());

	for (size_t i = 0; i < stat->cdc_log_count; i++)
		jsonc_set_number(logs, stat->cdc_logs[i].path, stat->cdc_logs[i].bytes);
}

static void
format_log_fields(struct json_object *json, const WriteStat *stat)
{
	jsonc_set_number(json, "logVersion", stat->log_version);
	jsonc_set_number(json, "logOffset", 0);
	jsonc_set_text(json, "baseFile", stat->base_file);

	struct json_object *names = jsonc_set(json, "logFiles", json_object_new_array());

	for (size_t i = 0; i < stat->log_file_count; i++)
		jsonc_push(names, json_object_new_string(stat->log_files[i]));
}

static void
format_stat(struct json_object *json, const WriteStat *stat)
{
	static const char *const log_counters[] = {
		"totalLogRecords",       "totalLogFilesCompacted",
		"totalLogSizeCompacted", "totalUpdatedRecordsCompacted",
		"totalLogBlocks",        "totalCorruptLogBlock",
		"totalRollbackBlocks"};

	jsonc_set_text(json, "fileId", stat->file_id);
	jsonc_set_text(json, "path", stat->path);
	format_cdc_logs(json, stat);
	jsonc_set_text(json, "prevCommit",
				   instant_is_set(stat->previous) ? stat->previous.text : NO_PREVIOUS);
	jsonc_set_number(json, "numWrites", stat->rows);
	jsonc_set_number(json, "numDeletes", stat->deletes);
	jsonc_set_number(json, "numUpdateWrites", stat->updates);
	jsonc_set_number(json, "numInserts", stat->inserts);
	jsonc_set_number(json, "totalWriteBytes", stat->bytes);
	jsonc_set_number(json, "totalWriteErrors", 0);
	jsonc_set_text(json, "tempPath", NULL);
	jsonc_set_text(json, "partitionPath", stat->partition);
	for (size_t i = 0; i < COUNT_OF(log_counters); i++)
		jsonc_set_number(json, log_counters[i], 0);
	jsonc_set_number(json, "fileSizeInBytes", stat->bytes);
	jsonc_set_text(json, "minEventTime", NULL);
	jsonc_set_text(json, "maxEventTime", NULL);
	if (stat->log_file_count > 0)
		format_log_fields(json, stat);

	struct json_object *times = jsonc_set(json, "runtimeStats", json_object_new_object());

	jsonc_set_number(times, "totalScanTime", 0);
	jsonc_set_number(times, "totalUpsertTime", 0);
	jsonc_set_number(times, "totalCreateTime", 0);
}

static void
format_replaced(struct json_object *partitions, const CommitMetadata *metadata)
{
	for (size_t i = 0; i < metadata->replaced_count; i++)
	{
		struct json_object *list = list_of_partition(partitions, metadata->replaced[i].partition);

		jsonc_push(list, json_object_new_string(metadata->replaced[i].file_id));
	}
}

static struct json_object *
record_of_metadata(MemPool *pool, const CommitMetadata *metadata, const char *action)
{
	struct json_object *root = jsonc_new_root(pool);
	struct json_object *stats = jsonc_set(root, "partitionToWriteStats", json_object_new_object());

	for (size_t i = 0; i < metadata->stat_count; i++)
	{
		struct json_object *list = list_of_partition(stats, metadata->stats[i].partition);

		format_stat(jsonc_push(list, json_object_new_object()), &metadata->stats[i]);
	}
	jsonc_set(root, "compacted",
			  json_object_new_boolean(strcmp(metadata->operation, OPERATION_COMPACT) == 0));

	struct json_object *extra = jsonc_set(root, "extraMetadata", json_object_new_object());

	for (size_t i = 0; i < metadata->extra_count; i++)
		jsonc_set_text(extra, metadata->extra[i].key, metadata->extra[i].value);
	jsonc_set_text(root, "operationType", metadata->operation);
	if (strcmp(action, ACTION_REPLACE_COMMIT) == 0)
		format_replaced(jsonc_set(root, "partitionToReplaceFileIds", json_object_new_object()),
						metadata);

	return root;
}

Slice
commit_metadata_format(MemPool *pool, const CommitMetadata *metadata, const char *action)
{
	MemPool *scratch = pool_create(pool);
	Slice text =
		slice_of_text(jsonc_format(pool, record_of_metadata(scratch, metadata, action), true));

	pool_destroy(scratch);
	return text;
}

Slice
commit_metadata_encode(MemPool *pool, const TableConfig *config, const CommitMetadata *metadata,
					   const char *action)
{
	if (!timeline_has_completion_times(config))
		return commit_metadata_format(pool, metadata, action);

	MemPool *scratch = pool_create(pool);
	const char *schema =
		strcmp(action, ACTION_REPLACE_COMMIT) == 0 ? REPLACE_COMMIT_SCHEMA : COMMIT_SCHEMA;
	Slice content = slice_copy(
		pool, avro_container_write(scratch, schema, record_of_metadata(scratch, metadata, action)));

	pool_destroy(scratch);
	return content;
}
