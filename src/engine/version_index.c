/* Finding the state of the record index that fits a version. */
#include "engine/version_index.h"

#include <stdlib.h>

#include "base/hash.h"
#include "engine/settings.h"

const char *
index_key_format(MemPool *pool, const KeyLayout *keys)
{
	ByteBuf format = buf_new(pool);

	for (int i = 0; i < keys->unique.count; i++)
	{
		const Field *field = &keys->schema->fields[keys->unique.columns[i]];

		buf_append_text(
			&format, pool_printf(pool, "%s %s;", field->name, value_type_name(pool, field->type)));
	}
	return buf_text(&format);
}

RecordIndex *
version_blank_index(MemPool *pool, const TableVersion *version, uint64_t lineage)
{
	const char *location = version->config->location;
	IndexedGroup *groups = POOL_ARRAY(pool, IndexedGroup, version->group_count);
	IndexState *info = POOL_NEW(pool, IndexState);

	for (uint32_t i = 0; i < version->group_count; i++)
	{
		const FileSlice *slice = &version->groups[i];

		if (slice->rows >= MAX_ORDINALS)
			fail(SQLSTATE_LIMIT_EXCEEDED, "file \"%s\" has more than %u rows", slice->path,
				 MAX_ORDINALS - 1);
		groups[i] = (IndexedGroup){slice->partition, slice->file_id, (uint32_t) slice->rows, 0};
	}
	*info = (IndexState){.lineage = lineage,
						 .key_format = index_key_format(pool, version->keys),
						 .groups = groups,
						 .group_count = version->group_count};
	return record_index_blank(pool, location, info);
}

static int
compare_groups(const void *left, const void *right)
{
	const FileSlice *a = left;
	const FileSlice *b = right;
	int order = strcmp(a->file_id, b->file_id);

	return order != 0 ? order : strcmp(a->partition, b->partition);
}

/* Takes the index, and its numbering of the groups, if it describes exactly the version's files. */
static bool
adopt_index(MemPool *scratch, TableVersion *version, RecordIndex *index)
{
	const IndexState *info = record_index_info(index);
	size_t count = version->group_count;

	if (info->group_count != count ||
		strcmp(info->key_format, index_key_format(scratch, version->keys)) != 0)
		return false;

	FileSlice *sorted = POOL_ARRAY(scratch, FileSlice, count);
	FileSlice *numbered = POOL_ARRAY(version->pool, FileSlice, count);

	copy_bytes(sorted, version->groups, count * sizeof(FileSlice));
	qsort(sorted, count, sizeof(FileSlice), compare_groups);
	for (size_t i = 0; i < count; i++)
	{
		const IndexedGroup *group = &info->groups[i];
		FileSlice wanted = {.partition = group->partition, .file_id = group->file_id};
		const FileSlice *slice = bsearch(&wanted, sorted, count, sizeof(FileSlice), compare_groups);

		if (slice == NULL || slice->rows != group->ordinals - group->deleted)
			return false;
		numbered[i] = *slice;
	}
	version->groups = numbered;
	version->index = index;
	return true;
}

typedef struct IndexSearch
{
	TableVersion *version;
	InstantTime time;
	RecordIndex *found;
} IndexSearch;

static void
open_stored_index(void *arg)
{
	IndexSearch *search = arg;

	search->found = record_index_open(search->version->pool, search->version->config->location,
									  search->time, engine_settings.work_memory / 5 * 8);
}

/* The index is derived data, so a state that is damaged counts as one that is missing. */
static bool
try_stored_index(MemPool *scratch, TableVersion *version, InstantTime time)
{
	IndexSearch search = {version, time, NULL};
	Failure failure;

	if (time.text[0] == '\0')
		return false;
	if (!attempt(open_stored_index, &search, &failure) &&
		strcmp(failure.sqlstate, SQLSTATE_INDEX_CORRUPTED) != 0)
		fail_again(&failure);
	return search.found != NULL && adopt_index(scratch, version, search.found);
}

void
version_attach_index(MemPool *scratch, TableVersion *version, const History *history)
{
	/* A commit that only updates rows names an earlier state, unless a rebuild has made its own. */
	if (try_stored_index(scratch, version, version->time) ||
		try_stored_index(scratch, version, history_last_extra_instant(history, EXTRA_INDEX)))
	{
		version->index_has_keys = true;
		return;
	}
	version->index = version_blank_index(version->pool, version,
										 hash_slice(slice_of_text(version->time.text), 0));
	version->index_has_keys = version->rows == 0;
}

bool
versions_share_row_ids(const TableVersion *a, const TableVersion *b)
{
	return a == b || record_index_info(a->index)->lineage == record_index_info(b->index)->lineage;
}
