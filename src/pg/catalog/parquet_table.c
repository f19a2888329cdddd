/* Tables with format 'parquet'. */
#include "postgres.h"

#include "fmgr.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "engine/version/hive_path.h"
#include "engine/version/plain_files.h"
#include "pg/catalog/binding.h"
#include "pg/catalog/column_name.h"
#include "pg/catalog/parquet_table.h"

/* Only a loop of symbolic links goes deeper. */
#define DEEPEST_FOLDER 32

typedef struct FileSearch
{
	MemPool *pool;
	const Location *location;
	Oid role;
	const char *table_name;
	NameList paths;
	NameList targets; /* the same with their symbolic links resolved */
} FileSearch;

static void
add_file(FileSearch *search, const char *path, const char *target)
{
	*POOL_PUSH(search->pool, search->paths.names, search->paths.count) = path;
	*POOL_PUSH(search->pool, search->targets.names, search->targets.count) = target;
}

/* Spark's rule, which spares the folders of a partition column whose name starts with "_". */
static bool
is_hidden(const FolderEntry *entry)
{
	return entry->name[0] == '.' ||
		   (entry->name[0] == '_' && !(entry->is_folder && strchr(entry->name, '=') != NULL));
}

/* Such a folder also holds files that have been replaced, or were never committed. */
static void
refuse_managed_folder(const char *folder, const char *entry)
{
	bool is_hudi = strcmp(entry, HOODIE_FOLDER) == 0;

	if (is_hudi || strcmp(entry, "_delta_log") == 0)
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("folder \"%s\" holds a %s table, not plain Parquet files", folder,
					   is_hudi ? "Hudi" : "Delta Lake"),
				is_hudi ? errhint("Declare it without the option format.") : 0);
}

static void
find_files(FileSearch *search, const char *folder, const char *real_folder, int depth)
{
	if (depth > DEEPEST_FOLDER)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("location \"%s\" has folders more than %d deep", search->location->written,
					   DEEPEST_FOLDER),
				errhint("Look for a loop of symbolic links."));

	FolderListing listing = storage_list(search->pool, real_folder);

	for (size_t i = 0; i < listing.count; i++)
	{
		const FolderEntry *entry = &listing.entries[i];

		CHECK_FOR_INTERRUPTS();
		refuse_managed_folder(folder, entry->name);
		if (is_hidden(entry))
			continue;

		const char *path = pool_printf(search->pool, "%s/%s", folder, entry->name);
		const char *real = pool_printf(search->pool, "%s/%s", real_folder, entry->name);

		if (entry->is_link)
		{
			Location target = location_resolve(search->location->server, real);

			location_require_access(&target, search->role, false, search->table_name);
			real = target.path;
		}
		if (entry->is_folder)
			find_files(search, path, real, depth + 1);
		else
			add_file(search, path, real);
	}
}

static PlainFiles
open_files(MemPool *pool, const Location *location, Oid role, const char *table_name)
{
	location_require_access(location, role, false, table_name);

	FileSearch search = {pool_create(pool), location, role, table_name, {0}, {0}};

	if (!storage_exists(location->path))
		ereport(
			ERROR, errcode(ERRCODE_UNDEFINED_FILE),
			errmsg("location \"%s\" of table \"%s\" does not exist", location->written, table_name),
			errhint("Give an absolute path on the server's machine. A relative one starts at "
					"the server's root."));
	if (storage_is_folder(location->path))
		find_files(&search, location->path, location->path, 0);
	else
		add_file(&search, location->path, location->path);

	PlainFiles files = plain_files_open(pool, location->path, search.paths, search.targets);

	pool_destroy(search.pool);
	return files;
}

static void
refuse_conflict(const PlainFiles *files, int column)
{
	if (files->columns[column].conflict != NULL)
		ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
				errmsg("column \"%s\" has no single type in the files at \"%s\"",
					   column_name_for(files->schema->fields[column].name),
					   files->version->config->location),
				errdetail("%s", files->columns[column].conflict),
				errhint("List the table's columns, and leave this one out."));
}

TableVersion *
parquet_table_survey(MemPool *pool, const Location *location, Oid role, const char *table_name)
{
	PlainFiles files = open_files(pool, location, role, table_name);

	for (int column = META_COLUMN_COUNT; column < files.schema->count; column++)
		refuse_conflict(&files, column);
	return files.version;
}

/* Where no file gives a column a type, the declaration does. */
static void
take_declared_type(PlainFiles *files, const char *table_name, Form_pg_attribute attribute)
{
	char *name = NameStr(attribute->attname);
	int column = column_name_find(files->schema, name);
	Codec codec;

	/* Once there are files, a name that matches nothing is a mistake, which binding reports. */
	if (column < 0 && files->version->group_count == 0)
		column = plain_files_add_column(files, pg_server_to_any(name, (int) strlen(name), PG_UTF8));
	if (column < 0)
		return;
	refuse_conflict(files, column);
	if (files->columns[column].file_count > 0)
		return;
	codec_of_attribute(&codec, table_name, attribute);
	files->schema->fields[column].type = value_type_copy(files->version->pool, codec.stored);
}

static void
folder_error_context(void *slice)
{
	errcontext("folder \"%s\"", ((const FileSlice *) slice)->partition);
}

static Cell
parse_folder_value(MemPool *pool, const Codec *codec, const char *text)
{
	Oid input;
	Oid parameter;

	/* Spark writes an empty string as a null, but other writers as it is. */
	if (text == NULL || (text[0] == '\0' && codec->stored.kind != KIND_STRING))
		return (Cell){.is_null = true};
	getTypeInputInfo(codec->type, &input, &parameter);

	ByteBuf value = buf_new(pool);

	codec->encode(codec,
				  OidInputFunctionCall(input, pg_any_to_server(text, (int) strlen(text), PG_UTF8),
									   parameter, codec->typmod),
				  &value);
	return (Cell){.bytes = buf_slice(&value)};
}

/* NULL if the folders give no column a value. */
static const Cell *
folder_values(const PlainFiles *files, const TableBinding *binding, const FileSlice *slice)
{
	const TableVersion *version = files->version;
	Cell *cells = NULL;
	PathValue value;

	for (const char *rest = slice->partition; hive_path_next(version->pool, &rest, &value);)
	{
		int column = schema_find(files->schema, value.column);
		AttrNumber attribute = binding->attribute_of_column[column];

		if (attribute == InvalidAttrNumber ||
			files->columns[column].file_count == version->group_count)
			continue;
		if (cells == NULL)
		{
			cells = POOL_ARRAY(version->pool, Cell, files->schema->count);
			for (int i = 0; i < files->schema->count; i++)
				cells[i].is_null = true;
		}
		cells[column] = parse_folder_value(version->pool, &binding->attributes[attribute - 1].codec,
										   value.text);
	}
	return cells;
}

static void
set_folder_values(const PlainFiles *files, const TableBinding *binding)
{
	ErrorContextCallback frame = {error_context_stack, folder_error_context, NULL};
	FileSlice *slices = files->version->groups;

	for (uint32 i = 0; i < files->version->group_count; i++)
	{
		frame.arg = &slices[i];
		error_context_stack = &frame;
		slices[i].path_values = i > 0 && strcmp(slices[i].partition, slices[i - 1].partition) == 0
									? slices[i - 1].path_values
									: folder_values(files, binding, &slices[i]);
		error_context_stack = frame.previous;
	}
}

TableVersion *
parquet_table_open(MemPool *pool, const Location *location, Oid role, Relation relation)
{
	const char *name = RelationGetRelationName(relation);
	TupleDesc description = RelationGetDescr(relation);
	PlainFiles files = open_files(pool, location, role, name);

	for (int i = 0; i < description->natts; i++)
	{
		if (!TupleDescAttr(description, i)->attisdropped)
			take_declared_type(&files, name, TupleDescAttr(description, i));
	}
	set_folder_values(&files, bind_table(relation, files.version->keys));
	return files.version;
}
