/* Giving a version the state of the index that fits it, and a way to find keys. */
#include "engine/keys/version_index.h"

#include "base/hash.h"
#include "engine/keys/index_fit.h"
#include "engine/keys/key_search.h"
#include "engine/scan/key_notes.h"
#include "engine/scan/logged_keys.h"

RecordIndex *
version_blank_index(MemPool *pool, const TableVersion *version, uint64_t lineage)
{
	IndexedGroup *groups = POOL_ARRAY(pool, IndexedGroup, version->group_count);
	IndexState info = {.lineage = lineage, .groups = groups, .group_count = version->group_count};

	for (uint32_t i = 0; i < version->group_count; i++)
	{
		const FileSlice *slice = &version->groups[i];

		if (slice->rows >= MAX_ORDINALS)
			fail(SQLSTATE_LIMIT_EXCEEDED, "file \"%s\" has more than %u rows", slice->path,
				 MAX_ORDINALS - 1);
		groups[i] = (IndexedGroup){slice->partition, slice->file_id, (uint32_t) slice->rows, 0,
								   slice->time};
	}
	return record_index_blank(pool, version->config->location, &info);
}

/* The same for all who see the same files, and so number their rows alike. */
static uint64_t
blank_lineage(const TableVersion *version)
{
	uint64_t lineage = hash_slice(slice_of_text(version->time.text), 0);

	for (uint32_t i = 0; i < version->group_count; i++)
		if (version->groups[i].path != NULL)
			lineage = hash_slice(slice_of_text(version->groups[i].path), lineage);
	return lineage;
}

/* Takes the state, and its numbering of the groups, if it describes exactly the version's files. */
static bool
adopt_state(MemPool *scratch, TableVersion *version, const History *history, InstantTime name)
{
	MemPool *pool = pool_create(version->pool);
	IndexFit fit = index_fit_of(pool, scratch, version, history, name);

	if (!fit.is_whole)
	{
		pool_destroy(pool);
		return false;
	}

	uint32_t count = record_index_info(fit.index)->group_count;
	FileSlice *numbered = POOL_ARRAY(version->pool, FileSlice, count);

	for (uint32_t i = 0; i < count; i++)
		numbered[i] = fit.positions[i] != NO_GROUP ? version->groups[fit.positions[i]]
												   : (FileSlice){.partition = "", .file_id = ""};
	version->groups = numbered;
	version->group_count = count;
	version->index = fit.index;
	return true;
}

RowId
row_id_at(const TableVersion *version, uint32_t group, uint32_t position)
{
	const FileSlice *slice = &version->groups[group];
	RowId id;

	if (position < slice->rows)
	{
		record_index_row_ids(version->index, group, position, 1, &id);
		return id;
	}

	uint64_t ordinal =
		record_index_info(version->index)->groups[group].ordinals + position - slice->rows;

	if (ordinal >= MAX_ORDINALS)
		fail_with_hint(SQLSTATE_LIMIT_EXCEEDED, "Compact the table.",
					   "the logs of file group \"%s\" have too many rows", slice->file_id);
	return row_id_of(group, (uint32_t) ordinal);
}

bool
row_position(const TableVersion *version, RowId id, uint32_t *position)
{
	if (!row_is_log_only(version, id))
		return record_index_row_number(version->index, id, position);

	const FileSlice *slice = &version->groups[row_id_group(id)];

	*position = (uint32_t) slice->rows + row_id_ordinal(id) -
				record_index_info(version->index)->groups[row_id_group(id)].ordinals;
	return slice->log_count > 0;
}

void
version_attach_index(MemPool *scratch, TableVersion *version, const History *history)
{
	InstantTime named = last_named_state(history);

	/* A commit that moves no base row names an earlier state, unless a rebuild has made its own. */
	bool is_stored =
		!version->is_plain_parquet && (adopt_state(scratch, version, history, version->time) ||
									   (instant_compare(named, version->time) != 0 &&
										adopt_state(scratch, version, history, named)));

	if (!is_stored)
		version->index = version_blank_index(version->pool, version, blank_lineage(version));

	/*
	 * A snapshot may still hold RowIds that undone commits dealt out, and that will be dealt again.
	 */
	if (instant_compare(version->last_undo,
						is_stored ? record_index_info(version->index)->time : version->time) > 0)
		record_index_branch(version->index, hash_slice(slice_of_text(version->last_undo.text), 0));
	version->index_has_keys = version_index_serves(version, (IndexChoice){.type = INDEX_RECORD});
}

void
index_note_file_times(IndexUpdate *update, const TableVersion *version)
{
	for (uint32_t group = 0; group < version->group_count; group++)
		if (!slice_is_retired(&version->groups[group]))
			index_update_set_file_time(update, group, version->groups[group].time);
}

bool
versions_share_row_ids(const TableVersion *a, const TableVersion *b)
{
	return a == b || record_index_info(a->index)->lineage == record_index_info(b->index)->lineage;
}

const char *
index_state_format(MemPool *pool, const KeyLayout *keys, IndexChoice choice)
{
	if (choice.type == INDEX_RECORD)
		return index_key_format(pool, keys);
	if (choice.type != INDEX_BUCKET || keys->unique.count == 0)
		return "";

	const char *format = pool_printf(pool, "%u buckets by", choice.buckets);

	for (int i = 0; i < choice.bucket_fields.count; i++)
		format = pool_printf(pool, "%s %s", format, choice.bucket_fields.names[i]);
	return format;
}

bool
version_index_serves(const TableVersion *version, IndexChoice choice)
{
	if (version->is_plain_parquet)
		return false;

	MemPool *scratch = pool_create(version->pool);
	const char *format = index_state_format(scratch, version->keys, choice);
	bool serves = version->rows == 0 || format[0] == '\0' ||
				  strcmp(format, record_index_info(version->index)->key_format) == 0;

	pool_destroy(scratch);
	return serves;
}

static void
replace_search(TableVersion *version, KeySearch *search)
{
	if (version->key_search != NULL)
		key_search_destroy(version->key_search);
	version->key_search = search;
}

IndexChoice
version_index_choice(const TableVersion *version)
{
	IndexChoice choice = version->config->index;

	choice.type = version->key_search != NULL ? key_search_type(version->key_search) : INDEX_RECORD;
	choice.asks_metadata_table =
		version->key_search != NULL && key_search_asks_metadata_table(version->key_search);
	return choice;
}

void
version_choose_index(TableVersion *version, IndexChoice choice)
{
	IndexChoice now = version_index_choice(version);

	if ((choice.type == now.type && choice.asks_metadata_table == now.asks_metadata_table) ||
		version->keys->unique.count == 0)
		return;
	if (choice.type == INDEX_RECORD ? version->index_has_keys
									: version_index_serves(version, choice))
		replace_search(version,
					   choice.type == INDEX_RECORD ? NULL : key_search_create(version, choice));
}

void
version_index_follow_schema(TableVersion *version)
{
	IndexChoice choice = version_index_choice(version);

	/* These are the original's. */
	version->key_search = NULL;
	version->logged_keys = NULL;
	version->key_notes = NULL;
	version->index_has_keys = version_index_serves(version, (IndexChoice){.type = INDEX_RECORD});
	if (!version_index_serves(version, choice))
		choice.type = INDEX_BLOOM;
	version_choose_index(version, choice);
}

void
version_drop_index_cache(TableVersion *version)
{
	record_index_drop_cache(version->index);
	logged_keys_forget(version);
	key_notes_forget(version);
	if (version->key_search != NULL)
		key_search_forget(version->key_search);
}
