/* Describing the tables of a publication. The other server writes the JSON of their definitions. */
#include "postgres.h"

#include "access/transam.h"
#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "pg/mirror/remote_table.h"

/* `c` is the table, and `published` its row of pg_publication_tables. */
#define PARTS                                                                                      \
	"WITH RECURSIVE tree (id, depth) AS (SELECT c.oid, 0 UNION ALL "                               \
	"  SELECT inhrelid, depth + 1 FROM tree JOIN pg_inherits ON inhparent = id "                   \
	"  WHERE c.relkind = 'p'), "                                                                   \
	"parts AS (SELECT depth, part.* FROM tree JOIN pg_class part ON part.oid = id), "

#define KEYS                                                                                       \
	"keys AS (SELECT indrelid, indisprimary, indisreplident, array(SELECT attname "                \
	"    FROM pg_attribute WHERE attrelid = indrelid "                                             \
	"    AND attnum = ANY (indkey[0:indnkeyatts - 1])) AS names "                                  \
	"  FROM parts JOIN pg_index ON indrelid = parts.oid "                                          \
	"  WHERE indisvalid AND indimmediate AND (indisprimary OR indisreplident)), "                  \
	"key AS (SELECT names FROM keys WHERE indrelid = c.oid "                                       \
	"  ORDER BY indisreplident DESC LIMIT 1) "

#define PROBLEM                                                                                    \
	"CASE WHEN NOT (p.pubinsert AND p.pubupdate AND p.pubdelete AND p.pubtruncate) "               \
	"  THEN 'its publication leaves out some kinds of change' "                                    \
	"WHEN EXISTS (SELECT FROM parts WHERE relkind NOT IN ('r', 'p') OR relpersistence <> 'p') "    \
	"  THEN 'some of its rows are not in the write-ahead log' "                                    \
	"WHEN NOT EXISTS (SELECT FROM key) THEN 'it has no key' "                                      \
	"WHEN EXISTS (SELECT FROM parts, key WHERE relkind = 'r' AND relreplident <> 'f' "             \
	"  AND NOT EXISTS (SELECT FROM keys WHERE indrelid = parts.oid AND keys.names @> key.names "   \
	"    AND (indisreplident OR indisprimary AND relreplident = 'd'))) "                           \
	"  THEN 'its replica identity lacks the key' END"

#define REMEDY                                                                                     \
	"The publication must carry every kind of change, and the table needs a primary key that is "  \
	"not deferrable and is part of its replica identity."

/* Taking a table out of the publication and putting it back makes new rows. */
#define PUBLISHING                                                                                 \
	"concat(p.oid, ' ', p.xmin, ' ', array(SELECT oid FROM pg_publication_rel "                    \
	"  WHERE prpubid = p.oid AND prrelid = c.oid))"

/*
 * A table is also published by way of a table that it is a partition of, or of either's schema.
 * Whatever breaks such a route and mends it again writes one of these rows anew.
 */
#define ROUTES                                                                                     \
	"array(WITH RECURSIVE lineage (id, links) AS (SELECT c.oid, '' UNION ALL "                     \
	"    SELECT inhparent, concat(links, ' ', pg_inherits.xmin) "                                  \
	"    FROM lineage JOIN pg_inherits ON inhrelid = id WHERE c.relispartition) "                  \
	"  SELECT concat(oid, links) FROM lineage JOIN pg_publication_rel ON prrelid = id "            \
	"  WHERE prpubid = p.oid AND id <> c.oid %s ORDER BY 1)::text"

#define ROUTES_BY_SCHEMA                                                                           \
	"UNION ALL SELECT concat(oid, ' ', pg_depend.xmin, links) FROM lineage "                       \
	"JOIN pg_depend ON classid = 'pg_class'::regclass AND objid = id "                             \
	"  AND refclassid = 'pg_namespace'::regclass "                                                 \
	"JOIN pg_publication_namespace ON pnnspid = refobjid AND pnpubid = p.oid "

/* SET EXPRESSION can move rows across a row filter, by a column that is not even sent. */
#define ROUTES_BY_FILTER                                                                           \
	"UNION ALL SELECT pg_attrdef.oid::text FROM pg_publication_rel member "                        \
	"JOIN pg_depend ON classid = 'pg_publication_rel'::regclass AND objid = member.oid "           \
	"  AND refclassid = 'pg_class'::regclass "                                                     \
	"JOIN pg_attribute ON (attrelid, attnum) = (refobjid, refobjsubid) AND attgenerated <> '' "    \
	"JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum) "                                    \
	"WHERE prpubid = p.oid AND prrelid = c.oid AND prqual IS NOT NULL"

/* CREATE TABLE ... PARTITION OF writes all attributes at once, and ATTACH writes some again. */
#define BEGAN_EMPTY                                                                                \
	"CASE WHEN oid = ANY (known.parts) OR relkind = 'p' OR depth = 0 THEN true "                   \
	"WHEN relfilenode <> oid THEN false "                                                          \
	"WHEN EXISTS (SELECT FROM pg_attribute own, pg_attribute system "                              \
	"  WHERE own.attrelid = parts.oid AND own.attnum > 0 AND NOT own.attisdropped "                \
	"  AND system.attrelid = parts.oid AND system.attname = 'ctid' "                               \
	"  AND own.xmin = system.xmin AND own.cmin = system.cmin) THEN true "                          \
	"ELSE pg_relation_size(oid) = 0 END"

#define BASE_TYPE                                                                                  \
	"LATERAL (WITH RECURSIVE chain (type, modifier) AS (SELECT a.atttypid, a.atttypmod "           \
	"    UNION ALL SELECT typbasetype, typtypmod FROM chain JOIN pg_type ON oid = type "           \
	"    WHERE typtype = 'd') "                                                                    \
	"  SELECT type, modifier, typelem, typrelid FROM chain JOIN pg_type ON oid = type "            \
	"  WHERE typtype <> 'd') AS base"

#define FORM                                                                                       \
	"concat((SELECT string_agg(md5(enumlabel), '' ORDER BY oid) FROM pg_enum "                     \
	"    WHERE enumtypid IN (base.type, base.typelem)), "                                          \
	"  (SELECT md5(string_agg(concat(attnum, ' ', atttypid), ',' ORDER BY attnum)) "               \
	"    FROM pg_attribute WHERE attrelid = base.typrelid AND NOT attisdropped))"

#define COLUMNS                                                                                    \
	"SELECT json_agg(json_build_object('name', a.attname, 'number', a.attnum, "                    \
	"  'is_key', a.attname = ANY ((SELECT names FROM key)::name[]), 'is_sent', %s, "               \
	"  'missing', (SELECT array_to_string(attmissingval, '') FROM parts JOIN pg_attribute "        \
	"    ON attrelid = parts.oid WHERE attname = a.attname AND atthasmissing LIMIT 1), "           \
	"  'type', base.type::int8, 'modifier', base.modifier, 'dimensions', a.attndims, "             \
	"  'sent_type', a.atttypid::int8, 'sent_modifier', a.atttypmod, 'stamp', a.xmin::text, "       \
	"  'form', " FORM ") ORDER BY a.attnum) "                                                      \
	"FROM pg_attribute a, " BASE_TYPE                                                              \
	" WHERE a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped"

#define DESCRIBE                                                                                   \
	"SELECT (" PARTS KEYS "SELECT json_build_object('version', 1, 'id', c.oid::int8, "             \
	"  'schema', n.nspname, 'name', c.relname, 'attribute_count', c.relnatts, "                    \
	"  'problem', " PROBLEM ", 'publishing', " PUBLISHING ", 'routes', " ROUTES ", "               \
	"  'columns', (" COLUMNS "), "                                                                 \
	"  'parts', (SELECT json_agg(json_build_object('id', oid::int8, 'file', relfilenode::int8, "   \
	"    'began_empty', " BEGAN_EMPTY ") ORDER BY depth, oid) FROM parts))) "                      \
	"FROM (SELECT '{%s}'::oid[], %s::name[]) AS known (parts, names), pg_publication p "           \
	"JOIN pg_publication_tables published USING (pubname) "                                        \
	"JOIN pg_namespace n ON n.nspname = published.schemaname "                                     \
	"JOIN pg_class c ON c.relnamespace = n.oid AND c.relname = published.tablename "               \
	"WHERE pubname = %s AND (known.parts = '{}' OR c.oid = ANY (known.parts) "                     \
	"  OR c.relname = ANY (known.names)) "                                                         \
	"AND n.nspname <> 'hudi_internal' AND c.relname <> 'hudi_consumer_dump' "                      \
	"ORDER BY n.nspname, c.relname"

static const char *
is_sent_condition(int server_version)
{
	if (server_version < 150000)
		return "a.attgenerated = ''";
	if (server_version < 180000)
		return "a.attgenerated = '' AND a.attname = ANY (published.attnames)";
	return "a.attname = ANY (published.attnames)";
}

/* Only built-in types are the same on both servers, and not those that name objects there. */
static bool
is_portable_type(Oid type)
{
	if (type >= FirstGenbkiObjectId || get_typtype(type) == '\0' ||
		get_typtype(type) == TYPTYPE_PSEUDO || get_typtype(type) == TYPTYPE_COMPOSITE)
		return false;
	if (type_is_array(type))
		return is_portable_type(get_element_type(type));
	return type != ACLITEMOID && strncmp(format_type_be(type), "reg", 3) != 0;
}

static void
choose_local_type(SourceColumn *column)
{
	if (!is_portable_type(column->type))
	{
		column->type = TEXTOID;
		column->modifier = -1;
	}
	column->dimensions = type_is_array(column->type) ? Max(column->dimensions, 1) : 0;
	column->collation = get_typcollation(column->type);
}

static void
append_part_ids(StringInfo list, const Definition *definition)
{
	ListCell *cell;

	foreach(cell, definition->parts)
		appendStringInfo(list, "%s%u", list->len > 0 ? "," : "", ((SourcePart *) lfirst(cell))->id);
}

List *
remote_tables_describe(Connection *connection, const char *publication, const List *known)
{
	StringInfo parts = makeStringInfo();
	StringInfo names = makeStringInfo();
	List *described = NIL;
	ListCell *cell;
	ListCell *inner;

	foreach(cell, known)
	{
		const Definition *definition = lfirst(cell);

		appendStringInfo(names, "%s%s", names->len > 0 ? "," : "",
						 quote_literal_cstr(definition->name));
		append_part_ids(parts, definition);
	}

	int version = connection_server_version(connection);
	char *sql = psprintf(DESCRIBE, version < 150000 ? "" : ROUTES_BY_SCHEMA ROUTES_BY_FILTER,
						 is_sent_condition(version), parts->data,
						 psprintf("ARRAY[%s]", names->data), quote_literal_cstr(publication));

	foreach(cell, connection_query(connection, sql, 1))
	{
		const char *text = ((char **) lfirst(cell))[0];
		Definition *definition = definition_parse(text != NULL ? text : "{}");

		/* Whatever was sent, nothing that this server would run comes from another. */
		foreach(inner, definition->parts)
			((SourcePart *) lfirst(inner))->bound = NULL;
		foreach(inner, definition->columns)
			choose_local_type(lfirst(inner));
		definition->remedy = definition->problem != NULL ? REMEDY : NULL;
		described = lappend(described, definition);
	}
	return described;
}

Definition *
remote_table_among(const List *described, const Definition *last, bool may_go_by_name)
{
	Definition *found = NULL;
	ListCell *cell;

	foreach(cell, described)
	{
		Definition *candidate = lfirst(cell);

		if (candidate->id == last->id ||
			(found == NULL && may_go_by_name && strcmp(candidate->name, last->name) == 0 &&
			 strcmp(candidate->schema, last->schema) == 0))
			found = candidate;
	}
	if (found == NULL)
		return definition_gone(last, "it has been dropped, or has left the publication");

	/* Several mirrors can have one source. */
	found = definition_parse(definition_format(found));
	definition_inherit(found, last);
	return found;
}

/* A query reads the catalog as of the snapshot, and these functions read it as it is now. */
#define IS_CURRENT                                                                                 \
	"SELECT %s::regclass = %u::oid AND NOT EXISTS (SELECT FROM pg_class "                          \
	"  WHERE oid = ANY ('{%s}'::oid[]) "                                                           \
	"  AND pg_relation_filenode(oid) IS DISTINCT FROM nullif(relfilenode, 0)) "                    \
	"AND NOT EXISTS (SELECT FROM pg_attribute WHERE attrelid = %u AND attnum > 0 "                 \
	"  AND NOT attisdropped AND attname IS DISTINCT FROM (pg_identify_object_as_address("          \
	"    'pg_class'::regclass, attrelid, attnum)).object_names[3])"

static const char *
from_clause(const Definition *definition)
{
	return psprintf("%s%s", definition_is_partitioned(definition) ? "" : "ONLY ",
					definition_table_name(definition));
}

bool
remote_table_lock(Connection *connection, const Definition *definition)
{
	StringInfo parts = makeStringInfo();

	append_part_ids(parts, definition);

	/* LOCK would need a grant on the whole table. */
	(void) connection_query(connection, psprintf("SELECT FROM %s LIMIT 0", from_clause(definition)),
							0);

	char **row = connection_query_row(
		connection,
		psprintf(IS_CURRENT, quote_literal_cstr(definition_table_name(definition)), definition->id,
				 parts->data, definition->id),
		1);

	return texts_equal(row[0], "t");
}

static const char *
row_filter(Connection *connection, const char *publication, const Definition *definition)
{
	if (connection_server_version(connection) < 150000)
		return NULL;
	return connection_query_row(connection,
								psprintf("SELECT rowfilter FROM pg_publication_tables "
										 "WHERE (pubname, schemaname, tablename) = (%s, %s, %s)",
										 quote_literal_cstr(publication),
										 quote_literal_cstr(definition->schema),
										 quote_literal_cstr(definition->name)),
								1)[0];
}

char *
remote_table_query(Connection *connection, const char *publication, const Definition *definition)
{
	const char *filter = row_filter(connection, publication, definition);
	StringInfo sql = makeStringInfo();
	ListCell *cell;

	foreach(cell, definition_mirrored_columns(definition))
		appendStringInfo(sql, "%s%s", sql->len > 0 ? ", " : "SELECT ",
						 quote_identifier(((SourceColumn *) lfirst(cell))->name));
	appendStringInfo(sql, " FROM %s WHERE %s", from_clause(definition),
					 filter != NULL ? filter : "true");
	return sql->data;
}
