/* The Avro schemas of Hudi's records that both the timeline and its archive hold. */
#pragma once

#include "hudi/timeline/instant_file.h"

/* clang-format off */
#define MODEL_TEXT "\"string\""
#define MODEL_FIELD(name, type) "{\"name\":\"" name "\",\"type\":" type "}"
#define MODEL_DEFAULTED(name, type, value) \
	"{\"name\":\"" name "\",\"type\":" type ",\"default\":" value "}"
#define MODEL_ARRAY(type) "{\"type\":\"array\",\"items\":" type "}"
#define MODEL_MAP(type) "{\"type\":\"map\",\"values\":" type "}"
#define MODEL_VERSION MODEL_DEFAULTED("version", "[\"int\",\"null\"]", "1")
#define MODEL_EXTRA AVRO_OPTIONAL("extraMetadata", MODEL_MAP(MODEL_TEXT))

#define CLEAN_PLAN_MODEL AVRO_MODEL("HoodieCleanerPlan", \
	AVRO_OPTIONAL("earliestInstantToRetain", AVRO_MODEL("HoodieActionInstant", \
		MODEL_FIELD("timestamp", MODEL_TEXT) "," \
		MODEL_FIELD("action", MODEL_TEXT) "," \
		MODEL_FIELD("state", MODEL_TEXT))) "," \
	MODEL_DEFAULTED("lastCompletedCommitTimestamp", MODEL_TEXT, "\"\"") "," \
	MODEL_FIELD("policy", MODEL_TEXT) "," \
	AVRO_OPTIONAL("filesToBeDeletedPerPartition", MODEL_MAP(MODEL_ARRAY(MODEL_TEXT))) "," \
	MODEL_VERSION "," \
	AVRO_OPTIONAL("filePathsToBeDeletedPerPartition", \
		MODEL_MAP(MODEL_ARRAY(AVRO_MODEL("HoodieCleanFileInfo", \
			AVRO_OPTIONAL("filePath", MODEL_TEXT) "," \
			AVRO_OPTIONAL("isBootstrapBaseFile", "\"boolean\""))))) "," \
	AVRO_OPTIONAL("partitionsToBeDeleted", MODEL_ARRAY(MODEL_TEXT)) "," \
	MODEL_EXTRA)

#define CLEAN_METADATA_MODEL AVRO_MODEL("HoodieCleanMetadata", \
	MODEL_FIELD("startCleanTime", MODEL_TEXT) "," \
	MODEL_FIELD("timeTakenInMillis", "\"long\"") "," \
	MODEL_FIELD("totalFilesDeleted", "\"int\"") "," \
	MODEL_FIELD("earliestCommitToRetain", MODEL_TEXT) "," \
	MODEL_DEFAULTED("lastCompletedCommitTimestamp", MODEL_TEXT, "\"\"") "," \
	MODEL_FIELD("partitionMetadata", MODEL_MAP(AVRO_MODEL("HoodieCleanPartitionMetadata", \
		MODEL_FIELD("partitionPath", MODEL_TEXT) "," \
		MODEL_FIELD("policy", MODEL_TEXT) "," \
		MODEL_FIELD("deletePathPatterns", MODEL_ARRAY(MODEL_TEXT)) "," \
		MODEL_FIELD("successDeleteFiles", MODEL_ARRAY(MODEL_TEXT)) "," \
		MODEL_FIELD("failedDeleteFiles", MODEL_ARRAY(MODEL_TEXT)) "," \
		AVRO_OPTIONAL("isPartitionDeleted", "\"boolean\"")))) "," \
	MODEL_VERSION "," \
	AVRO_OPTIONAL("bootstrapPartitionMetadata", MODEL_MAP("\"HoodieCleanPartitionMetadata\"")) "," \
	MODEL_EXTRA)

#define INSTANT_INFO_MODEL AVRO_MODEL("HoodieInstantInfo", \
	MODEL_FIELD("commitTime", MODEL_TEXT) "," MODEL_FIELD("action", MODEL_TEXT))

#define ROLLBACK_METADATA_MODEL AVRO_MODEL("HoodieRollbackMetadata", \
	MODEL_FIELD("startRollbackTime", MODEL_TEXT) "," \
	MODEL_FIELD("timeTakenInMillis", "\"long\"") "," \
	MODEL_FIELD("totalFilesDeleted", "\"int\"") "," \
	MODEL_FIELD("commitsRollback", MODEL_ARRAY(MODEL_TEXT)) "," \
	MODEL_FIELD("partitionMetadata", MODEL_MAP(AVRO_MODEL("HoodieRollbackPartitionMetadata", \
		MODEL_FIELD("partitionPath", MODEL_TEXT) "," \
		MODEL_FIELD("successDeleteFiles", MODEL_ARRAY(MODEL_TEXT)) "," \
		MODEL_FIELD("failedDeleteFiles", MODEL_ARRAY(MODEL_TEXT)) "," \
		AVRO_OPTIONAL("rollbackLogFiles", MODEL_MAP("\"long\"")) "," \
		AVRO_OPTIONAL("logFilesFromFailedCommit", MODEL_MAP("\"long\""))))) "," \
	MODEL_VERSION "," \
	MODEL_DEFAULTED("instantsRollback", MODEL_ARRAY(INSTANT_INFO_MODEL), "[]"))
/* clang-format on */
