/* The records of a version 6 archive. */
#include "hudi/timeline/archive_entry.h"

#include "hudi/timeline/instant_file.h"
#include "hudi/timeline/models.h"
#include "storage/storage.h"

/* clang-format off */
#define TEXTS_FIELD(name) MODEL_OPTIONAL(name, MODEL_ARRAY(MODEL_TEXT)) ","
#define METRICS MODEL_OPTIONAL("metrics", MODEL_MAP("\"double\""))
#define STRATEGY(name, class_field) MODEL_OPTIONAL("strategy", MODEL_RECORD(name, \
	TEXT_FIELD(class_field) MODEL_OPTIONAL("strategyParams", MODEL_MAP(MODEL_TEXT)) "," \
	MODEL_VERSION))

/* Hudi casts some of the entry's own fields to Java's strings. */
#define JAVA_TEXT(name) MODEL_OPTIONAL(name, "{\"type\":\"string\",\"avro.java.string\":\"String\"}")

#define WRITE_STAT MODEL_RECORD("HoodieWriteStat", \
	TEXT_FIELD("fileId") TEXT_FIELD("path") TEXT_FIELD("prevCommit") COUNT_FIELD("numWrites") \
	COUNT_FIELD("numDeletes") COUNT_FIELD("numUpdateWrites") COUNT_FIELD("totalWriteBytes") \
	COUNT_FIELD("totalWriteErrors") TEXT_FIELD("partitionPath") COUNT_FIELD("totalLogRecords") \
	COUNT_FIELD("totalLogFiles") COUNT_FIELD("totalUpdatedRecordsCompacted") \
	COUNT_FIELD("numInserts") COUNT_FIELD("totalLogBlocks") COUNT_FIELD("totalCorruptLogBlock") \
	COUNT_FIELD("totalRollbackBlocks") \
	MODEL_OPTIONAL("fileSizeInBytes", "\"long\""))
#define COMMIT_FIELDS(stat) \
	MODEL_OPTIONAL("partitionToWriteStats", MODEL_MAP(MODEL_ARRAY(stat))) "," \
	MODEL_EXTRA "," MODEL_VERSION "," MODEL_OPTIONAL("operationType", MODEL_TEXT)

#define COMPACTION_PLAN MODEL_RECORD("HoodieCompactionPlan", \
	MODEL_OPTIONAL("operations", MODEL_ARRAY(MODEL_RECORD("HoodieCompactionOperation", \
		TEXT_FIELD("baseInstantTime") TEXTS_FIELD("deltaFilePaths") TEXT_FIELD("dataFilePath") \
		TEXT_FIELD("fileId") TEXT_FIELD("partitionPath") METRICS))) "," \
	MODEL_EXTRA "," MODEL_VERSION "," STRATEGY("HoodieCompactionStrategy", "compactorClassName"))

#define CLUSTERING_PLAN MODEL_RECORD("HoodieClusteringPlan", \
	MODEL_OPTIONAL("inputGroups", MODEL_ARRAY(MODEL_RECORD("HoodieClusteringGroup", \
		MODEL_OPTIONAL("slices", MODEL_ARRAY(MODEL_RECORD("HoodieSliceInfo", \
			TEXT_FIELD("dataFilePath") TEXTS_FIELD("deltaFilePaths") TEXT_FIELD("fileId") \
			TEXT_FIELD("partitionPath") MODEL_VERSION))) "," \
		METRICS "," MODEL_DEFAULTED("numOutputFileGroups", "[\"int\",\"null\"]", "1") "," \
		MODEL_EXTRA "," MODEL_VERSION))) "," \
	STRATEGY("HoodieClusteringStrategy", "strategyClassName") "," MODEL_EXTRA "," MODEL_VERSION)

const char archive_entry_schema[] = MODEL_RECORD("HoodieArchivedMetaEntry",
	MODEL_OPTIONAL("hoodieCommitMetadata",
		MODEL_RECORD("HoodieCommitMetadata", COMMIT_FIELDS(WRITE_STAT))) ","
	MODEL_OPTIONAL("hoodieCleanMetadata", CLEAN_METADATA_MODEL) ","
	MODEL_OPTIONAL("hoodieRollbackMetadata", ROLLBACK_METADATA_MODEL) ","
	JAVA_TEXT("commitTime") "," JAVA_TEXT("actionType") "," MODEL_VERSION ","
	MODEL_OPTIONAL("hoodieCompactionPlan", COMPACTION_PLAN) ","
	MODEL_OPTIONAL("hoodieCleanerPlan", CLEAN_PLAN_MODEL) ","
	JAVA_TEXT("actionState") ","
	MODEL_OPTIONAL("hoodieReplaceCommitMetadata", MODEL_RECORD("HoodieReplaceCommitMetadata",
		COMMIT_FIELDS("\"HoodieWriteStat\"") ","
		MODEL_OPTIONAL("partitionToReplaceFileIds", MODEL_MAP(MODEL_ARRAY(MODEL_TEXT))))) ","
	MODEL_OPTIONAL("hoodieRequestedReplaceMetadata", MODEL_RECORD("HoodieRequestedReplaceMetadata",
		TEXT_FIELD("operationType") MODEL_OPTIONAL("clusteringPlan", CLUSTERING_PLAN) ","
		MODEL_EXTRA "," MODEL_VERSION)) ","
	MODEL_OPTIONAL("HoodieInflightReplaceMetadata", "\"HoodieCommitMetadata\"") ","
	JAVA_TEXT("stateTransitionTime"));
/* clang-format on */

/* The field that takes each state's file; NULL where the archive has no place for it. */
static const struct
{
	const char *action;
	const char *fields[INSTANT_COMPLETED + 1];
} contents[] = {
	{ACTION_COMMIT, {"hoodieCommitMetadata", "hoodieCommitMetadata", "hoodieCommitMetadata"}},
	{ACTION_DELTA_COMMIT, {"hoodieCommitMetadata", "hoodieCommitMetadata", "hoodieCommitMetadata"}},
	{ACTION_REPLACE_COMMIT,
	 {"hoodieRequestedReplaceMetadata", "HoodieInflightReplaceMetadata",
	  "hoodieReplaceCommitMetadata"}},
	{ACTION_COMPACTION, {"hoodieCompactionPlan"}},
	{ACTION_LOG_COMPACTION, {"hoodieCompactionPlan"}},
	{ACTION_CLEAN, {"hoodieCleanerPlan", "hoodieCleanerPlan", "hoodieCleanMetadata"}},
	{ACTION_ROLLBACK, {NULL, NULL, "hoodieRollbackMetadata"}},
};

/* JSON has them, and Avro's map of strings cannot. */
static void
drop_null_extras(struct json_object *record, const char *path)
{
	struct json_object *extra = jsonc_member(record, "extraMetadata", json_type_object, path);

	if (extra == NULL)
		return;
	json_object_object_foreach(extra, key, value)
	{
		if (value == NULL)
			json_object_object_del(extra, key);
	}
}

static void
add_content(MemPool *pool, struct json_object *entry, const char *field, const char *path)
{
	struct json_object *record = instant_file_read(pool, path, true);

	/* Hudi's readers of the archive expect a commit to have its statistics, even if empty. */
	if (record == NULL && strcmp(field, "hoodieCommitMetadata") == 0)
	{
		record = jsonc_new_root(pool);
		jsonc_set(record, "partitionToWriteStats", json_object_new_object());
		jsonc_set(record, "extraMetadata", json_object_new_object());
		jsonc_set_text(record, "operationType", "UNKNOWN");
	}
	if (record == NULL)
		return;
	drop_null_extras(record, path);
	jsonc_set(entry, field, json_object_get(record));
}

struct json_object *
archive_entry_of(MemPool *pool, const TableConfig *config, const Instant *state)
{
	static const char *const state_names[] = {"REQUESTED", "INFLIGHT", "COMPLETED"};
	const char *path = instant_path(pool, config, state);
	int64_t age;

	if (!storage_age(path, &age))
		return NULL;

	struct json_object *entry = jsonc_new_root(pool);
	InstantTime reached = instant_later(state->time, timeline_time_ago(config, age));

	jsonc_set_text(entry, "commitTime", state->time.text);
	jsonc_set_text(entry, "actionType", state->action);
	jsonc_set_text(entry, "actionState", state_names[state->state]);
	jsonc_set_text(entry, "stateTransitionTime", reached.text);
	for (size_t i = 0; i < COUNT_OF(contents); i++)
		if (instant_has_action(state, contents[i].action) &&
			contents[i].fields[state->state] != NULL)
			add_content(pool, entry, contents[i].fields[state->state], path);
	return entry;
}
