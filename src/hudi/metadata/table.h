/* Hudi's metadata table, as of one look at its timeline. See engine/metadata/README.md. */
#pragma once

#include "hudi/hfile/hfile_reader.h"
#include "hudi/timeline/committed_writes.h"

#define METADATA_FOLDER HOODIE_FOLDER "/metadata"
#define METADATA_DRAFTS OWN_FOLDER "/metadata_drafts"

typedef struct MetadataTable
{
	MemPool *pool;
	const TableConfig *data;
	TableConfig config; /* its own, as far as timelines and archives need one */
	Timeline timeline;
	Timeline data_timeline;
	CommittedWrites completed; /* on its own timeline */
	CommittedWrites valid;     /* those of them whose instant is not unfinished on the table's */
	HFileWork work;
	struct MetadataGroups *groups[PART_COUNT]; /* NULL until they are listed */
} MetadataTable;

const char *metadata_location(MemPool *pool, const TableConfig *data);

/* For one at that place, which is elsewhere only while it is being built. Reads nothing. */
TableConfig metadata_config(MemPool *pool, const TableConfig *data, const char *location);

/* As timeline_read(), for one whose times may have Hudi's suffixes. Empty if it is gone. */
Timeline metadata_timeline_read(MemPool *pool, const TableConfig *config);

/* Fails if it has no commit. */
MetadataTable *metadata_table_open(MemPool *pool, const TableConfig *data);
MetadataTable *metadata_table_open_at(MemPool *pool, const TableConfig *data, const char *location);

/* Whether a compaction of it has this time, which no instant of the table may then take. */
bool metadata_has_plan_at(MemPool *pool, const TableConfig *data, InstantTime time);

/* The last that has not completed, or NULL. */
const Instant *metadata_pending_compaction(const Timeline *timeline);

/* The last that has, or empty. */
InstantTime metadata_last_compaction(const Timeline *timeline);

/*
 * For a reader without Hudi's lock, once it has listed the groups that it needs. Fails if a
 * compaction has come between, after which the listing may lack files.
 */
void metadata_require_unchanged(const MetadataTable *table);

/*
 * Runs work that only saves time, in a pool of its own. False, with the pool gone, if the metadata
 * table could not be read: another engine may be changing or removing it.
 */
bool metadata_try(MemPool *pool, void (*work)(MemPool *pool, void *arg), void *arg);

/* Whether the instant is one of those that first fill a part, and no commit of the table. */
static inline bool
instant_is_initial(InstantTime time)
{
	return strncmp(time.text, "00000000000000", INSTANT_SECONDS_DIGITS) == 0;
}
