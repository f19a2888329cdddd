/* Adding to a table's archived timeline, in the format of its version. */
#pragma once

#include "hudi/timeline/timeline.h"

#define NOT_MERGEABLE (-1)

typedef struct ArchivePart
{
	const char *name;
	int level; /* how often its instants have been merged */
	uint64_t bytes;

	/* From version 8, parts are named for their instants, and before that by rising numbers. */
	InstantTime first;
	InstantTime last;
	uint32_t first_number;
	uint32_t number;
} ArchivePart;

typedef struct ArchiveParts
{
	ArchivePart *parts; /* oldest first */
	size_t count;
} ArchiveParts;

/* A finished file outside the archive, of new instants or else of the parts that it replaces. */
typedef struct ArchiveDraft
{
	const char *path;
	InstantTime first;
	InstantTime last;
	ArchiveParts merged;
} ArchiveDraft;

typedef struct ArchiveFormat
{
	ArchiveParts (*list)(MemPool *pool, const TableConfig *config);

	/* The last instant of the newest part. Empty if there is none, or that is not cheap to tell. */
	InstantTime (*last_instant)(MemPool *pool, const TableConfig *config);

	/* The instants are completed ones, and rise. */
	void (*write)(MemPool *pool, const TableConfig *config, Timeline instants, const char *path);

	void (*merge)(MemPool *pool, const TableConfig *config, ArchiveParts parts, const char *path);

	/* Under Hudi's lock. Durably takes the draft in, and removes the files that nobody needs. */
	void (*publish)(MemPool *pool, const TableConfig *config, const ArchiveDraft *draft);
} ArchiveFormat;

extern const ArchiveFormat archive_of_logs;
extern const ArchiveFormat archive_of_parquet;

static inline const ArchiveFormat *
archive_format(const TableConfig *config)
{
	return timeline_has_completion_times(config) ? &archive_of_parquet : &archive_of_logs;
}

static inline const char *
archive_part_path(MemPool *pool, const TableConfig *config, const ArchivePart *part)
{
	return pool_printf(pool, "%s/%s", config->history_folder, part->name);
}
