/* What the writers of base files and of logs are given, and what they give back. */
#pragma once

#include <stdatomic.h>

#include "engine/changes/change_set.h"
#include "engine/version/base_file.h"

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

/* Whether the commit drops, adds or retypes a column of this name, or one that the file has. */
bool job_evolves_column(const WriteJob *job, const char *name);
bool holds_evolved_column(const WriteJob *job, const BaseFile *file);

/* Fails unless a file can be written from scratch. `deed` is worded to precede the table's name. */
void require_supported_types(const TableVersion *version, const char *deed);

/* Fails unless logs of a table with this schema can be folded into base files. */
void require_foldable_logs(const TableVersion *version);
