/* What a completed commit records: Hudi's HoodieCommitMetadata, as JSON. */
#pragma once

#include "hudi/timeline.h"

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
} WriteStat;

typedef struct FileGroupName
{
	const char *partition;
	const char *file_id;
} FileGroupName;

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

/* `source` is the file to blame for bad JSON. */
CommitMetadata *commit_metadata_parse(MemPool *pool, Slice json, const char *source);

Slice commit_metadata_format(MemPool *pool, const CommitMetadata *metadata, const char *action);

/* NULL if absent. */
const char *commit_extra(const CommitMetadata *metadata, const char *key);

/* Keeps the strings, without copying them. */
void commit_add_extra(MemPool *pool, CommitMetadata *metadata, const char *key, const char *value);

/* False where leaving the schema out of a commit loses nothing, and lets more engines read. */
bool commit_should_record_schema(const TableConfig *config, const TableSchema *schema);
