/* Writing the next base file of one file group. */
#pragma once

#include <stdatomic.h>

#include "engine/commit/edit_feed.h"
#include "engine/commit/insert_feed.h"
#include "hudi/timeline/commit_metadata.h"

typedef struct WriteOptions
{
	Compression compression;
	uint32_t page_rows;
	uint64_t max_file_size;
	bool allows_partial_records; /* in logs */
	bool is_non_blocking;        /* other engines' logs may overlap ours */
	bool evicts_old_files;       /* from the system's cache, as their successors are written */

	bool afresh; /* copies no page, dictionary, statistic or filter */
	NameList bloom_columns;
	NameList evolved_columns; /* a file that holds one of these is rewritten, changed or not */
} WriteOptions;

/* What all files of one commit share. */
typedef struct WriteJob
{
	const ChangeSet *changes;
	InstantTime time;
	WriteOptions options;
	bool writes_every_group; /* even one that could stay as it is */
	bool defers_syncs;       /* of small files, which the caller then syncs together */
	atomic_uint next_task;
} WriteJob;

#define NEW_GROUP UINT32_MAX

/* Its rows are those left of the earlier file, then those that only logs had, then the inserts. */
typedef struct WrittenFile
{
	uint32_t group; /* in the base version, or NEW_GROUP */
	WriteStat stat; /* it counts the transaction's own changes, and not those from logs */
	WriterStats pages;
	bool awaits_sync;
	uint64_t bytes_changed;
	uint64_t rows_edited; /* of the earlier file, by logs too, as are those removed */
	uint64_t rows_removed;
	uint8_t *removed; /* a bit for each row of the earlier file; NULL if none is set */
	uint32_t log_only_rows;
	RowId first_appended; /* of the inserts; left for the caller to fill */
} WrittenFile;

/* Whether inserts should go to this group before a new one is made. */
bool group_has_room(const WriteJob *job, uint32_t group);

/* Whether the file has a column that the commit drops, adds or retypes. */
bool holds_evolved_column(const WriteJob *job, const BaseFile *file);

/* Fails unless logs of a table with this schema can be folded into base files. */
void require_foldable_logs(const TableVersion *version);

/*
 * Writes, durably unless the job defers that, a group's file with its logs folded in, with its
 * edits, and with as many of `inserts`, which may be NULL, as fit. Returns NULL if the group has no
 * logs and its file can stay as it is. Safe on any thread.
 */
WrittenFile *write_group(MemPool *result_pool, WriteJob *job, uint32_t group, InsertFeed *inserts);

/* The same for a new group, which takes at least one row. */
WrittenFile *write_new_group(MemPool *result_pool, WriteJob *job, const char *partition,
							 uint32_t bucket, InsertFeed *inserts);
