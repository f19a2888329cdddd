/* Hudi refuses a null key, but not a null part of one, and has a partition for nulls. */
#include "engine/keys/null_keys.h"

#include "engine/version/base_file.h"

typedef struct NullSearch
{
	MemPool *scratch;
	const TableVersion *version;
	int column;
	bool found;
} NullSearch;

static bool
folders_tell_values(const NullSearch *search, int position)
{
	const TableVersion *version = search->version;
	Slice value;

	for (uint32_t i = 0; i < version->group_count; i++)
		if (!slice_is_retired(&version->groups[i]) &&
			!partition_path_value(search->scratch, version->keys, version->groups[i].partition,
								  position, &value))
			return false;
	return true;
}

static void
search_footers(void *arg)
{
	NullSearch *search = arg;
	const TableVersion *version = search->version;

	for (uint32_t i = 0; i < version->group_count && !search->found; i++)
	{
		if (version->groups[i].rows == 0)
			continue;
		check_cancel();
		pool_reset(search->scratch);

		const BaseFile *file =
			base_file_open(search->scratch, version->schema, &version->groups[i]);
		int column = base_file_column(file, search->column);

		for (int row_group = 0; row_group < file->row_group_count; row_group++)
			search->found |=
				column < 0 || parquet_chunk_bounds(file->parquet, row_group, column).may_have_nulls;
	}
}

static bool
search_table(NullSearch *search)
{
	const ColumnList *partition = &search->version->keys->partition;
	Failure failure;

	for (int i = 0; i < partition->count; i++)
		if (partition->columns[i] == search->column && folders_tell_values(search, i))
			return false;
	if (attempt(search_footers, search, &failure))
		return search->found;

	/* A table with a damaged file must still be declared, to be checked. */
	if (strcmp(failure.sqlstate, SQLSTATE_CANCELED) == 0)
		fail_again(&failure);
	return true;
}

bool
key_column_may_be_null(MemPool *pool, const TableVersion *version, const char *name)
{
	const ColumnList *key = &version->keys->key;
	int column = schema_find(version->schema, name);
	bool is_whole_key = key->count == 1 && key->columns[0] == column;

	if (version->config->created_by_us || !version->schema->fields[column].nullable ||
		(is_whole_key && version->config->populate_meta_fields))
		return false;

	NullSearch search = {pool_create(pool), version, column, false};
	bool may_be_null = search_table(&search);

	pool_destroy(search.scratch);
	return may_be_null;
}
