/* Plain Parquet files as a version of a table. */
#include "engine/version/plain_files.h"

#include "base/type_union.h"
#include "engine/keys/version_index.h"
#include "engine/version/hive_path.h"

/* Not UTF-8, and so neither a column of a file nor one that can be declared. */
#define PLACEHOLDER_NAME "\xff"

int
plain_files_add_column(PlainFiles *files, const char *name)
{
	MemPool *pool = files->version->pool;
	TableSchema *schema = files->schema;
	int count = schema->count;

	(void) POOL_PUSH(pool, files->columns, count);
	*POOL_PUSH(pool, schema->fields, schema->count) =
		(Field){pool_strdup(pool, name), {.kind = KIND_STRING}, true};
	return schema->count - 1;
}

/* Most files have their columns in one order, so the search starts where this one would be. */
static int
find_or_add_column(PlainFiles *files, const char *name, int position)
{
	int count = files->schema->count - META_COLUMN_COUNT;

	for (int i = 0; i < count; i++)
	{
		int column = META_COLUMN_COUNT + (position + i) % count;

		if (strcmp(files->schema->fields[column].name, name) == 0)
			return column;
	}
	return plain_files_add_column(files, name);
}

static void
give_up_column(PlainFiles *files, int column, const char *conflict)
{
	files->columns[column].conflict = conflict;
	files->schema->fields[column].type = (ValueType){.kind = KIND_OTHER};
}

static void
widen_column(MemPool *scratch, PlainFiles *files, int column, ValueType type, const char *path)
{
	MemPool *pool = files->version->pool;
	PlainColumn *known = &files->columns[column];
	ValueType *current = &files->schema->fields[column].type;
	ValueType both = type;

	if (known->conflict != NULL)
		return;
	if (known->source != NULL && !type_union(scratch, *current, type, &both))
		give_up_column(files, column,
					   pool_printf(pool, "File \"%s\" stores it as %s, and file \"%s\" as %s.",
								   known->source, value_type_name(scratch, *current), path,
								   value_type_name(scratch, type)));
	else if (known->source == NULL || !value_type_equal(both, *current))
	{
		*current = value_type_copy(pool, both);
		known->source = path;
	}
}

static void
add_file_columns(MemPool *scratch, PlainFiles *files, const ParquetReader *reader, const char *path)
{
	for (int i = 0; i < parquet_column_count(reader); i++)
	{
		const Field *field = parquet_field(reader, i);
		int column = find_or_add_column(files, field->name, i);

		if (parquet_find_column(reader, field->name) != i)
		{
			give_up_column(files, column,
						   pool_printf(files->version->pool,
									   "File \"%s\" has two columns of that name.", path));
			continue;
		}
		if (parquet_column_is_null_type(reader, i))
			continue;
		files->columns[column].file_count++;
		widen_column(scratch, files, column, field->type, path);
	}
}

/* The folders between the location and the file. */
static const char *
folders_of(MemPool *pool, const char *location, const char *path)
{
	const char *start = path + strlen(location);
	const char *end = strrchr(start, '/');

	start += *start == '/';
	return end == NULL || end < start ? "" : pool_strndup(pool, start, (size_t) (end - start));
}

static void
add_file(MemPool *scratch, PlainFiles *files, const char *listed, const char *path)
{
	TableVersion *version = files->version;
	InputFile *input = storage_open(scratch, path);

	/* Hadoop's writers leave these behind for tasks that had no rows. */
	if (input_size(input) == 0)
		return;

	const ParquetReader *reader = parquet_open_cached(scratch, input);
	FileSlice *slice = &version->groups[version->group_count++];

	slice->path = slice->file_id = pool_strdup(version->pool, path);
	slice->partition = folders_of(version->pool, version->config->location, listed);
	slice->rows = parquet_row_count(reader);
	slice->bytes = input_size(input);
	version->rows += slice->rows;
	add_file_columns(scratch, files, reader, slice->path);
}

static void
add_folder_columns(MemPool *scratch, PlainFiles *files, const FileSlice *slice)
{
	PathValue value;

	for (const char *rest = slice->partition; hive_path_next(scratch, &rest, &value);)
	{
		int column = find_or_add_column(files, value.column, 0);
		PlainColumn *known = &files->columns[column];
		ValueType *type = &files->schema->fields[column].type;

		if (value.text == NULL || known->file_count > 0 || known->conflict != NULL)
			continue;

		ValueType guess = hive_path_guess_type(scratch, value.text);

		if (known->source != NULL && guess.kind != type->kind)
			guess.kind = KIND_STRING;
		*type = guess;
		known->source = slice->path;
	}
}

static PlainFiles
begin_version(MemPool *holder, const char *location)
{
	TableVersion *version = version_create(holder);
	PlainFiles files = {version, POOL_NEW(version->pool, TableSchema), NULL};
	TableConfig *config = POOL_NEW(version->pool, TableConfig);

	config->location = config->name = pool_strdup(version->pool, location);
	config->key_generator = KEYGEN_NON_PARTITIONED;
	config->key_is_global = true;
	version->config = config;
	version->schema = files.schema;
	version->is_plain_parquet = true;
	for (int i = 0; i < META_COLUMN_COUNT; i++)
		plain_files_add_column(&files, PLACEHOLDER_NAME);
	return files;
}

PlainFiles
plain_files_open(MemPool *pool, const char *location, NameList paths, NameList targets)
{
	if ((uint32_t) paths.count > MAX_FILE_GROUPS)
		fail(SQLSTATE_LIMIT_EXCEEDED, "folder \"%s\" holds more than %u files", location,
			 MAX_FILE_GROUPS);

	PlainFiles files = begin_version(pool, location);
	TableVersion *version = files.version;
	MemPool *scratch = pool_create(pool);

	version->groups = POOL_ARRAY(version->pool, FileSlice, paths.count);
	for (int i = 0; i < paths.count; i++)
	{
		check_cancel();
		add_file(scratch, &files, paths.names[i], targets.names[i]);
		pool_reset(scratch);
	}
	for (uint32_t i = 0; i < version->group_count; i++)
	{
		add_folder_columns(scratch, &files, &version->groups[i]);
		pool_reset(scratch);
	}
	pool_destroy(scratch);
	version->keys = key_layout_create(version->pool, version->config, version->schema);
	version->index = version_blank_index(version->pool, version, 0);
	return files;
}
