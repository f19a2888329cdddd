/* Which base files make up a table after a given run of commits, and how they are named. */
#pragma once

#include "hudi/commit_metadata.h"

typedef struct Commit
{
	InstantTime time;
	const char *action;
	const CommitMetadata *metadata;
} Commit;

typedef struct LogFile
{
	const char *path; /* absolute */
	InstantTime time; /* in its name */

	/* What the commits on the timeline record of it; 0 where none does. */
	uint64_t bytes;
	uint64_t inserts;
	uint64_t deletes;

} LogFile;

typedef struct FileSlice
{
	const char *partition;
	const char *file_id;
	const char *path; /* of the base file, absolute; NULL if there is none */
	InstantTime time;
	uint64_t rows; /* of the base file, as are the bytes */
	uint64_t bytes;
	const LogFile *logs; /* in the order of merging */
	size_t log_count;
	const Cell *path_values; /* by the schema, for columns that the file lacks; NULL for nulls */
	bool awaits_clustering;  /* another engine has planned to replace it, so it must not change */
} FileSlice;

/* The writes whose log blocks count. */
typedef struct CommittedWrites
{
	const InstantTime *times; /* rising */
	size_t count;
	InstantTime archived_before; /* earlier ones count too, unless they are among the pending */
	const InstantTime *pending;
	size_t pending_count;
} CommittedWrites;

bool write_is_committed(const CommittedWrites *writes, InstantTime time);

typedef struct FileSlices
{
	FileSlice *slices; /* by partition, then oldest file group first */
	size_t count;
	CommittedWrites committed;
} FileSlices;

/*
 * The newest base file of each live file group after `commits`, which are the oldest completed
 * commits of `timeline`, in order. Files come from the commits' write statistics, so that a lost
 * file is an error and not a step back in time. Folders are listed, for the files of archived
 * commits, only if the table may have some: if it has an archive, or another engine made it. The
 * result keeps no pointer into its inputs.
 */
FileSlices file_slices_after(MemPool *pool, const TableConfig *config, const Timeline *timeline,
							 const Commit *commits, size_t commit_count);

const char *file_id_generate(MemPool *pool);

/* `task` is the number in the write token, which the file's sequence numbers repeat. */
const char *base_file_name(MemPool *pool, const char *file_id, uint32_t task, InstantTime time);

/* The absolute path of a partition's folder. */
const char *partition_folder(MemPool *pool, const TableConfig *config, const char *partition);

/* Makes the folder and its .hoodie_partition_metadata, unless they are there. Safe on any thread.
 */
void partition_ensure(const TableConfig *config, const char *partition, InstantTime time);
