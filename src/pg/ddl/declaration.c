/* A Hudi table as declared: its options and key, checked against what is stored. */
#include "postgres.h"

#include "foreign/foreign.h"
#include "miscadmin.h"
#include "utils/lsyscache.h"

#include "pg/bridge.h"
#include "pg/ddl/declaration.h"
#include "pg/ddl/files.h"
#include "pg/transaction/snapshot.h"
#include "pg/transaction/writer.h"

static bool
names_include(NameList list, const char *name)
{
	for (int i = 0; i < list.count; i++)
	{
		if (pg_strcasecmp(list.names[i], name) == 0)
			return true;
	}
	return false;
}

static NameList
names_union(NameList first, NameList second)
{
	NameList all = {palloc((first.count + second.count) * sizeof(char *)), 0};

	for (int i = 0; i < first.count + second.count; i++)
	{
		const char *name = i < first.count ? first.names[i] : second.names[i - first.count];

		if (!names_include(all, name))
			all.names[all.count++] = name;
	}
	return all;
}

/* Without repeats, which PostgreSQL reports when it adds the primary key. */
static NameList
names_of_strings(List *strings)
{
	NameList list = {palloc(list_length(strings) * sizeof(char *)), list_length(strings)};

	for (int i = 0; i < list.count; i++)
		list.names[i] = strVal(list_nth(strings, i));
	return names_union(list, (NameList){0});
}

static _Noreturn void
refuse_contradiction(const Declaration *declaration, const char *option, const char *stored)
{
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("option \"%s\" of Hudi table \"%s\" contradicts the stored table", option,
				   declaration->name),
			stored[0] == '\0' ? errdetail("The stored table has none.")
							  : errdetail("The stored table has \"%s\".", stored),
			errhint("Leave the option out to take the stored value."));
}

static void
require_same_names(const Declaration *declaration, const char *option, NameList given,
				   NameList stored)
{
	if (given.count > 0 && pg_strcasecmp(name_list_text(given), name_list_text(stored)) != 0)
		refuse_contradiction(declaration, option, name_list_text(stored));
}

static bool
choice_contradicts(Choice given, bool stored)
{
	return given == (stored ? CHOICE_NO : CHOICE_YES);
}

static bool
scope_matters(const TableConfig *config)
{
	return config->key_fields.count > 0 && config->partition_fields.count > 0;
}

static void
require_same_index(const Declaration *declaration)
{
	const TableOptions *given = &declaration->declared->table;
	const IndexChoice *stored = &declaration->stored->config->index;

	/* The other kinds only find rows, so writers of one table may differ in them. */
	if (!given->has_index_type || stored->type != INDEX_BUCKET)
		return;
	if (given->index.type != INDEX_BUCKET)
		refuse_contradiction(declaration, "index_type", "bucket");
	if (given->index.buckets > 0 && stored->buckets > 0 && given->index.buckets != stored->buckets)
		refuse_contradiction(declaration, "buckets", psprintf("%u", stored->buckets));
	if (stored->bucket_fields.count > 0)
		require_same_names(declaration, "bucket_columns", given->index.bucket_fields,
						   stored->bucket_fields);
}

static void
require_agreement(const Declaration *declaration)
{
	const DeclaredOptions *given = declaration->declared;
	const TableConfig *stored = declaration->stored->config;

	require_same_names(declaration, "record_key", given->record_key, stored->key_fields);
	require_same_names(declaration, "partition_by", given->partition_by, stored->partition_fields);
	if (stored->ordering_fields.count > 0)
		require_same_names(declaration, "ordering_fields", given->table.ordering_fields,
						   stored->ordering_fields);
	if (scope_matters(stored) && choice_contradicts(given->key_is_global, stored->key_is_global))
		refuse_contradiction(declaration, "key_scope",
							 stored->key_is_global ? "global" : "partition");
	if (choice_contradicts(given->merge_on_read, stored->merge_on_read))
		refuse_contradiction(declaration, "table_type", stored->merge_on_read ? "mor" : "cow");
	if (choice_contradicts(given->cdc, stored->has_cdc))
		refuse_contradiction(declaration, "cdc", stored->has_cdc ? "true" : "false");
	if (given->table_version != 0 && given->table_version != stored->version)
		refuse_contradiction(declaration, "table_version", psprintf("%d", stored->version));
	require_same_index(declaration);
}

/* Other engines put rows with null partition values in a default partition. */
static bool
partitions_may_be_null(const Declaration *declaration)
{
	const TableVersion *stored = declaration->stored;
	Slice value;

	if (stored == NULL || stored->config->created_by_us)
		return false;
	for (uint32 group = 0; group < stored->group_count; group++)
	{
		for (int i = 0; stored->groups[group].rows > 0 && i < stored->keys->partition.count; i++)
		{
			if (!partition_path_value(declaration->pool, stored->keys,
									  stored->groups[group].partition, i, &value))
				return true;
		}
	}
	return false;
}

static void
settle_key(Declaration *declaration)
{
	const TableConfig *config = &declaration->config;
	const TableOptions *options = &declaration->declared->table;

	declaration->unique = declaration->never_null = config->key_fields;
	if (scope_matters(config) && !config->key_is_global)
	{
		declaration->unique = names_union(config->key_fields, config->partition_fields);
		if (!partitions_may_be_null(declaration))
			declaration->never_null = declaration->unique;
	}
	if (config->key_fields.count == 0 && options->upsert_on_duplicate)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("Hudi table \"%s\" has no key to upsert by", declaration->name),
				errhint("Declare a primary key or record_key, or leave on_duplicate out."));
}

static void
check_buckets(const Declaration *declaration)
{
	const IndexChoice *given = &declaration->declared->table.index;
	const TableConfig *config = &declaration->config;

	if (given->type != INDEX_BUCKET)
		return;
	if (config->key_fields.count == 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("Hudi table \"%s\" has no key to hash into buckets", declaration->name),
				errhint("Declare a primary key or record_key."));
	if (given->buckets == 0 && config->index.buckets == 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("index_type 'bucket' of Hudi table \"%s\" needs option \"buckets\"",
					   declaration->name),
				errhint("Give the number of buckets in each partition, which other writers know as "
						"hoodie.bucket.index.num.buckets."));
	for (int i = 0; i < given->bucket_fields.count; i++)
	{
		if (!names_include(config->key_fields, given->bucket_fields.names[i]))
			ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("bucket column \"%s\" is not part of the key of Hudi table \"%s\"",
						   given->bucket_fields.names[i], declaration->name));
	}
}

static Declaration *
declaration_begin(const char *name, Oid server, List *options)
{
	Declaration *declaration = palloc0(sizeof(Declaration));

	declaration->pool = pool_of_context(CurrentMemoryContext);
	declaration->name = name;
	declaration->options = options;
	declaration->declared = options_parse(options);
	declaration->location = location_resolve(server, declaration->declared->location);
	location_require_access(&declaration->location, GetUserId(), false, name);
	if (declaration->declared->lock_folder != NULL)
	{
		Location lock = location_resolve(server, declaration->declared->lock_folder);

		location_require_access(&lock, GetUserId(), true, name);
	}
	return declaration;
}

static void
read_stored_table(Declaration *declaration)
{
	ErrorContextCallback frame;

	table_errors_begin(&frame, declaration->name);
	declaration->stored = snapshot_recent_version(declaration->pool, declaration->location.path);
	table_errors_end(&frame);
	declaration->config = *declaration->stored->config;
	require_agreement(declaration);
}

/* If there is no table, keeps others from making one until the transaction ends. */
static bool
find_stored_table(const Declaration *declaration)
{
	const char *path = declaration->location.path;

	if (files_are_doomed(path))
		ereport(ERROR, errcode(ERRCODE_OBJECT_IN_USE),
				errmsg("location \"%s\" belongs to a table that this transaction has dropped",
					   declaration->location.written),
				errhint("Its files will be removed when the transaction commits."));
	if (table_config_exists(path))
		return true;
	writer_lock(path);
	return table_config_exists(path);
}

static void
plan_stored_table(Declaration *declaration, List *primary_key)
{
	const DeclaredOptions *given = declaration->declared;

	if (given->merge_on_read == CHOICE_YES)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("creating a merge-on-read table is not supported"),
				errhint("Leave table_type out, or give the location of an existing table."));
	declaration->config = (TableConfig){
		.location = declaration->location.path,
		.key_fields =
			given->record_key.count > 0 ? given->record_key : names_of_strings(primary_key),
		.partition_fields = given->partition_by,
		.ordering_fields = given->table.ordering_fields,
		.key_is_global = given->key_is_global != CHOICE_NO,
		.version = given->table_version,
		.index = given->table.index,
	};
}

static void
record_names(Declaration *declaration, const char *option, NameList names)
{
	if (names.count > 0)
		declaration->options = options_set(declaration->options, option, name_list_text(names));
}

/* So that psql shows the layout, and a dump has it. */
static void
record_layout(Declaration *declaration)
{
	const TableConfig *config = &declaration->config;

	record_names(declaration, "record_key", config->key_fields);
	record_names(declaration, "partition_by", config->partition_fields);
	if (scope_matters(config) && !config->key_is_global)
		declaration->options = options_set(declaration->options, "key_scope", "partition");
}

Declaration *
declaration_for_new(const char *name, Oid server, List *options, List *primary_key)
{
	bool choose_location = options_get(options, "location") == NULL;

	if (choose_location)
		options = options_set(options, "location", location_choose(name));

	Declaration *declaration = declaration_begin(name, server, options);

	declaration->chose_location = choose_location;
	if (find_stored_table(declaration))
		read_stored_table(declaration);
	else
		plan_stored_table(declaration, primary_key);
	settle_key(declaration);
	check_buckets(declaration);
	if (primary_key != NIL)
		declaration_check_primary_key(declaration, primary_key);
	record_layout(declaration);
	return declaration;
}

Declaration *
declaration_for_existing(Oid foreign_relid)
{
	const ForeignTable *table = GetForeignTable(foreign_relid);
	Declaration *declaration = declaration_begin(get_rel_name(user_table_of(foreign_relid)),
												 table->serverid, table->options);

	read_stored_table(declaration);
	settle_key(declaration);
	check_buckets(declaration);
	return declaration;
}

void
declaration_check_primary_key(const Declaration *declaration, List *primary_key)
{
	NameList unique = declaration->unique;
	NameList given = names_of_strings(primary_key);

	if (given.count == unique.count && names_union(unique, given).count == unique.count)
		return;
	ereport(ERROR, errcode(ERRCODE_INVALID_TABLE_DEFINITION),
			errmsg("primary key (%s) is not the key of Hudi table \"%s\"", name_list_text(given),
				   declaration->name),
			unique.count == 0
				? errdetail("The stored table has no key.")
				: errdetail("Its rows are identified by (%s).", name_list_text(unique)),
			errhint("A key whose scope is the partition includes the partition columns. Without a "
					"PRIMARY KEY clause, the table gets the right one."));
}
