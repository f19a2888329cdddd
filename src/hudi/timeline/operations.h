/* The names of Hudi's WriteOperationType that we write or look for. */
#pragma once

#include "hudi/timeline/commit_metadata.h"

#define OPERATION_INSERT "INSERT"
#define OPERATION_UPSERT "UPSERT"
#define OPERATION_DELETE "DELETE"
#define OPERATION_ALTER_SCHEMA "ALTER_SCHEMA"
#define OPERATION_INSERT_OVERWRITE "INSERT_OVERWRITE"
#define OPERATION_INSERT_OVERWRITE_TABLE "INSERT_OVERWRITE_TABLE"
#define OPERATION_DELETE_PARTITION "DELETE_PARTITION"
#define OPERATION_COMPACT "COMPACT"
#define OPERATION_LOG_COMPACT "LOG_COMPACT"
#define OPERATION_CLUSTER "CLUSTER"
#define OPERATION_INDEX "INDEX"
#define OPERATION_UNKNOWN "UNKNOWN"

static inline bool
commit_has_operation(const CommitMetadata *metadata, const char *operation)
{
	return strcmp(metadata->operation, operation) == 0;
}
