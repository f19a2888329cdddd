/* hudi_mirror_create and its remote form. They make the target, and leave the rest to workers. */
#include "postgres.h"

#include "access/xlog.h"
#include "catalog/namespace.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_type.h"
#include "foreign/foreign.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "replication/slot.h"
#include "storage/lmgr.h"
#include "tcop/utility.h"
#include "utils/acl.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/varlena.h"

#include "pg/catalog/options.h"
#include "pg/mirror/local_table.h"
#include "pg/mirror/mirror.h"
#include "pg/mirror/mirror_options.h"
#include "pg/mirror/obstacles.h"
#include "pg/mirror/remote_table.h"
#include "pg/mirror/slot_records.h"
#include "pg/mirror/store.h"
#include "pg/mirror/target_table.h"

static void
require_logical_wal(bool is_logical, const char *whose)
{
	if (!is_logical)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("a mirror needs wal_level = logical on %s", whose),
				errhint("Run ALTER SYSTEM SET wal_level = logical there, and restart the server."));
}

static void
add_mirror(Mirror mirror, RangeVar *target, const Definition *definition, List *options)
{
	ListCell *cell;

	require_mirrorable(definition);
	foreach(cell, definition->columns)
		if (!((SourceColumn *) lfirst(cell))->is_sent)
			ereport(NOTICE,
					errmsg("column \"%s\" of %s is %s, and is left out",
						   ((SourceColumn *) lfirst(cell))->name, definition_table_name(definition),
						   OidIsValid(mirror.server) ? "not published" : "virtual"));
	mirror.target = target_table_create(target, definition, options);
	(void) mirror_lock(mirror.target, true);
	mirror.state = MIRROR_COPYING;
	mirror.epoch = 1;
	mirror.definition = definition_format(definition);
	mirror_save(&mirror);
	mirror_notify_at_commit(mirror.slot);
}

static Definition *
describe_source(Oid table)
{
	char kind = get_rel_relkind(table);

	if (kind == '\0')
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
				errmsg("relation with OID %u does not exist", table));
	if (kind != RELKIND_RELATION && kind != RELKIND_PARTITIONED_TABLE)
		ereport(
			ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
			errmsg("cannot mirror \"%s\", which is not an ordinary table", get_rel_name(table)));

	/* Before the lock, so that strangers cannot queue for it. */
	if (pg_class_aclcheck(table, GetUserId(), ACL_SELECT) != ACLCHECK_OK &&
		pg_attribute_aclcheck_all(table, GetUserId(), ACL_SELECT, ACLMASK_ANY) != ACLCHECK_OK)
		aclcheck_error(ACLCHECK_NO_PRIV, OBJECT_TABLE, get_rel_name(table));
	return local_table_find(&(Definition){.id = table,
										  .schema = get_namespace_name(get_rel_namespace(table)),
										  .name = get_rel_name(table)});
}

PG_FUNCTION_INFO_V1(hudi_mirror_create);

Datum
hudi_mirror_create(PG_FUNCTION_ARGS)
{
	require_argument(fcinfo, 0, "source");
	require_argument(fcinfo, 1, "target");
	PreventCommandIfReadOnly("hudi_mirror_create()");
	require_logical_wal(wal_level >= WAL_LEVEL_LOGICAL, "this server");
	CheckSlotRequirements();

	MirrorOptions options = mirror_options_argument(fcinfo, 2);
	Definition *definition = describe_source(PG_GETARG_OID(0));

	mirror_options_exclude(&options, list_make1(definition));
	local_table_require_rights(definition, GetUserId());
	add_mirror((Mirror){.slot = local_slot_name()},
			   makeRangeVarFromNameList(textToQualifiedNameList(PG_GETARG_TEXT_PP(1))), definition,
			   options.table);
	PG_RETURN_VOID();
}

static void
require_publication(Connection *connection, const char *publication)
{
	char **row =
		connection_query_row(connection,
							 psprintf("SELECT current_setting('wal_level'), "
									  "EXISTS (SELECT FROM pg_publication WHERE pubname = %s), "
									  "pg_is_in_recovery()",
									  quote_literal_cstr(publication)),
							 3);

	/* From 16 a standby can decode, but it cannot write the mark that hudi_mirror_wait needs. */
	if (texts_equal(row[2], "t"))
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("the source's server is a standby"),
				errhint("Point the foreign server at its primary."));
	require_logical_wal(texts_equal(row[0], "logical"), "the source's server");
	if (!texts_equal(row[1], "t"))
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("publication \"%s\" does not exist on the source's server", publication));
}

static Definition *
find_published(const List *published, text *name)
{
	const RangeVar *wanted = makeRangeVarFromNameList(textToQualifiedNameList(name));
	Definition *found = NULL;
	ListCell *cell;

	foreach(cell, published)
	{
		Definition *table = lfirst(cell);

		if (strcmp(table->name, wanted->relname) != 0 ||
			(wanted->schemaname != NULL && strcmp(table->schema, wanted->schemaname) != 0))
			continue;
		if (found != NULL)
			ereport(ERROR, errcode(ERRCODE_AMBIGUOUS_ALIAS),
					errmsg("the publication has several tables named \"%s\"", table->name),
					errhint("Give the schema too."));
		found = table;
	}
	if (found == NULL)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
				errmsg("table %s is not in the publication", text_to_cstring(name)));
	return found;
}

static List *
named_tables(const List *published, ArrayType *names)
{
	List *chosen = NIL;
	Datum *items;
	int count;

	deconstruct_array(names, TEXTOID, -1, false, TYPALIGN_INT, &items, NULL, &count);
	for (int i = 0; i < count; i++)
		chosen =
			list_append_unique_ptr(chosen, find_published(published, DatumGetTextPP(items[i])));
	return chosen;
}

static List *
unmirrored_tables(List *published, const char *slot)
{
	List *mirrored = NIL;
	ListCell *cell;

	foreach(cell, mirrors_list(slot))
		mirrored =
			lappend_oid(mirrored, definition_parse(((Mirror *) lfirst(cell))->definition)->id);
	foreach(cell, published)
		if (list_member_oid(mirrored, ((Definition *) lfirst(cell))->id))
			published = foreach_delete_current(published, cell);
	return published;
}

/* A location is the folder that has one for each table. */
static List *
options_for_table(List *options, const char *table)
{
	const char *folder = options_get(options, "location");

	if (folder != NULL && (strchr(table, '/') != NULL || table[0] == '.'))
		ereport(ERROR, errcode(ERRCODE_INVALID_NAME),
				errmsg("table \"%s\" cannot give its name to a folder", table),
				errhint("Mirror it without the option location."));
	return folder != NULL ? options_set(options, "location", psprintf("%s/%s", folder, table))
						  : options;
}

PG_FUNCTION_INFO_V1(hudi_mirror_create_remote);

Datum
hudi_mirror_create_remote(PG_FUNCTION_ARGS)
{
	require_argument(fcinfo, 0, "server");
	require_argument(fcinfo, 1, "publication");
	require_argument(fcinfo, 2, "target schema");
	PreventCommandIfReadOnly("hudi_mirror_create_remote()");

	MirrorOptions options = mirror_options_argument(fcinfo, 3);
	char *schema = get_namespace_name(PG_GETARG_OID(2));
	Mirror mirror = {.server = get_foreign_server_oid(NameStr(*PG_GETARG_NAME(0)), false),
					 .connects_as = GetUserId(),
					 .publication = NameStr(*PG_GETARG_NAME(1))};
	ListCell *cell;

	if (schema == NULL)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_SCHEMA),
				errmsg("schema with OID %u does not exist", PG_GETARG_OID(2)));
	mirror.slot = remote_slot_name(mirror.server, mirror.connects_as, mirror.publication);

	/* For replication, so that a role that may not replicate is refused now. */
	Connection *connection = connection_open(address_of_server(mirror.server, GetUserId()), true);

	require_publication(connection, mirror.publication);

	List *published = remote_tables_describe(connection, mirror.publication, NIL);

	mirror_options_exclude(&options, published);

	List *chosen = PG_ARGISNULL(4) ? unmirrored_tables(published, mirror.slot)
								   : named_tables(published, PG_GETARG_ARRAYTYPE_P(4));

	if (chosen == NIL)
		ereport(NOTICE, errmsg("publication \"%s\" has no table that is not mirrored yet",
							   mirror.publication));
	foreach(cell, chosen)
	{
		const Definition *table = lfirst(cell);

		add_mirror(mirror, makeRangeVar(schema, table->name, -1), table,
				   options_for_table(options.table, table->name));
		(void) connection_query(
			connection,
			psprintf("%s LIMIT 0", remote_table_query(connection, mirror.publication, table)), 0);
	}
	connection_close(connection);
	PG_RETURN_VOID();
}
