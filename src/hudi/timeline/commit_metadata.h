/* What a completed commit records: Hudi's HoodieCommitMetadata, in Avro from version 8. */
#pragma once

#include "hudi/timeline/timeline.h"

#define EXTRA_SCHEMA "schema"

typedef struct CdcLog
{
	const char *path; /* as in WriteStat */
	uint64_t bytes;
} CdcLog;

typedef struct WriteStat
{
	const char *partition;
	const char *file_id;
	const char *path;     /* relative to the table, and checked not to leave it */
	InstantTime previous; /* of the base file that this one replaces; empty for a new group */
	uint64_t rows;        /* all that the file holds */
	uint64_t inserts;
	uint64_t updates;
	uint64_t deletes;
	uint64_t bytes;
	CdcLog *cdc_logs;
	size_t cdc_log_count;

	/* For a log: bare names of its slice's files, and its number. Written, but not read. */
	const char *base_file;
	const char **log_files;
	size_t log_file_count;
	uint64_t log_version;
} WriteStat;

typedef struct FileGroupName
{
	const char *partition;
	const char *file_id;
} FileGroupName;

/* For qsort(): by partition, and then by file id. */
int file_group_compare(const void *left, const void *right);

typedef struct ExtraEntry
{
	const char *key;
	const char *value;
} ExtraEntry;

typedef struct CommitMetadata
{
	const char *operation; /* INSERT, UPSERT, DELETE, INSERT_OVERWRITE_TABLE ... */
	WriteStat *stats;
	size_t stat_count;
	FileGroupName *replaced;
	size_t replaced_count;
	ExtraEntry *extra; /* "schema" among them */
	size_t extra_count;
} CommitMetadata;

/* Whether a path is relative, and cannot lead out of the table. */
bool path_is_inside_table(const char *path);

/* Takes JSON or Avro. `source` is the file to blame for damage. */
CommitMetadata *commit_metadata_parse(MemPool *pool, Slice content, const char *source);

/* NULL if there is no such file. */
CommitMetadata *commit_metadata_read(MemPool *pool, const char *path);

/* As JSON. */
Slice commit_metadata_format(MemPool *pool, const CommitMetadata *metadata, const char *action);

/* As the table's version wants it. */
Slice commit_metadata_encode(MemPool *pool, const TableConfig *config,
							 const CommitMetadata *metadata, const char *action);

/* NULL if absent. */
const char *commit_extra(const CommitMetadata *metadata, const char *key);

/* The schema that a commit gives the table, as Avro; NULL if it leaves that as it was. */
const char *commit_table_schema(const CommitMetadata *metadata);

/* Keeps the strings, without copying them. */
void commit_add_extra(MemPool *pool, CommitMetadata *metadata, const char *key, const char *value);

/* False where leaving the schema out of a commit loses nothing, and lets more engines read. */
bool commit_should_record_schema(const TableConfig *config, const TableSchema *schema);
