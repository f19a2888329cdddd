/* A Hudi table as declared: its options and key, checked against what is stored. */
#include "postgres.h"

#include "foreign/foreign.h"
#include "miscadmin.h"
#include "utils/lsyscache.h"

#include "engine/commit/non_blocking.h"
#include "engine/keys/null_keys.h"
#include "pg/bridge.h"
#include "pg/ddl/agreement.h"
#include "pg/ddl/declaration.h"
#include "pg/ddl/files.h"
#include "pg/transaction/snapshot.h"
#include "pg/transaction/writer.h"
#include "storage/storage.h"

static NameList
names_union(NameList first, NameList second)
{
	NameList all = {palloc((first.count + second.count) * sizeof(char *)), 0};

	for (int i = 0; i < first.count + second.count; i++)
	{
		const char *name = i < first.count ? first.names[i] : second.names[i - first.count];

		if (!name_list_includes(all, name))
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

static void
settle_key(Declaration *declaration)
{
	const TableConfig *config = &declaration->config;
	const TableOptions *options = &declaration->declared->table;
	NameList *never_null = &declaration->never_null;

	/* A stored key that is nested, or is no longer in the schema, is as good as none. */
	if (declaration->stored == NULL || declaration->stored->keys->unique.count > 0)
		declaration->unique = scope_is_partition(config)
								  ? names_union(config->key_fields, config->partition_fields)
								  : config->key_fields;
	never_null->names = palloc(declaration->unique.count * sizeof(char *));
	for (int i = 0; i < declaration->unique.count; i++)
	{
		if (declaration->stored == NULL ||
			!key_column_may_be_null(declaration->pool, declaration->stored,
									declaration->unique.names[i]))
			never_null->names[never_null->count++] = declaration->unique.names[i];
	}
	if (declaration->unique.count == 0 && options->upsert_on_duplicate)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("Hudi table \"%s\" has no key to upsert by", declaration->name),
				errhint("Declare a primary key or record_key, or leave on_duplicate out."));
}

static void
check_buckets(const Declaration *declaration, const TableConfig *config)
{
	const IndexChoice *given = &declaration->declared->table.index;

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
		if (!name_list_includes(config->key_fields, given->bucket_fields.names[i]))
			ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("bucket column \"%s\" is not part of the key of Hudi table \"%s\"",
						   given->bucket_fields.names[i], declaration->name));
	}
}

static void
check_concurrency(const Declaration *declaration)
{
	const TableOptions *given = &declaration->declared->table;
	TableConfig config = declaration->config;

	/* Buckets are recorded only by a user who may write. */
	if (given->index.type == INDEX_BUCKET)
		config.index.type = INDEX_BUCKET;

	const char *obstacle = given->is_non_blocking ? non_blocking_obstacle(&config) : NULL;

	if (obstacle != NULL)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("Hudi table \"%s\" cannot have concurrency 'non_blocking', because %s",
					   declaration->name, obstacle),
				errhint(NON_BLOCKING_HINT));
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

		if (storage_is_remote(declaration->location.path) || storage_is_remote(lock.path))
			ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("option \"lock_folder\" is only for local folders"),
					errhint("A table in an object store has Hudi's storage-based lock."));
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
	check_buckets(declaration, declaration->stored->config);
	agreement_reach(declaration);
	declaration->config = *declaration->stored->config;
	check_concurrency(declaration);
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

	declaration->config = (TableConfig){
		.location = declaration->location.path,
		.key_fields =
			given->record_key.count > 0 ? given->record_key : names_of_strings(primary_key),
		.partition_fields = given->partition_by,
		.partition_grains = given->partition_grains,
		.ordering_fields = given->table.ordering_fields,
		.key_is_global = given->key_is_global != CHOICE_NO,
		.version = given->table_version,
		.merge_on_read = given->merge_on_read == CHOICE_YES,
		.has_cdc = given->cdc == CHOICE_YES,
		.index = given->table.index,
	};
}

/* Another engine may name a field twice, which an option cannot. */
static void
record_names(Declaration *declaration, const char *option, NameList names, const char *text)
{
	if (names.count > 0 && names_union(names, (NameList){0}).count == names.count)
		declaration->options = options_set(declaration->options, option, text);
}

/* So that psql shows the layout, and a dump has it. */
static void
record_layout(Declaration *declaration)
{
	const TableConfig *config = &declaration->config;

	record_names(declaration, "record_key", config->key_fields, name_list_text(config->key_fields));
	record_names(declaration, "partition_by", config->partition_fields, partition_by_text(config));
	if (scope_is_partition(config))
		declaration->options = options_set(declaration->options, "key_scope", "partition");
}

Declaration *
declaration_for_new(const char *name, Oid server, List *options, List *primary_key)
{
	bool choose_location = options_get(options, "location") == NULL;

	if (choose_location && options_parse(options)->table.is_plain_parquet)
		ereport(ERROR, errcode(ERRCODE_FDW_OPTION_NAME_NOT_FOUND),
				errmsg("table \"%s\" needs the option location", name),
				errhint("Give a Parquet file, or a folder of them."));
	if (choose_location)
		options = options_set(options, "location", location_choose(name));

	Declaration *declaration = declaration_begin(name, server, options);

	declaration->chose_location = choose_location;
	if (declaration_is_parquet(declaration))
		declaration->config.location = declaration->location.path;
	else if (find_stored_table(declaration))
		read_stored_table(declaration);
	else
		plan_stored_table(declaration, primary_key);
	settle_key(declaration);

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

	if (!declaration_is_parquet(declaration))
		read_stored_table(declaration);
	settle_key(declaration);

	return declaration;
}

void
declaration_require_creatable(const Declaration *declaration)
{
	check_buckets(declaration, &declaration->config);
	check_concurrency(declaration);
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
