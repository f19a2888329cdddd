/* The timeline files of a clustering of ours. */
#include "hudi/timeline/cluster_instant.h"

#include "avro/container.h"
#include "hudi/timeline/models.h"
#include "hudi/timeline/operations.h"
#include "storage/storage.h"

/* Hudi takes a request that says CLUSTER to have a plan. */
#define STAND_IN_OPERATION "UNKNOWN"

#define STRATEGY "org.apache.hudi.client.clustering.run.strategy.SparkSortAndSizeExecutionStrategy"
#define SORT_COLUMNS "hoodie.clustering.plan.strategy.sort.columns"

/* clang-format off */
#define REQUEST_SCHEMA MODEL_RECORD("HoodieRequestedReplaceMetadata", \
	MODEL_OPTIONAL("operationType", MODEL_TEXT) "," \
	MODEL_OPTIONAL("clusteringPlan", MODEL_RECORD("HoodieClusteringPlan", \
		MODEL_OPTIONAL("inputGroups", MODEL_ARRAY(MODEL_RECORD("HoodieClusteringGroup", \
			MODEL_OPTIONAL("slices", MODEL_ARRAY(MODEL_RECORD("HoodieSliceInfo", \
				MODEL_OPTIONAL("dataFilePath", MODEL_TEXT) "," \
				MODEL_OPTIONAL("deltaFilePaths", MODEL_ARRAY(MODEL_TEXT)) "," \
				MODEL_OPTIONAL("fileId", MODEL_TEXT) "," \
				MODEL_OPTIONAL("partitionPath", MODEL_TEXT) "," \
				MODEL_OPTIONAL("bootstrapFilePath", MODEL_TEXT)))) "," \
			MODEL_OPTIONAL("metrics", MODEL_MAP("\"double\"")) "," \
			MODEL_FIELD("numOutputFileGroups", "[\"int\",\"null\"]")))) "," \
		MODEL_OPTIONAL("strategy", MODEL_RECORD("HoodieClusteringStrategy", \
			MODEL_OPTIONAL("strategyClassName", MODEL_TEXT) "," \
			MODEL_OPTIONAL("strategyParams", MODEL_MAP(MODEL_TEXT)))) "," \
		MODEL_EXTRA "," \
		MODEL_OPTIONAL("preserveHoodieMetadata", "\"boolean\""))) "," \
	MODEL_EXTRA)
/* clang-format on */

static struct json_object *
new_request(MemPool *pool, const char *operation)
{
	struct json_object *request = jsonc_new_root(pool);

	jsonc_set_text(request, "operationType", operation);
	jsonc_set_text(jsonc_set(request, "extraMetadata", json_object_new_object()), EXTRA_CLUSTERER,
				   "v1");
	return request;
}

Slice
cluster_stand_in_request(MemPool *pool)
{
	return avro_container_write(pool, REQUEST_SCHEMA, new_request(pool, STAND_IN_OPERATION));
}

Slice
cluster_stand_in_inflight(MemPool *pool, const TableConfig *config)
{
	return commit_metadata_encode(pool, config, &(CommitMetadata){.operation = STAND_IN_OPERATION},
								  ACTION_COMMIT);
}

static void
describe_group(struct json_object *record, const ClusteredGroup *group)
{
	struct json_object *slices = jsonc_set(record, "slices", json_object_new_array());

	jsonc_set(record, "metrics", json_object_new_object());
	jsonc_set_number(record, "numOutputFileGroups", group->output_count);
	for (size_t i = 0; i < group->slice_count; i++)
	{
		const FileSlice *slice = group->slices[i];
		struct json_object *info = jsonc_push(slices, json_object_new_object());
		struct json_object *logs = jsonc_set(info, "deltaFilePaths", json_object_new_array());

		jsonc_set_text(info, "dataFilePath", slice->path != NULL ? slice->path : "");
		jsonc_set_text(info, "fileId", slice->file_id);
		jsonc_set_text(info, "partitionPath", slice->partition);
		jsonc_set_text(info, "bootstrapFilePath", "");
		for (size_t log = 0; log < slice->log_count; log++)
			jsonc_push(logs, json_object_new_string(slice->logs[log].path));
	}
}

Slice
cluster_plan_encode(MemPool *pool, const ClusteredGroup *groups, size_t count, NameList order)
{
	struct json_object *request = new_request(pool, OPERATION_CLUSTER);
	struct json_object *plan = jsonc_set(request, "clusteringPlan", json_object_new_object());
	struct json_object *inputs = jsonc_set(plan, "inputGroups", json_object_new_array());
	struct json_object *strategy = jsonc_set(plan, "strategy", json_object_new_object());
	struct json_object *parameters =
		jsonc_set(strategy, "strategyParams", json_object_new_object());
	const char *columns = NULL;

	for (size_t i = 0; i < count; i++)
		describe_group(jsonc_push(inputs, json_object_new_object()), &groups[i]);
	for (int i = 0; i < order.count; i++)
		columns = i == 0 ? order.names[i] : pool_printf(pool, "%s,%s", columns, order.names[i]);
	if (columns != NULL)
		jsonc_set_text(parameters, SORT_COLUMNS, columns);
	jsonc_set_text(strategy, "strategyClassName", STRATEGY);
	jsonc_set(plan, "extraMetadata", json_object_new_object());
	jsonc_set(plan, "preserveHoodieMetadata", json_object_new_boolean(true));
	return avro_container_write(pool, REQUEST_SCHEMA, request);
}

void
cluster_plan_install(MemPool *pool, const TableConfig *config, InstantTime time, const char *draft)
{
	bool has_own_action = timeline_has_completion_times(config);
	Instant real = {
		time, has_own_action ? ACTION_CLUSTERING : ACTION_REPLACE_COMMIT, INSTANT_REQUESTED, {""}};
	Instant stand_in = {time, ACTION_REPLACE_COMMIT, INSTANT_INFLIGHT, {""}};

	/* Were a power cut to keep the plan and lose the completion, the plan would block writers. */
	storage_sync_folder(config->timeline_folder);
	storage_rename(draft, instant_path(pool, config, &real));
	if (!has_own_action)
		return;
	real.state = INSTANT_INFLIGHT;
	storage_write_file(instant_path(pool, config, &real), slice_of_text(""));
	storage_remove(instant_path(pool, config, &stand_in));
	stand_in.state = INSTANT_REQUESTED;
	storage_remove(instant_path(pool, config, &stand_in));
}
