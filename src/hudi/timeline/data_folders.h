/* The folders that hold a table's data files: listing, making and clearing them. */
#pragma once

#include "hudi/timeline/file_names.h"
#include "hudi/timeline/plans.h"

#define PARTITION_MARKER ".hoodie_partition_metadata"

typedef struct ListedFile
{
	const char *partition;
	const char *file_id;
	const char *path; /* relative to the table */
	InstantTime time;
} ListedFile;

typedef struct ListedFiles
{
	ListedFile *files;
	size_t count;
	ListedFile *others; /* what may be logs, under merge-on-read; with only partition and path */
	size_t other_count;
} ListedFiles;

/* Adds a file of the partition, if it is one of those two kinds. Keeps the partition. */
void listed_files_add(MemPool *pool, const TableConfig *config, ListedFiles *listed,
					  const char *partition, const char *name);

/* Every base file there is, committed or not. */
ListedFiles data_folders_list(MemPool *pool, const TableConfig *config);

/*
 * Durably removes an instant's base files, logs and change logs. The partitions that exist only for
 * them go too, unless another write is under way, which may have found them there and count on
 * their markers. A log that a planned compaction may name is emptied instead.
 */
void data_folders_discard(MemPool *pool, const TableConfig *config, InstantTime time,
						  bool has_other_writer, const PlannedCompactions *planned);

/* Every partition there is. */
const char **data_folders_partitions(MemPool *pool, const TableConfig *config, size_t *count);

/* With the checksum that Hadoop may keep beside it. Not durable. */
void data_folder_remove_file(MemPool *pool, const char *folder, const char *name);

/* Makes the folder and its marker, unless they are there. Safe on any thread. */
void partition_ensure(const TableConfig *config, const char *partition, InstantTime time);

/* If it holds nothing but its marker. No write may be under way. */
void partition_remove_if_empty(MemPool *pool, const TableConfig *config, const char *partition);

/* Makes all removals durable, including those of an attempt that was interrupted. */
void data_folders_sync(MemPool *pool, const TableConfig *config);
