/* The files of savepoints and restores. */
#include "hudi/timeline/restore_instant.h"

#include <time.h>

#include "avro/container.h"
#include "hudi/timeline/file_names.h"
#include "hudi/timeline/instant_file.h"
#include "hudi/timeline/models.h"

#define PLAN_VERSION 2

/* clang-format off */
#define SAVEPOINT_SCHEMA MODEL_RECORD("HoodieSavepointMetadata", \
	MODEL_FIELD("savepointedBy", MODEL_TEXT) "," \
	MODEL_FIELD("savepointedAt", "\"long\"") "," \
	MODEL_FIELD("comments", MODEL_TEXT) "," \
	MODEL_FIELD("partitionMetadata", MODEL_MAP(MODEL_RECORD("HoodieSavepointPartitionMetadata", \
		MODEL_FIELD("partitionPath", MODEL_TEXT) "," \
		MODEL_FIELD("savepointDataFile", MODEL_ARRAY(MODEL_TEXT))))) "," \
	MODEL_VERSION)

#define PLAN_SCHEMA MODEL_RECORD("HoodieRestorePlan", \
	MODEL_FIELD("instantsToRollback", MODEL_ARRAY(INSTANT_INFO_MODEL)) "," \
	MODEL_VERSION "," \
	MODEL_OPTIONAL("savepointToRestoreTimestamp", MODEL_TEXT))

#define METADATA_SCHEMA MODEL_RECORD("HoodieRestoreMetadata", \
	MODEL_FIELD("startRestoreTime", MODEL_TEXT) "," \
	MODEL_FIELD("timeTakenInMillis", "\"long\"") "," \
	MODEL_FIELD("instantsToRollback", MODEL_ARRAY(MODEL_TEXT)) "," \
	MODEL_FIELD("hoodieRestoreMetadata", \
		MODEL_MAP(MODEL_ARRAY("[\"null\"," ROLLBACK_METADATA_MODEL "]"))) "," \
	MODEL_VERSION "," \
	MODEL_FIELD("restoreInstantInfo", MODEL_ARRAY("\"HoodieInstantInfo\"")))
/* clang-format on */

/* Adds a name to a list in the partition's record, and returns that record. */
static struct json_object *
add_to_partition(struct json_object *record, const char *partition, const char *key,
				 const char *name)
{
	struct json_object *partitions = json_object_object_get(record, "partitionMetadata");
	struct json_object *found = json_object_object_get(partitions, partition);

	if (found == NULL)
	{
		found = jsonc_set(partitions, partition, json_object_new_object());
		jsonc_set_text(found, "partitionPath", partition);
		jsonc_set(found, key, json_object_new_array());
	}
	jsonc_push(json_object_object_get(found, key), json_object_new_string(name));
	return found;
}

Slice
savepoint_encode(MemPool *pool, const char *user, PlannedFiles saved)
{
	struct json_object *record = jsonc_new_root(pool);

	jsonc_set_text(record, "savepointedBy", user);
	jsonc_set_number(record, "savepointedAt", (uint64_t) time(NULL) * 1000);
	jsonc_set_text(record, "comments", "");
	jsonc_set(record, "partitionMetadata", json_object_new_object());
	for (size_t i = 0; i < saved.count; i++)
		add_to_partition(record, saved.files[i].partition, "savepointDataFile",
						 saved.files[i].name);
	return avro_container_write(pool, SAVEPOINT_SCHEMA, record);
}

/* Newest first, which is the order of undoing. */
static void
set_instants(struct json_object *record, const char *key, Timeline undone)
{
	struct json_object *list = jsonc_set(record, key, json_object_new_array());

	for (size_t i = undone.count; i-- > 0;)
	{
		struct json_object *info = jsonc_push(list, json_object_new_object());

		jsonc_set_text(info, "commitTime", undone.instants[i].time.text);
		jsonc_set_text(info, "action", undone.instants[i].action);
	}
}

static void
set_times(struct json_object *record, const char *key, Timeline undone)
{
	struct json_object *list = jsonc_set(record, key, json_object_new_array());

	for (size_t i = undone.count; i-- > 0;)
		jsonc_push(list, json_object_new_string(undone.instants[i].time.text));
}

Slice
restore_plan_encode(MemPool *pool, InstantTime savepoint, Timeline undone)
{
	struct json_object *record = jsonc_new_root(pool);

	set_instants(record, "instantsToRollback", undone);
	jsonc_set_number(record, "version", PLAN_VERSION);
	jsonc_set_text(record, "savepointToRestoreTimestamp", savepoint.text);
	return avro_container_write(pool, PLAN_SCHEMA, record);
}

Timeline
restore_plan_read(MemPool *pool, const TableConfig *config, InstantTime restore)
{
	const char *path =
		instant_path(pool, config, &(Instant){restore, ACTION_RESTORE, INSTANT_REQUESTED, {""}});
	struct json_object *list = jsonc_member(instant_file_read(pool, path, true),
											"instantsToRollback", json_type_array, path);
	Timeline undone = {0};

	for (size_t i = 0; list != NULL && i < json_object_array_length(list); i++)
	{
		struct json_object *info = json_object_array_get_idx(list, i);
		Instant *instant = POOL_PUSH(pool, undone.instants, undone.count);
		const char *time =
			jsonc_text(json_object_object_get(info, "commitTime"), "commitTime", path);

		instant->action = jsonc_text(json_object_object_get(info, "action"), "action", path);
		if (!instant_parse(slice_of_text(time), &instant->time) || !instant_writes_data(instant))
			fail_damaged(path, "\"%s.%s\" is not a write", time, instant->action);
	}
	instants_sort(undone.instants, undone.count, sizeof(Instant));
	return undone;
}

void
restores_withdraw_commits(MemPool *pool, const TableConfig *config, Timeline *timeline)
{
	Instant *end = timeline->instants + timeline->count;

	for (const Instant *restore = timeline->instants; restore < end; restore++)
	{
		if (restore->state == INSTANT_COMPLETED || !instant_has_action(restore, ACTION_RESTORE))
			continue;

		Timeline undone = restore_plan_read(pool, config, restore->time);

		for (Instant *at = timeline->instants; at < end; at++)
			if (at->state == INSTANT_COMPLETED && instant_writes_data(at) &&
				timeline_find(&undone, at->time, NULL) != NULL)
				at->state = INSTANT_INFLIGHT;
	}
}

static void
add_rollback(struct json_object *rollbacks, InstantTime restore, Instant *write)
{
	struct json_object *rollback = jsonc_push(
		jsonc_set(rollbacks, write->time.text, json_object_new_array()), json_object_new_object());

	jsonc_set_text(rollback, "startRollbackTime", restore.text);
	jsonc_set_number(rollback, "timeTakenInMillis", 0);
	jsonc_set_number(rollback, "totalFilesDeleted", 0);
	jsonc_set(rollback, "partitionMetadata", json_object_new_object());
	set_times(rollback, "commitsRollback", (Timeline){write, 1});
	set_instants(rollback, "instantsRollback", (Timeline){write, 1});
}

Slice
restore_metadata_encode(MemPool *pool, const TableConfig *config, InstantTime restore,
						Timeline undone, UndoneFiles removed)
{
	struct json_object *record = jsonc_new_root(pool);
	struct json_object *rollbacks =
		jsonc_set(record, "hoodieRestoreMetadata", json_object_new_object());
	int64_t taken =
		instant_moment(config, timeline_time_ago(config, 0)) - instant_moment(config, restore);

	jsonc_set_text(record, "startRestoreTime", restore.text);
	jsonc_set_number(record, "timeTakenInMillis", (uint64_t) GREATER(taken / 1000, 0));
	set_times(record, "instantsToRollback", undone);
	set_instants(record, "restoreInstantInfo", undone);
	for (size_t i = 0; i < undone.count; i++)
		add_rollback(rollbacks, restore, &undone.instants[i]);
	for (const PlannedFile *at = removed.files; at < removed.files + removed.count; at++)
	{
		struct json_object *rollback = json_object_array_get_idx(
			json_object_object_get(rollbacks, removed.writes[at - removed.files].text), 0);
		const char *path =
			pool_printf(pool, "%s/%s", partition_folder(pool, config, at->partition), at->name);

		jsonc_set(add_to_partition(rollback, at->partition, "successDeleteFiles", path),
				  "failedDeleteFiles", json_object_new_array());
		(void) json_object_int_inc(json_object_object_get(rollback, "totalFilesDeleted"), 1);
	}
	return avro_container_write(pool, METADATA_SCHEMA, record);
}
