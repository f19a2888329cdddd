/* What our commits add to Hudi's extraMetadata. */
#pragma once

#include "hudi/timeline/file_slices.h"

#define EXTRA_OWNER "hudi_fdw.owner"       /* a CommitOwner; services have none */
#define EXTRA_SERVICE "hudi_fdw.service"   /* marks a compaction, clustering or erasure of ours */
#define EXTRA_PREVIOUS "hudi_fdw.previous" /* the last commit that it saw */
#define EXTRA_OUT_OF_ORDER "hudi_fdw.out_of_order" /* for completed_before() */
#define EXTRA_NON_BLOCKING "hudi_fdw.non_blocking"
#define EXTRA_INDEX "hudi_fdw.index"             /* the state that fits its version */
#define EXTRA_LAST_MOVE "hudi_fdw.last_move"     /* the last to change a key or a partition */
#define EXTRA_NEW_COLUMNS "hudi_fdw.new_columns" /* each between commas */

/* Counts, which are only shown. */
#define EXTRA_PAGES_COPIED "hudi_fdw.pages_copied"
#define EXTRA_PAGES_REWRITTEN "hudi_fdw.pages_rewritten"
#define EXTRA_BYTES_CHANGED "hudi_fdw.bytes_changed"
#define EXTRA_ROWS_DROPPED "hudi_fdw.rows_dropped" /* with whole file groups, by DELETE */

/* The transaction that made a commit. */
typedef struct CommitOwner
{
	uint64_t cluster;
	uint32_t database;
	uint64_t transaction;
} CommitOwner;

const char *owner_format(MemPool *pool, CommitOwner owner);

bool owner_parse(const char *text, CommitOwner *owner);

/* False if the commit names none, or none that can be understood. */
bool extra_owner(const CommitMetadata *metadata, CommitOwner *owner);

/* Empty if the entry is absent, or is no instant. */
InstantTime extra_instant(const CommitMetadata *metadata, const char *key);

/* The texts are made in the pool. An empty time is left out. */
void extra_add_instant(MemPool *pool, CommitMetadata *metadata, const char *key, InstantTime time);
void extra_add_count(MemPool *pool, CommitMetadata *metadata, const char *key, uint64_t count);

CommitTraits commit_traits_of(const CommitMetadata *metadata);

/* For a commit that is about to complete. The timeline has been read under Hudi's lock. */
void note_out_of_order(MemPool *pool, CommitMetadata *metadata, InstantTime time,
					   const Timeline *timeline);

/*
 * Whether another write had completed when the commit with this time and metadata took that note.
 */
bool completed_before(InstantTime other, InstantTime time, const CommitMetadata *metadata);
