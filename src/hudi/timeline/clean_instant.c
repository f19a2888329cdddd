/* The files of a clean on the timeline. */
#include "hudi/timeline/clean_instant.h"

#include "avro/container.h"
#include "hudi/timeline/file_names.h"
#include "hudi/timeline/instant_file.h"
#include "hudi/timeline/models.h"

#define POLICY "KEEP_LATEST_COMMITS"
#define CLEAN_VERSION 2

/* Hudi's incremental cleaner learns from this which savepoints have gone since. */
#define EXTRA_SAVEPOINTS "savepointed_timestamps"
#define EXTRA_CLEANER "hudi_fdw.cleaner"
#define CLEANER_FORMAT "v1"

static struct json_object *
new_record(MemPool *pool, const CleanPlan *plan)
{
	struct json_object *record = jsonc_new_root(pool);
	struct json_object *extra = jsonc_set(record, "extraMetadata", json_object_new_object());

	jsonc_set_text(extra, EXTRA_CLEANER, CLEANER_FORMAT);
	jsonc_set_text(extra, EXTRA_SAVEPOINTS, plan->savepoints);
	jsonc_set_text(record, "lastCompletedCommitTimestamp", plan->last_commit.text);
	jsonc_set_number(record, "version", CLEAN_VERSION);
	return record;
}

static bool
begins_partition(const CleanPlan *plan, size_t i)
{
	return i == 0 || strcmp(plan->files[i].partition, plan->files[i - 1].partition) != 0;
}

/* It names no partition to delete, since Hudi would remove that with whatever has come into it. */
Slice
clean_plan_encode(MemPool *pool, const TableConfig *config, const CleanPlan *plan)
{
	struct json_object *record = new_record(pool, plan);
	struct json_object *earliest =
		jsonc_set(record, "earliestInstantToRetain", json_object_new_object());
	struct json_object *partitions =
		jsonc_set(record, "filePathsToBeDeletedPerPartition", json_object_new_object());
	struct json_object *files = NULL;

	jsonc_set_text(earliest, "timestamp", plan->earliest.text);
	jsonc_set_text(earliest, "action", plan->earliest_action);
	jsonc_set_text(earliest, "state", "COMPLETED");
	jsonc_set_text(record, "policy", POLICY);
	jsonc_set(record, "filesToBeDeletedPerPartition", json_object_new_object());
	jsonc_set(record, "partitionsToBeDeleted", json_object_new_array());
	for (size_t i = 0; i < plan->count; i++)
	{
		const PlannedFile *file = &plan->files[i];

		if (begins_partition(plan, i))
			files = jsonc_set(partitions, file->partition, json_object_new_array());

		struct json_object *info = jsonc_push(files, json_object_new_object());

		jsonc_set_text(info, "filePath",
					   pool_printf(pool, "%s/%s", partition_folder(pool, config, file->partition),
								   file->name));
		jsonc_set(info, "isBootstrapBaseFile", json_object_new_boolean(false));
	}
	return avro_container_write(pool, CLEAN_PLAN_MODEL, record);
}

Slice
clean_metadata_encode(MemPool *pool, const CleanPlan *plan, InstantTime time, uint64_t milliseconds)
{
	struct json_object *record = new_record(pool, plan);
	struct json_object *partitions =
		jsonc_set(record, "partitionMetadata", json_object_new_object());
	struct json_object *names = NULL;

	jsonc_set_text(record, "startCleanTime", time.text);
	jsonc_set_number(record, "timeTakenInMillis", milliseconds);
	jsonc_set_number(record, "totalFilesDeleted", plan->count);
	jsonc_set_text(record, "earliestCommitToRetain", plan->earliest.text);
	jsonc_set(record, "bootstrapPartitionMetadata", json_object_new_object());
	for (size_t i = 0; i < plan->count; i++)
	{
		const PlannedFile *file = &plan->files[i];

		if (begins_partition(plan, i))
		{
			struct json_object *partition =
				jsonc_set(partitions, file->partition, json_object_new_object());

			jsonc_set_text(partition, "partitionPath", file->partition);
			jsonc_set_text(partition, "policy", POLICY);
			names = jsonc_set(partition, "deletePathPatterns", json_object_new_array());
			jsonc_set(partition, "successDeleteFiles", json_object_get(names));
			jsonc_set(partition, "failedDeleteFiles", json_object_new_array());
			jsonc_set(partition, "isPartitionDeleted", json_object_new_boolean(false));
		}
		jsonc_push(names, json_object_new_string(file->name));
	}
	return avro_container_write(pool, CLEAN_METADATA_MODEL, record);
}

/* Empty if it is absent. */
static const char *
text_of(struct json_object *record, const char *key, const char *path)
{
	struct json_object *value = jsonc_member(record, key, json_type_string, path);

	return value != NULL ? jsonc_text(value, key, path) : "";
}

static InstantTime
time_of(struct json_object *record, const char *key, const char *path)
{
	InstantTime time;

	return instant_parse(slice_of_text(text_of(record, key, path)), &time) ? time
																		   : (InstantTime){0};
}

/* Only the last part of each path counts, so that a copy of a table never cleans its original. */
static void
read_partition(MemPool *pool, const char *partition, struct json_object *files, const char *path,
			   CleanPlan *plan)
{
	if (!path_is_inside_table(partition) || !json_object_is_type(files, json_type_array))
		fail_damaged(path, "\"%s\" is not a partition with files", partition);
	for (size_t i = 0; i < json_object_array_length(files); i++)
	{
		const char *planned = text_of(json_object_array_get_idx(files, i), "filePath", path);
		const char *slash = strrchr(planned, '/');
		DataFile file;

		if (slash == NULL || !data_file_parse(slash + 1, &file))
			fail_damaged(path, "\"%s\" is not a data file", planned);
		*POOL_PUSH(pool, plan->files, plan->count) = (PlannedFile){partition, file.name};
	}
}

bool
clean_plan_read(MemPool *pool, const TableConfig *config, InstantTime time, CleanPlan *plan)
{
	const char *path = instant_path(
		pool, config, &(Instant){.time = time, .action = ACTION_CLEAN, .state = INSTANT_REQUESTED});
	struct json_object *record = instant_file_read(pool, path, true);
	struct json_object *extra = jsonc_member(record, "extraMetadata", json_type_object, path);

	if (strcmp(text_of(extra, EXTRA_CLEANER, path), CLEANER_FORMAT) != 0)
		return false;

	struct json_object *earliest =
		jsonc_member(record, "earliestInstantToRetain", json_type_object, path);
	struct json_object *partitions =
		jsonc_member(record, "filePathsToBeDeletedPerPartition", json_type_object, path);

	*plan = (CleanPlan){.earliest = time_of(earliest, "timestamp", path),
						.earliest_action = text_of(earliest, "action", path),
						.last_commit = time_of(record, "lastCompletedCommitTimestamp", path),
						.savepoints = text_of(extra, EXTRA_SAVEPOINTS, path)};
	if (partitions == NULL || !instant_is_set(plan->earliest))
		fail_damaged(path, "it is not a whole plan");
	json_object_object_foreach(partitions, partition, files)
	{
		read_partition(pool, partition, files, path, plan);
	}
	return true;
}

InstantTime
clean_last_earliest(MemPool *pool, const TableConfig *config, const Timeline *timeline)
{
	for (size_t i = timeline->count; i-- > 0;)
	{
		Instant clean = timeline->instants[i];

		if (!instant_has_action(&clean, ACTION_CLEAN))
			continue;
		if (clean.state == INSTANT_INFLIGHT)
			clean.state = INSTANT_REQUESTED;

		const char *path = instant_path(pool, config, &clean);
		struct json_object *record = instant_file_read(pool, path, true);

		if (clean.state == INSTANT_COMPLETED)
			return time_of(record, "earliestCommitToRetain", path);
		return time_of(jsonc_member(record, "earliestInstantToRetain", json_type_object, path),
					   "timestamp", path);
	}
	return (InstantTime){0};
}
