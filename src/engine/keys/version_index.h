/* A version's index: the state that numbers its rows, and the way in which its keys are found. */
#pragma once

#include "engine/keys/index_key.h"
#include "engine/version/version.h"

/* A group that is gone, and stays in a version's list so that the others keep their numbers. */
static inline bool
slice_is_retired(const FileSlice *slice)
{
	return slice->path == NULL && slice->log_count == 0;
}

/* For a stored row. Such a RowId means nothing in another version. */
static inline bool
row_is_log_only(const TableVersion *version, RowId id)
{
	const IndexState *info = record_index_info(version->index);

	return row_id_group(id) < info->group_count &&
		   row_id_ordinal(id) >= info->groups[row_id_group(id)].ordinals;
}

/*
 * Between RowIds and the positions of log_merge_last_position(). False if there is no such place.
 */
RowId row_id_at(const TableVersion *version, uint32_t group, uint32_t position);
bool row_position(const TableVersion *version, RowId id, uint32_t *position);

/* Sets the index of a version that has all else, and puts its groups in the index's order. */
void version_attach_index(MemPool *scratch, TableVersion *version, const History *history);

/* A blank index with the version's groups, whose ordinals are the row numbers. */
RecordIndex *version_blank_index(MemPool *pool, const TableVersion *version, uint64_t lineage);

/* False if its index is a blank one. */
static inline bool
version_has_stored_state(const TableVersion *version)
{
	return instant_is_set(record_index_info(version->index)->time);
}

/* Gives each live group its base file's time. The update has the version's group numbers. */
void index_note_file_times(IndexUpdate *update, const TableVersion *version);

/* Whether a RowId means the same row in both. */
bool versions_share_row_ids(const TableVersion *a, const TableVersion *b);

/* What a state for this kind of index has as its key format. Empty if it needs only RowIds. */
const char *index_state_format(MemPool *pool, const KeyLayout *keys, IndexChoice choice);

/* Whether the version's state is all that this kind of index needs. */
bool version_index_serves(const TableVersion *version, IndexChoice choice);

/* Finds keys this way from now on, if the version's state serves it. Answers do not change. */
void version_choose_index(TableVersion *version, IndexChoice choice);

IndexChoice version_index_choice(const TableVersion *version);

/* For a copy of a writer's version that has been given another schema. */
void version_index_follow_schema(TableVersion *version);

static inline bool
version_finds_keys(const TableVersion *version)
{
	return version->index_has_keys || version->key_search != NULL;
}

/* Frees what finding keys has gathered. */
void version_drop_index_cache(TableVersion *version);
