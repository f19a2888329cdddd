/* What a compaction's requested file holds. */
#include "hudi/timeline/compaction_plan.h"

#include "avro/container.h"
#include "hudi/timeline/instant_file.h"
#include "hudi/timeline/models.h"

/* Version 1 had whole paths. */
#define PLAN_VERSION 2

#define EXTRA_COMPACTOR "hudi_fdw.compactor"
#define COMPACTOR_FORMAT "v1"

/* clang-format off */
#define PLAN_SCHEMA MODEL_RECORD("HoodieCompactionPlan", \
	MODEL_OPTIONAL("operations", MODEL_ARRAY(MODEL_RECORD("HoodieCompactionOperation", \
		MODEL_OPTIONAL("baseInstantTime", MODEL_TEXT) "," \
		MODEL_OPTIONAL("deltaFilePaths", MODEL_ARRAY(MODEL_TEXT)) "," \
		MODEL_OPTIONAL("dataFilePath", MODEL_TEXT) "," \
		MODEL_OPTIONAL("fileId", MODEL_TEXT) "," \
		MODEL_OPTIONAL("partitionPath", MODEL_TEXT) "," \
		MODEL_OPTIONAL("metrics", MODEL_MAP("\"double\""))))) "," \
	MODEL_EXTRA "," \
	MODEL_VERSION "," \
	MODEL_OPTIONAL("missingSchedulePartitions", MODEL_ARRAY(MODEL_TEXT)))
/* clang-format on */

static void
set_metric(struct json_object *metrics, const char *name, uint64_t value)
{
	jsonc_set(metrics, name, json_object_new_double((double) value));
}

/* Hudi copies the metrics into its write statistics, and fails without them. */
static void
format_operation(struct json_object *operation, const FileSlice *slice)
{
	struct json_object *logs = jsonc_set(operation, "deltaFilePaths", json_object_new_array());
	struct json_object *metrics = jsonc_set(operation, "metrics", json_object_new_object());
	uint64_t log_bytes = slice_log_bytes(slice);

	jsonc_set_text(operation, "baseInstantTime", slice->time.text);
	jsonc_set_text(operation, "dataFilePath",
				   slice->path != NULL ? file_name_of(slice->path) : NULL);
	jsonc_set_text(operation, "fileId", slice->file_id);
	jsonc_set_text(operation, "partitionPath", slice->partition);
	for (size_t i = 0; i < slice->log_count; i++)
		jsonc_push(logs, json_object_new_string(file_name_of(slice->logs[i].path)));
	set_metric(metrics, "TOTAL_LOG_FILES", slice->log_count);
	set_metric(metrics, "TOTAL_LOG_FILES_SIZE", log_bytes);
	set_metric(metrics, "TOTAL_IO_READ_MB", (slice->bytes + log_bytes) / MEGABYTE);
	set_metric(metrics, "TOTAL_IO_WRITE_MB", slice->bytes / MEGABYTE);
	set_metric(metrics, "TOTAL_IO_MB", (2 * slice->bytes + log_bytes) / MEGABYTE);
}

Slice
compaction_plan_encode(MemPool *pool, FileSlices planned, FileSlices left_out)
{
	struct json_object *record = jsonc_new_root(pool);
	struct json_object *operations = jsonc_set(record, "operations", json_object_new_array());
	struct json_object *missing =
		jsonc_set(record, "missingSchedulePartitions", json_object_new_array());
	struct json_object *partitions = jsonc_new_root(pool);

	jsonc_set_number(record, "version", PLAN_VERSION);
	jsonc_set_text(jsonc_set(record, "extraMetadata", json_object_new_object()), EXTRA_COMPACTOR,
				   COMPACTOR_FORMAT);
	for (size_t i = 0; i < planned.count; i++)
		format_operation(jsonc_push(operations, json_object_new_object()), &planned.slices[i]);
	for (const FileSlice *at = left_out.slices; at < left_out.slices + left_out.count; at++)
		if (!json_object_object_get_ex(partitions, at->partition, NULL))
		{
			jsonc_set_text(partitions, at->partition, NULL);
			jsonc_push(missing, json_object_new_string(at->partition));
		}
	return avro_container_write(pool, PLAN_SCHEMA, record);
}

static const char *
copy_text(MemPool *pool, struct json_object *value, const char *what, const char *source)
{
	return pool_strdup(pool, jsonc_text(value, what, source));
}

static CompactionOperation
parse_operation(MemPool *pool, struct json_object *record, const char *source)
{
	struct json_object *base = jsonc_member(record, "dataFilePath", json_type_string, source);
	struct json_object *logs = jsonc_member(record, "deltaFilePaths", json_type_array, source);
	CompactionOperation operation = {
		.group = {copy_text(pool, json_object_object_get(record, "partitionPath"), "partitionPath",
							source),
				  copy_text(pool, json_object_object_get(record, "fileId"), "fileId", source)}};

	if (base != NULL)
		operation.base_file = file_name_of(copy_text(pool, base, "dataFilePath", source));
	for (size_t i = 0; logs != NULL && i < json_object_array_length(logs); i++)
		*POOL_PUSH(pool, operation.logs.names, operation.logs.count) = file_name_of(
			copy_text(pool, json_object_array_get_idx(logs, i), "deltaFilePaths", source));
	return operation;
}

bool
compaction_plan_read(MemPool *pool, const TableConfig *config, InstantTime time,
					 CompactionPlan *plan)
{
	MemPool *scratch = pool_create(pool);
	const char *path = instant_path(
		scratch, config,
		&(Instant){.time = time, .action = ACTION_COMPACTION, .state = INSTANT_REQUESTED});
	struct json_object *record = instant_file_read(scratch, path, false);
	struct json_object *operations = jsonc_member(record, "operations", json_type_array, path);
	struct json_object *extra = jsonc_member(record, "extraMetadata", json_type_object, path);
	bool exists = record != NULL;

	*plan = (CompactionPlan){
		.is_ours = jsonc_member(extra, EXTRA_COMPACTOR, json_type_string, path) != NULL};
	for (size_t i = 0; operations != NULL && i < json_object_array_length(operations); i++)
		*POOL_PUSH(pool, plan->operations, plan->count) =
			parse_operation(pool, json_object_array_get_idx(operations, i), path);
	pool_destroy(scratch);
	return exists;
}
