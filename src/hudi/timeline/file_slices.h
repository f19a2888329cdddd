/* Which files make up a table after a given run of commits. */
#pragma once

#include "hudi/timeline/committed_writes.h"
#include "hudi/timeline/file_names.h"

/* What is often asked of every commit on the timeline, kept where it is quick to reach. */
typedef struct CommitTraits
{
	InstantTime previous; /* the last commit that one of ours saw */
	bool names_previous;  /* even if there was none */
	bool is_own_service;
	bool has_schema;
	bool has_column_ids;
} CommitTraits;

typedef struct Commit
{
	InstantTime time;
	InstantTime completion; /* empty at version 6, and until it is published */
	const char *action;
	const CommitMetadata *metadata;
	CommitTraits traits;
} Commit;

/*
 * What a log of ours promises in its name, which outlasts archiving: each record is for a key that
 * exactly one row of the base file has, and wins its merge whatever the ordering values are.
 */
typedef enum LogPromise
{
	LOG_PROMISES_NOTHING,
	LOG_EDITS_BASE_ROWS,
	LOG_UPDATES_BASE_ROWS /* and deletes none */
} LogPromise;

typedef struct LogFile
{
	const char *path; /* absolute */
	InstantTime time; /* in its name */
	uint64_t version;
	InstantTime writer; /* the commit, if the log is one of ours; else empty */
	LogPromise promise;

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
	InstantTime archived_state; /* of the index, as the base file's commit named it, if archived */
	const Cell *path_values;    /* by the schema, for columns that the file lacks; NULL for nulls */
	bool awaits_clustering; /* another engine has planned to replace it, so it must not change */
} FileSlice;

typedef struct FileSlices
{
	FileSlice *slices; /* by partition, then oldest file group first */
	size_t count;
} FileSlices;

typedef struct SliceRequest
{
	const Commit *commits; /* those on the timeline that count, oldest first */
	size_t count;
	const CommittedWrites *committed;
	bool has_archive;          /* false only if no commit can have been archived */
	const FileSlices *earlier; /* an earlier answer, which saves opening files; or NULL */
} SliceRequest;

/*
 * The newest slice of each live file group, without path_values and awaits_clustering. Files come
 * from the commits' write statistics, so that a lost file is an error and not a step back in time.
 * Only those of archived commits are listed, by the metadata table or else in their folders. The
 * result keeps no pointer into its inputs.
 */
FileSlices file_slices_after(MemPool *pool, const TableConfig *config, const SliceRequest *request);

/* The same groups, to be followed from commit to commit. Keeps pointers into the commits. */
typedef struct FileGroups FileGroups;

FileGroups *file_groups_after(MemPool *pool, const TableConfig *config,
							  const SliceRequest *request);
void file_groups_apply(FileGroups *all, const Commit *commit);

/* Groups are numbered in the order in which they are met, by commits or by this call. */
size_t file_groups_number(FileGroups *all, FileGroupName name);
size_t file_groups_count(const FileGroups *all);

/* NULL unless the group is live. */
const FileSlice *file_groups_slice(MemPool *pool, FileGroups *all, size_t number);

/*
 * Whether a commit that has not been applied supersedes an archived commit's file that is gone. A
 * listing does not show that by itself.
 */
bool file_groups_lost_files_to(FileGroups *all, const CommittedWrites *committed,
							   const CommitMetadata *later);

/* The same for every commit on the timeline that is not among the writes. */
bool file_groups_lost_files(FileGroups *all, const CommittedWrites *committed);

/* For a reader whose files other engines have since removed or lost track of. */
_Noreturn void fail_version_gone(const TableConfig *config, const char *cause);

/* The weakest promise of the slice's logs, and the strongest if it has none. */
LogPromise slice_log_promise(const FileSlice *slice);

/* As far as commits on the timeline record them. */
uint64_t slice_log_bytes(const FileSlice *slice);

bool write_stat_is_log(const WriteStat *stat);
