/*
 * The record index: from a key to a RowId, and between RowIds and row numbers in base files.
 *
 * Each state of the index is immutable and named after the instant that made it. Keys are opaque
 * bytes here. Damage is reported as SQLSTATE_INDEX_CORRUPTED, with a hint to call hudi_reindex.
 * An index or an update belongs to the pool that it is made in. README.md has the invariants.
 */
#pragma once

#include "base/vector.h"
#include "hudi/timeline/timeline.h"
#include "index/key_map.h"
#include "index/key_sorter.h"
#include "index/row_id.h"

typedef struct RecordIndex RecordIndex;

/* Groups are numbered from 0, in the order that they were added. */
typedef struct IndexedGroup
{
	const char *partition;
	const char *file_id;
	uint32_t ordinals;     /* dealt out so far */
	uint32_t deleted;      /* of those; the base file holds the rest, in order */
	InstantTime file_time; /* of the base file that the state describes */
} IndexedGroup;

/* What keeps the number of a group that is gone: all ordinals are dealt out and deleted. */
#define RETIRED_GROUP ((IndexedGroup){"", "", MAX_ORDINALS, MAX_ORDINALS, {""}})

static inline bool
group_is_retired(const IndexedGroup *group)
{
	return group->deleted == MAX_ORDINALS;
}

typedef struct IndexState
{
	InstantTime time;       /* the state's name; empty if it is not stored */
	uint64_t lineage;       /* states with the same lineage agree on RowIds */
	const char *key_format; /* the caller's description of its keys */
	const IndexedGroup *groups;
	uint32_t group_count;
	bool has_duplicates; /* false if no two live rows share a key */
} IndexState;

/*
 * NULL if the state or any of its files is missing, or it has a format version that we do not
 * read. The cost does not grow with the number of rows. Blocks are cached up to `cache_limit`.
 */
RecordIndex *record_index_open(MemPool *pool, const char *location, InstantTime time,
							   size_t cache_limit);

/* A state without keys or deletions, in memory only, whose ordinals are the row numbers. */
RecordIndex *record_index_blank(MemPool *pool, const char *location, const IndexState *info);

const IndexState *record_index_info(const RecordIndex *index);

/* Leaves the lineage for one that this number decides, as will the states made from this one. */
void record_index_branch(RecordIndex *index, uint64_t number);

/* The names of the stored states, oldest first. */
InstantTime *record_index_list(MemPool *pool, const char *location, size_t *count);

/* Finds a live row with this key. */
bool record_index_probe(RecordIndex *index, Slice key, RowId *id);

/* Makes a probe for the key quicker, a little later. */
void record_index_prefetch(const RecordIndex *index, Slice key);

/* Probes for many keys, much more quickly. A key that is null or absent gets NO_ROW. */
void record_index_probe_all(RecordIndex *index, const Vector *keys, RowId *ids);

/* Whether that would now be quicker by the hundred thousand keys than by the hundred. */
bool record_index_prefers_large_batches(const RecordIndex *index);

/* Appends the RowIds of all live rows with this key. */
void record_index_probe_copies(RecordIndex *index, Slice key, ByteBuf *ids);

void record_index_drop_cache(RecordIndex *index);

/*
 * The three calls below load a group's deletions when first needed. Once record_index_load_group()
 * has done so, threads may make them at the same time.
 */
void record_index_load_group(RecordIndex *index, uint32_t group);

/* False if the row is deleted, or unknown to this state. */
bool record_index_row_number(RecordIndex *index, RowId id, uint32_t *row);

/* How many rows of the group's base file have a lower ordinal than this one, which may be any. */
uint32_t record_index_rows_before(RecordIndex *index, uint32_t group, uint32_t ordinal);

/* The RowIds of `count` consecutive rows of the group's base file. */
void record_index_row_ids(RecordIndex *index, uint32_t group, uint32_t first_row, uint32_t count,
						  RowId *ids);

/* Reads every block, and fails at the first damage. Returns the number of live keys. */
uint64_t record_index_verify(RecordIndex *index);

/* The next state, in the making. Its base must stay open, and does not change. */
typedef struct IndexUpdate IndexUpdate;

IndexUpdate *index_update_begin(MemPool *pool, RecordIndex *base, InstantTime time);

/* Returns the new group's number. */
uint32_t index_update_add_group(IndexUpdate *update, const char *partition, const char *file_id);

void index_update_set_file_time(IndexUpdate *update, uint32_t group, InstantTime time);

/* Deletes all rows of the group, at a cost that does not depend on them. */
void index_update_retire_group(IndexUpdate *update, uint32_t group);

/* Unless the format is the base's, the base's keys are left behind. */
void index_update_set_key_format(IndexUpdate *update, const char *key_format);

/*
 * Leaves the base's keys for those of `donor`, in which RowIds mean the same; for none if it is
 * NULL.
 */
void index_update_take_keys(IndexUpdate *update, const RecordIndex *donor, const char *key_format);

/* Deals out `count` ordinals, and returns the RowId with the first. */
RowId index_update_append_rows(IndexUpdate *update, uint32_t group, uint32_t count);

void index_update_delete_row(IndexUpdate *update, RowId id);

/* Turns a value of the KeyMap into the row's RowId, or returns false to leave the key out. */
typedef bool (*RowIdResolver)(void *arg, uint64_t value, RowId *id);

/*
 * Writes the state durably, in place of any with the same name. `keys` may be NULL; no live row
 * of the base has any of them. The map is of no use afterwards. Without a resolver, its values are
 * the RowIds. Once many groups are retired, the rest are numbered afresh in a new lineage.
 */
void index_update_finish(IndexUpdate *update, KeyMap *keys, RowIdResolver resolve, void *arg);

/* The same for keys that may repeat each other or the base's. */
void index_update_finish_sorted(IndexUpdate *update, KeySorter *keys);

/* The same, always in a new lineage. */
void index_update_finish_anew(IndexUpdate *update, KeySorter *keys);

/*
 * The same in the base's lineage, and without a manifest, so that only the caller has the result.
 */
RecordIndex *index_update_finish_draft(MemPool *pool, IndexUpdate *update, KeySorter *keys,
									   size_t cache_limit);

/* Makes such a draft the stored state of its name. */
void record_index_store_draft(MemPool *pool, const RecordIndex *draft);

/* Removes what index_update_finish() wrote, or began to, for an instant that never completed. */
void record_index_discard(const char *location, InstantTime time);
