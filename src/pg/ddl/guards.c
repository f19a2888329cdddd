/* Refusing what would break a Hudi table, or promise what it does not keep. */
#include "postgres.h"

#include "catalog/dependency.h"
#include "catalog/namespace.h"
#include "catalog/pg_foreign_server.h"
#include "commands/extension.h"
#include "foreign/foreign.h"
#include "utils/lsyscache.h"

#include "pg/catalog/hudi_table.h"
#include "pg/catalog/options.h"
#include "pg/ddl/guards.h"
#include "pg/ddl/utility.h"

Oid
hudi_table_named(const RangeVar *name)
{
	Oid relid = name == NULL ? InvalidOid : RangeVarGetRelid(name, NoLock, true);

	return OidIsValid(hudi_foreign_table_of(relid)) ? relid : InvalidOid;
}

void
refuse_for_table(const char *table_name, const char *what, const char *hint)
{
	ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("%s is not supported for Hudi table \"%s\"", what, table_name),
			errhint("%s", hint));
}

static void
refuse_if_hudi(const RangeVar *name, const char *what, const char *hint)
{
	if (OidIsValid(hudi_table_named(name)))
		refuse_for_table(name->relname, what, hint);
}

#define HINT_ONE_KEY "Only the primary key, or the option record_key, is kept unique."
#define HINT_NO_FOREIGN_KEYS "Check references with a trigger or a query."

void
guard_constraint(const char *table_name, const Constraint *constraint)
{
	ConstrType type = constraint->contype;

	if (type == CONSTR_UNIQUE)
		refuse_for_table(table_name, "a unique constraint", HINT_ONE_KEY);
	if (type == CONSTR_EXCLUSION)
		refuse_for_table(table_name, "an exclusion constraint", HINT_ONE_KEY);
	if (type == CONSTR_FOREIGN)
		refuse_for_table(table_name, "a foreign key", HINT_NO_FOREIGN_KEYS);
	if (type == CONSTR_ATTR_DEFERRABLE || type == CONSTR_ATTR_DEFERRED || constraint->deferrable)
		refuse_for_table(table_name, "a deferrable constraint",
						 "The key is checked as each row is written.");
}

void
guard_reference(const Constraint *constraint)
{
	if (constraint->contype == CONSTR_FOREIGN)
		refuse_if_hudi(constraint->pktable, "a foreign key", HINT_NO_FOREIGN_KEYS);
}

void
guard_inheritance(const RangeVar *name)
{
	refuse_if_hudi(name, "inheritance or declarative partitioning",
				   "Partition a Hudi table with the option partition_by, and combine tables with "
				   "a view.");
}

/* A restore with --clean drops the parts of a pair one by one. */
static void
guard_drop(const DropStmt *statement)
{
	ListCell *cell;

	if (statement->removeType != OBJECT_FOREIGN_TABLE || utility_is_restoring())
		return;
	foreach(cell, statement->objects)
	{
		Oid relid = hudi_table_named(makeRangeVarFromNameList(lfirst(cell)));

		if (OidIsValid(relid) && user_table_of(relid) != relid)
			refuse_for_table(get_rel_name(user_table_of(relid)), "dropping the foreign table alone",
							 "Use DROP TABLE on the table itself.");
	}
}

static void
guard_schema_change(const AlterObjectSchemaStmt *statement)
{
	Oid relid = hudi_table_named(statement->relation);

	if (OidIsValid(relid) && user_table_of(relid) != relid)
		refuse_for_table(get_rel_name(user_table_of(relid)), "moving the foreign table",
						 "Use SET SCHEMA on the table itself.");
}

/* A front would be accepted, and then publish nothing. */
static void
guard_publication(List *objects)
{
	ListCell *cell;

	foreach(cell, objects)
	{
		const PublicationTable *table = lfirst_node(PublicationObjSpec, cell)->pubtable;

		if (table != NULL)
			refuse_if_hudi(table->relation, "logical replication",
						   "The rows of a Hudi table do not pass through the write-ahead log.");
	}
}

static void
guard_explain(const ExplainStmt *statement)
{
	const Node *explained = castNode(Query, statement->query)->utilityStmt;

	if (explained == NULL || !IsA(explained, CreateTableAsStmt))
		return;

	const IntoClause *into = ((const CreateTableAsStmt *) explained)->into;

	if (is_hudi_access_method(into->accessMethod))
		refuse_for_table(into->rel->relname, "EXPLAIN of CREATE TABLE AS",
						 "Create the table WITH NO DATA, and explain INSERT ... SELECT.");
}

static void
guard_server_options(const AlterForeignServerStmt *statement)
{
	Oid server = get_foreign_server_oid(statement->servername, true);

	if (statement->options == NIL || !is_hudi_server(server))
		return;
	if (getExtensionOfObject(ForeignServerRelationId, server) ==
		get_extension_oid("hudi_fdw", false))
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("server \"%s\" takes no options", statement->servername),
				errhint("Change the setting hudi_fdw.root, or create another server."));

	/* The validator sees only the options that stay, but dropping a root changes it too. */
	option_require_file_rights("root");
}

void
guard_statement(Node *statement)
{
	switch (nodeTag(statement))
	{
		case T_IndexStmt:
			refuse_if_hudi(((IndexStmt *) statement)->relation, "CREATE INDEX",
						   "The key has an index already. For lookups by other columns, set the "
						   "option bloom_columns.");
			break;
		case T_CreateTrigStmt:
			if (((CreateTrigStmt *) statement)->isconstraint)
				refuse_if_hudi(((CreateTrigStmt *) statement)->relation, "a constraint trigger",
							   "Use an ordinary AFTER trigger, which cannot be deferred.");
			break;
		case T_DropStmt:
			guard_drop((DropStmt *) statement);
			break;
		case T_AlterObjectSchemaStmt:
			guard_schema_change((AlterObjectSchemaStmt *) statement);
			break;
		case T_CreatePublicationStmt:
			guard_publication(((CreatePublicationStmt *) statement)->pubobjects);
			break;
		case T_AlterPublicationStmt:
			guard_publication(((AlterPublicationStmt *) statement)->pubobjects);
			break;
		case T_ExplainStmt:
			guard_explain((ExplainStmt *) statement);
			break;
		case T_AlterForeignServerStmt:
			guard_server_options((AlterForeignServerStmt *) statement);
			break;
		default:
			break;
	}
}
