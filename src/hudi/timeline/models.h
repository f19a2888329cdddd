/* Spelling the Avro schemas of Hudi's records, and those that several files need. */
#pragma once

/* clang-format off */
#define MODEL_RECORD(name, fields) \
	"{\"type\":\"record\",\"name\":\"" name "\",\"namespace\":\"org.apache.hudi.avro.model\"," \
	"\"fields\":[" fields "]}"
#define MODEL_TEXT "\"string\""
#define MODEL_FIELD(name, type) "{\"name\":\"" name "\",\"type\":" type "}"
#define MODEL_DEFAULTED(name, type, value) \
	"{\"name\":\"" name "\",\"type\":" type ",\"default\":" value "}"
#define MODEL_OPTIONAL(name, type) MODEL_DEFAULTED(name, "[\"null\"," type "]", "null")
#define MODEL_ARRAY(type) "{\"type\":\"array\",\"items\":" type "}"
#define MODEL_MAP(type) "{\"type\":\"map\",\"values\":" type "}"
#define MODEL_VERSION MODEL_DEFAULTED("version", "[\"int\",\"null\"]", "1")
#define MODEL_EXTRA MODEL_OPTIONAL("extraMetadata", MODEL_MAP(MODEL_TEXT))

/* Optional fields that are not a record's last. */
#define TEXT_FIELD(name) MODEL_OPTIONAL(name, MODEL_TEXT) ","
#define COUNT_FIELD(name) MODEL_OPTIONAL(name, "\"long\"") ","

#define CLEAN_PLAN_MODEL MODEL_RECORD("HoodieCleanerPlan", \
	MODEL_OPTIONAL("earliestInstantToRetain", MODEL_RECORD("HoodieActionInstant", \
		MODEL_FIELD("timestamp", MODEL_TEXT) "," \
		MODEL_FIELD("action", MODEL_TEXT) "," \
		MODEL_FIELD("state", MODEL_TEXT))) "," \
	MODEL_DEFAULTED("lastCompletedCommitTimestamp", MODEL_TEXT, "\"\"") "," \
	MODEL_FIELD("policy", MODEL_TEXT) "," \
	MODEL_OPTIONAL("filesToBeDeletedPerPartition", MODEL_MAP(MODEL_ARRAY(MODEL_TEXT))) "," \
	MODEL_VERSION "," \
	MODEL_OPTIONAL("filePathsToBeDeletedPerPartition", \
		MODEL_MAP(MODEL_ARRAY(MODEL_RECORD("HoodieCleanFileInfo", \
			MODEL_OPTIONAL("filePath", MODEL_TEXT) "," \
			MODEL_OPTIONAL("isBootstrapBaseFile", "\"boolean\""))))) "," \
	MODEL_OPTIONAL("partitionsToBeDeleted", MODEL_ARRAY(MODEL_TEXT)) "," \
	MODEL_EXTRA)

#define CLEAN_METADATA_MODEL MODEL_RECORD("HoodieCleanMetadata", \
	MODEL_FIELD("startCleanTime", MODEL_TEXT) "," \
	MODEL_FIELD("timeTakenInMillis", "\"long\"") "," \
	MODEL_FIELD("totalFilesDeleted", "\"int\"") "," \
	MODEL_FIELD("earliestCommitToRetain", MODEL_TEXT) "," \
	MODEL_DEFAULTED("lastCompletedCommitTimestamp", MODEL_TEXT, "\"\"") "," \
	MODEL_FIELD("partitionMetadata", MODEL_MAP(MODEL_RECORD("HoodieCleanPartitionMetadata", \
		MODEL_FIELD("partitionPath", MODEL_TEXT) "," \
		MODEL_FIELD("policy", MODEL_TEXT) "," \
		MODEL_FIELD("deletePathPatterns", MODEL_ARRAY(MODEL_TEXT)) "," \
		MODEL_FIELD("successDeleteFiles", MODEL_ARRAY(MODEL_TEXT)) "," \
		MODEL_FIELD("failedDeleteFiles", MODEL_ARRAY(MODEL_TEXT)) "," \
		MODEL_OPTIONAL("isPartitionDeleted", "\"boolean\"")))) "," \
	MODEL_VERSION "," \
	MODEL_OPTIONAL("bootstrapPartitionMetadata", MODEL_MAP("\"HoodieCleanPartitionMetadata\"")) "," \
	MODEL_EXTRA)

#define INSTANT_INFO_MODEL MODEL_RECORD("HoodieInstantInfo", \
	MODEL_FIELD("commitTime", MODEL_TEXT) "," MODEL_FIELD("action", MODEL_TEXT))

#define ROLLBACK_METADATA_MODEL MODEL_RECORD("HoodieRollbackMetadata", \
	MODEL_FIELD("startRollbackTime", MODEL_TEXT) "," \
	MODEL_FIELD("timeTakenInMillis", "\"long\"") "," \
	MODEL_FIELD("totalFilesDeleted", "\"int\"") "," \
	MODEL_FIELD("commitsRollback", MODEL_ARRAY(MODEL_TEXT)) "," \
	MODEL_FIELD("partitionMetadata", MODEL_MAP(MODEL_RECORD("HoodieRollbackPartitionMetadata", \
		MODEL_FIELD("partitionPath", MODEL_TEXT) "," \
		MODEL_FIELD("successDeleteFiles", MODEL_ARRAY(MODEL_TEXT)) "," \
		MODEL_FIELD("failedDeleteFiles", MODEL_ARRAY(MODEL_TEXT)) "," \
		MODEL_OPTIONAL("rollbackLogFiles", MODEL_MAP("\"long\"")) "," \
		MODEL_OPTIONAL("logFilesFromFailedCommit", MODEL_MAP("\"long\""))))) "," \
	MODEL_VERSION "," \
	MODEL_DEFAULTED("instantsRollback", MODEL_ARRAY(INSTANT_INFO_MODEL), "[]"))
/* clang-format on */
