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

	NameList bloom_columns;
	NameList evolved_columns; /* a file that holds one of these is rewritten, changed or not */
} WriteOptions;

/* What all files of one commit share. */
typedef struct WriteJob
{
	const ChangeSet *changes;
	InstantTime time;
	WriteOptions options;
	atomic_uint next_task;
} WriteJob;

#define NEW_GROUP UINT32_MAX

typedef struct WrittenFile
{
	uint32_t group; /* in the base version, or NEW_GROUP */
	WriteStat stat;
	WriterStats pages;
	uint64_t bytes_changed;
	RowId first_appended; /* left for the caller to fill */
} WrittenFile;

/* Whether inserts should go to this group before a new one is made. */
bool group_has_room(const WriteJob *job, uint32_t group);

/*
 * Durably writes a group's file with its edits, and with as many of `inserts`, which may be NULL,
 * as fit. Returns NULL if the file can stay as it is. Safe on any thread.
 */
WrittenFile *write_group(MemPool *result_pool, WriteJob *job, uint32_t group, InsertFeed *inserts);

/* The same for a new group, which takes at least one row. */
WrittenFile *write_new_group(MemPool *result_pool, WriteJob *job, const char *partition,
							 uint32_t bucket, InsertFeed *inserts);
