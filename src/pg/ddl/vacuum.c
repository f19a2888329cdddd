/*
 * VACUUM and ANALYZE. A Hudi table has nothing to vacuum, and the planner goes by the statistics of
 * its foreign table, which PostgreSQL skips in VACUUM ANALYZE and when no table is named.
 */
#include "postgres.h"

#include "access/xact.h"
#include "commands/defrem.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "tcop/pquery.h"
#include "utils/acl.h"
#include "utils/syscache.h"

#include "pg/acting_role.h"
#include "pg/catalog/hudi_table.h"
#include "pg/catalog/listing.h"
#include "pg/compat.h"
#include "pg/ddl/guards.h"
#include "pg/ddl/utility.h"

/* PostgreSQL's own rule. It warns about the tables that fail it. */
static bool
may_analyze(Oid relid)
{
	return SearchSysCacheExists1(RELOID, ObjectIdGetDatum(relid)) && may_maintain(relid);
}

static List *
foreign_tables_of_pairs(void)
{
	List *tables = NIL;
	ListCell *cell;

	foreach(cell, hudi_foreign_tables_of_database())
	{
		Oid relid = lfirst_oid(cell);

		if (user_table_of(relid) != relid && may_analyze(user_table_of(relid)))
			tables = lappend(tables, makeVacuumRelation(NULL, relid, NIL));
	}
	return tables;
}

/* Leaves the statement with no foreign table of ours to warn about, and returns them. */
static List *
take_foreign_tables(VacuumStmt *statement)
{
	List *tables = NIL;
	ListCell *cell;

	foreach(cell, statement->rels)
	{
		VacuumRelation *named = lfirst(cell);
		Oid relid = hudi_table_named(named->relation);

		if (!may_analyze(relid))
			continue;

		Oid foreign_relid = hudi_foreign_table_of(relid);

		tables = lappend(tables, makeVacuumRelation(NULL, foreign_relid, named->va_cols));

		/* A front that is given by its OID is not expanded into its partition. */
		if (relid != foreign_relid)
			named->oid = relid;
		else
			statement->rels = foreach_delete_current(statement->rels, cell);
	}
	return tables;
}

/* NULL if the statement does not analyze. */
static VacuumStmt *
analysis_for(const VacuumStmt *statement, List *tables)
{
	VacuumStmt *analysis = makeNode(VacuumStmt);
	bool analyzes = !statement->is_vacuumcmd;
	ListCell *cell;

	analysis->rels = tables;
	foreach(cell, statement->options)
	{
		DefElem *option = lfirst(cell);

		if (strcmp(option->defname, "analyze") == 0)
			analyzes = defGetBoolean(option);
		else if (strcmp(option->defname, "verbose") == 0 ||
				 strcmp(option->defname, "skip_locked") == 0)
			analysis->options = lappend(analysis->options, option);
	}
	return analyzes ? analysis : NULL;
}

/* GRANT MAINTAIN on a front does not reach its foreign table. */
static bool
needs_owner(Oid foreign_relid)
{
	return !may_analyze(foreign_relid) && may_analyze(user_table_of(foreign_relid));
}

static bool
names_one_that_needs_owner(const VacuumStmt *statement)
{
	ListCell *cell;

	foreach(cell, statement->rels)
	{
		Oid foreign_relid =
			foreign_table_behind(hudi_table_named(lfirst_node(VacuumRelation, cell)->relation));

		if (OidIsValid(foreign_relid) && needs_owner(foreign_relid))
			return true;
	}
	return false;
}

/* Within the transaction, since the role cannot be kept through a commit. */
static void
analyze_as_owner(const UtilityCall *call, VacuumStmt analysis, VacuumRelation *table)
{
	UtilityCall nested = *call;
	OuterRole outer = acting_role_begin(table_owner_of(table->oid), 0);

	nested.context = PROCESS_UTILITY_QUERY;
	analysis.rels = list_make1(table);
	utility_run(&nested, (Node *) &analysis);
	acting_role_end(outer);
}

static void
analyze(const UtilityCall *call, VacuumStmt *analysis)
{
	ListCell *cell;

	foreach(cell, analysis->rels)
	{
		VacuumRelation *table = lfirst(cell);

		if (!is_hudi_foreign_table(table->oid) || !needs_owner(table->oid))
			continue;
		analyze_as_owner(call, *analysis, table);
		analysis->rels = foreach_delete_current(analysis->rels, cell);
	}
	if (analysis->rels != NIL)
		utility_run(call, (Node *) analysis);
}

bool
vacuum_tables(const UtilityCall *call, const VacuumStmt *statement)
{
	/* Plain ANALYZE of a named table reaches the foreign table by itself. */
	if (!statement->is_vacuumcmd && statement->rels != NIL &&
		!names_one_that_needs_owner(statement))
		return false;

	MemoryContext statement_memory = CurrentMemoryContext;
	VacuumStmt *rest = copyObject(unconstify(VacuumStmt *, statement));
	List *tables = statement->rels == NIL ? foreign_tables_of_pairs() : take_foreign_tables(rest);

	if (tables == NIL)
		return false;

	VacuumStmt *analysis = analysis_for(statement, tables);

	/* An empty list would mean the whole database. */
	if (rest->rels != NIL || statement->rels == NIL)
		utility_run(call, (Node *) rest);
	else
	{
		PreventCommandDuringRecovery("VACUUM");
		PreventInTransactionBlock(call->context == PROCESS_UTILITY_TOPLEVEL, "VACUUM");
	}
	if (analysis != NULL)
	{
		/* A run may commit, which ends the snapshot and leaves a short-lived context current. */
		MemoryContextSwitchTo(statement_memory);
		EnsurePortalSnapshotExists();
		analyze(call, analysis);
	}
	return true;
}
