/* CREATE TABLE ... USING hudi, and CREATE FOREIGN TABLE on a Hudi server. */
#include "postgres.h"

#include "catalog/dependency.h"
#include "catalog/namespace.h"
#include "foreign/foreign.h"
#include "miscadmin.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "pg/compat.h"
#include "pg/ddl/columns.h"
#include "pg/ddl/elements.h"
#include "pg/ddl/guards.h"
#include "pg/ddl/pair.h"
#include "pg/ddl/row_rules.h"
#include "pg/ddl/signposts.h"
#include "pg/ddl/utility.h"
#include "pg/services/table_events.h"

static bool restore_empty;

void
create_init(void)
{
	DefineCustomBoolVariable(
		"hudi_fdw.restore_empty",
		"Lets a restore create empty Hudi tables where their files are missing.", NULL,
		&restore_empty, false, PGC_USERSET, 0, NULL, NULL, NULL);
}

static void
guard_parents(const CreateStmt *statement)
{
	ListCell *cell;

	foreach(cell, statement->inhRelations)
		guard_inheritance(lfirst(cell));
}

static void
guard_clauses(const CreateStmt *statement)
{
	const char *name = statement->relation->relname;

	if (statement->relation->relpersistence != RELPERSISTENCE_PERMANENT ||
		statement->oncommit != ONCOMMIT_NOOP)
		refuse_for_table(name, "TEMPORARY or UNLOGGED", HINT_ALWAYS_DURABLE);
	if (statement->partspec != NULL || statement->partbound != NULL)
		refuse_for_table(name, "declarative partitioning", "Use the option partition_by.");
	if (statement->inhRelations != NIL || statement->ofTypename != NULL)
		refuse_for_table(name, "INHERITS or OF", "Copy the columns with LIKE.");
	if (statement->tablespacename != NULL)
		refuse_for_table(name, "TABLESPACE", "Use the option location.");
}

/* The schema to create the table in, or InvalidOid if IF NOT EXISTS skips it. */
static Oid
prepare_name(CreateStmt *statement)
{
	const char *name = statement->relation->relname;
	Oid existing;
	Oid schema = RangeVarGetAndCheckCreationNamespace(statement->relation, NoLock, &existing);

	guard_clauses(statement);
	if (!OidIsValid(existing))
	{
		/* If another session gets there first, what follows must not be done to its table. */
		statement->if_not_exists = false;
		return schema;
	}
	if (!statement->if_not_exists)
		ereport(ERROR, errcode(ERRCODE_DUPLICATE_TABLE),
				errmsg("relation \"%s\" already exists", name));
	checkMembershipInCurrentExtension(&(ObjectAddress){RelationRelationId, existing, 0});
	ereport(NOTICE, errcode(ERRCODE_DUPLICATE_TABLE),
			errmsg("relation \"%s\" already exists, skipping", name));
	return InvalidOid;
}

static Declaration *
declare(CreateStmt *statement, Elements *elements, Oid server, List *options)
{
	location_require_server(server, GetUserId());

	Declaration *declaration =
		declaration_for_new(elements->table_name, server, options,
							elements->primary_key == NULL ? NIL : elements->primary_key->keys);

	if (elements->columns == NIL)
	{
		elements->columns = columns_infer(declaration);
		statement->tableElts = list_concat(copyObject(elements->columns), statement->tableElts);
	}
	return declaration;
}

static AlterTableCmd *
set_not_null(char *column)
{
	AlterTableCmd *command = makeNode(AlterTableCmd);

	command->subtype = AT_SetNotNull;
	command->name = column;
	return command;
}

static bool
is_new(const Declaration *declaration)
{
	return declaration->stored == NULL && !declaration_is_parquet(declaration);
}

/* Makes or checks the stored table. Returns the attributes known to hold no null. */
static Bitmapset *
join_stored_table(Declaration *declaration, Oid relid, const Constraint *primary_key)
{
	if (is_new(declaration))
		columns_store(declaration, relid);
	else
		columns_check(declaration, relid);

	Bitmapset *required = columns_required(declaration, relid);
	List *commands = NIL;
	ListCell *cell;

	for (int attribute = -1; (attribute = bms_next_member(required, attribute)) >= 0;)
		commands =
			lappend(commands, set_not_null(get_attname(relid, (AttrNumber) attribute, false)));
	foreach(cell, primary_key == NULL ? NIL : primary_key->keys)
		commands = lappend(commands, set_not_null(strVal(lfirst(cell))));
	utility_alter_table(relid, commands, true);
	return required;
}

/* The constraints in a dump held when it was made. */
static void
validate_stored_rows(const Declaration *declaration, Oid foreign_relid, Bitmapset *required)
{
	if (!is_new(declaration) && !utility_is_restoring())
		row_rules_validate(foreign_relid, (RowRules){.not_null = required});
}

static Oid
find_server(const char *name)
{
	if (name == NULL)
		name = BUILT_IN_SERVER;
	signpost_missing_extension(name);

	Oid server = get_foreign_server_oid(name, false);

	if (!is_hudi_server(server))
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("server \"%s\" does not use the wrapper hudi_fdw", name));
	return server;
}

Oid
create_pair(const UtilityCall *call, const CreateStmt *statement, bool must_be_new)
{
	CreateStmt *front = copyObject(unconstify(CreateStmt *, statement));
	const char *name = front->relation->relname;
	Oid schema = prepare_name(front);

	if (!OidIsValid(schema))
		return InvalidOid;

	List *options = options_normalize(front->options);
	Oid server = find_server(options_get(options, "server"));
	Elements elements = elements_read(front);
	Declaration *declaration =
		declare(front, &elements, server, options_set(options, "server", NULL));

	if (must_be_new && declaration_is_parquet(declaration))
		refuse_for_table(name, "CREATE TABLE AS with format 'parquet'",
						 "Plain Parquet files can only be read.");
	if (must_be_new && declaration->stored != NULL)
		ereport(ERROR, errcode(ERRCODE_DUPLICATE_FILE),
				errmsg("location \"%s\" already holds a Hudi table", declaration->location.written),
				errhint("Declare it with an empty column list, and add rows with INSERT."));
	if (elements.primary_key == NULL)
		elements.primary_key = pair_implied_primary_key(declaration, elements.columns);
	else
		pair_qualify_primary_key(declaration, elements.primary_key);
	front->accessMethod = NULL;
	front->options = NIL;
	front->partspec = makeNode(PartitionSpec);
	front->partspec->strategy = PARTITION_STRATEGY_IN_STATEMENT;
	front->partspec->partParams =
		list_make1(pair_partition_key(name, elements.columns, elements.primary_key));
	front->partspec->location = -1;
	utility_run(call, (Node *) front);

	Oid relid = get_relname_relid(name, schema);
	Bitmapset *required = join_stored_table(declaration, relid, elements.primary_key);

	pair_complete(relid, server, declaration->options, elements.primary_key);
	validate_stored_rows(declaration, foreign_table_behind(relid), required);
	workers_hear_of_options(relid, options_get(options, "services") != NULL);
	return relid;
}

bool
create_table(const UtilityCall *call, const CreateStmt *statement)
{
	guard_parents(statement);
	if (!is_hudi_access_method(statement->accessMethod))
		return false;
	create_pair(call, statement, false);
	return true;
}

/* A dump has no rows, so an empty table in place of a missing folder would misreport them. */
static bool
restores_without_files(const Declaration *declaration)
{
	if (!utility_is_restoring() || restore_empty || declaration->stored != NULL ||
		declaration->chose_location)
		return false;
	ereport(WARNING,
			errmsg("Hudi table \"%s\" cannot be used until its files are at location \"%s\"",
				   declaration->name, declaration->location.written),
			errhint("Copy the folder there, or restore with hudi_fdw.restore_empty on."));
	return true;
}

bool
create_foreign_table(const UtilityCall *call, const CreateForeignTableStmt *statement)
{
	Oid server = get_foreign_server_oid(statement->servername, true);

	guard_parents(&statement->base);
	signpost_missing_extension(statement->servername);
	if (!is_hudi_server(server))
		return false;

	CreateForeignTableStmt *table = copyObject(unconstify(CreateForeignTableStmt *, statement));
	const char *name = table->base.relation->relname;
	Oid schema = prepare_name(&table->base);

	if (!OidIsValid(schema))
		return true;

	Elements elements = elements_read(&table->base);

	if (elements.primary_key != NULL)
		refuse_for_table(name, "PRIMARY KEY in CREATE FOREIGN TABLE",
						 "Use the option record_key, or CREATE TABLE ... USING hudi.");

	Declaration *declaration =
		declare(&table->base, &elements, server, options_normalize(table->options));

	table->options = declaration->options;
	utility_run(call, (Node *) table);

	/* Plain files come and go, and are checked at every use. */
	if (declaration_is_parquet(declaration) ? utility_is_restoring()
											: restores_without_files(declaration))
		return true;

	Oid relid = get_relname_relid(name, schema);

	validate_stored_rows(declaration, relid, join_stored_table(declaration, relid, NULL));
	workers_hear_of_options(relid, options_get(declaration->options, "services") != NULL);
	return true;
}
