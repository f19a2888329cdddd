/* The names and paths of a table's data files. Those of logs are in slice_logs.h. */
#pragma once

#include "hudi/timeline/commit_metadata.h"

#define BASE_FILE_SUFFIX ".parquet"

/* Either may be empty, as the one partition of an unpartitioned table is. */
const char *table_path_join(MemPool *pool, const char *first, const char *second);

/* What follows the last slash. */
const char *file_name_of(const char *path);

/* The absolute path of a partition's folder. */
const char *partition_folder(MemPool *pool, const TableConfig *config, const char *partition);

const char *file_id_generate(MemPool *pool);

/* `task` is the number in the write token, which the file's sequence numbers repeat. */
const char *base_file_name(MemPool *pool, const char *file_id, uint32_t task, InstantTime time);

/* False unless it is <file id>_<write token>_<time><suffix>. The time is not checked. */
bool base_file_name_split(const char *name, const char *suffix, Slice *file_id, Slice *time);

/* Relative to the table, for the change log of a base file of this instant. */
const char *cdc_log_path(MemPool *pool, const WriteStat *base_file, InstantTime time);

typedef enum DataFileKind
{
	DATA_BASE,
	DATA_LOG,
	DATA_CHANGE_LOG
} DataFileKind;

typedef struct DataFile
{
	const char *name;
	DataFileKind kind;
	Slice file_id;
	InstantTime time; /* in its name */
} DataFile;

/* False for any other file. Keeps the name. */
bool data_file_parse(const char *name, DataFile *file);
