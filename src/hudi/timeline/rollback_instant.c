/* The files of a rollback on the timeline. */
#include "hudi/timeline/rollback_instant.h"

#include "avro/container.h"
#include "hudi/timeline/file_names.h"
#include "hudi/timeline/models.h"

/* clang-format off */
#define ROLLBACK_PLAN_MODEL MODEL_RECORD("HoodieRollbackPlan", \
	MODEL_OPTIONAL("instantToRollback", INSTANT_INFO_MODEL) "," \
	MODEL_OPTIONAL("RollbackRequests", MODEL_ARRAY(MODEL_RECORD("HoodieRollbackRequest", \
		MODEL_FIELD("partitionPath", MODEL_TEXT) "," \
		MODEL_OPTIONAL("fileId", MODEL_TEXT) "," \
		MODEL_OPTIONAL("latestBaseInstant", MODEL_TEXT) "," \
		MODEL_FIELD("filesToBeDeleted", MODEL_ARRAY(MODEL_TEXT)) "," \
		MODEL_OPTIONAL("logBlocksToBeDeleted", MODEL_MAP("\"long\""))))) "," \
	MODEL_VERSION)
/* clang-format on */

static void
describe_write(struct json_object *info, const Instant *write)
{
	jsonc_set_text(info, "commitTime", write->time.text);
	jsonc_set_text(info, "action", write->action);
}

/* Lists the paths of the files in the partition of *next, and moves past them. */
static void
describe_partition(MemPool *pool, const TableConfig *config, const RollbackPlan *plan, size_t *next,
				   struct json_object *record, const char *key)
{
	const char *partition = plan->files[*next].partition;
	const char *folder = partition_folder(pool, config, partition);
	struct json_object *paths = jsonc_set(record, key, json_object_new_array());

	jsonc_set_text(record, "partitionPath", partition);
	for (; *next < plan->count && strcmp(plan->files[*next].partition, partition) == 0; ++*next)
		jsonc_push(paths, json_object_new_string(
							  pool_printf(pool, "%s/%s", folder, plan->files[*next].name)));
}

Slice
rollback_plan_encode(MemPool *pool, const TableConfig *config, const RollbackPlan *plan)
{
	struct json_object *record = jsonc_new_root(pool);
	struct json_object *requests = jsonc_set(record, "RollbackRequests", json_object_new_array());

	describe_write(jsonc_set(record, "instantToRollback", json_object_new_object()), &plan->write);
	jsonc_set_number(record, "version", 1);
	for (size_t next = 0; next < plan->count;)
	{
		struct json_object *request = jsonc_push(requests, json_object_new_object());

		describe_partition(pool, config, plan, &next, request, "filesToBeDeleted");
		jsonc_set_text(request, "fileId", "");
		jsonc_set_text(request, "latestBaseInstant", "");
		jsonc_set(request, "logBlocksToBeDeleted", json_object_new_object());
	}
	return avro_container_write(pool, ROLLBACK_PLAN_MODEL, record);
}

Slice
rollback_metadata_encode(MemPool *pool, const TableConfig *config, const RollbackPlan *plan,
						 InstantTime time)
{
	struct json_object *record = jsonc_new_root(pool);
	struct json_object *partitions =
		jsonc_set(record, "partitionMetadata", json_object_new_object());

	jsonc_set_text(record, "startRollbackTime", time.text);
	jsonc_set_number(record, "timeTakenInMillis", 0);
	jsonc_set_number(record, "totalFilesDeleted", plan->count);
	jsonc_set_number(record, "version", 1);
	jsonc_push(jsonc_set(record, "commitsRollback", json_object_new_array()),
			   json_object_new_string(plan->write.time.text));
	describe_write(jsonc_push(jsonc_set(record, "instantsRollback", json_object_new_array()),
							  json_object_new_object()),
				   &plan->write);
	for (size_t next = 0; next < plan->count;)
	{
		struct json_object *partition =
			jsonc_set(partitions, plan->files[next].partition, json_object_new_object());

		describe_partition(pool, config, plan, &next, partition, "successDeleteFiles");
		jsonc_set(partition, "failedDeleteFiles", json_object_new_array());
		jsonc_set(partition, "rollbackLogFiles", json_object_new_object());
		jsonc_set(partition, "logFilesFromFailedCommit", json_object_new_object());
	}
	return avro_container_write(pool, ROLLBACK_METADATA_MODEL, record);
}
