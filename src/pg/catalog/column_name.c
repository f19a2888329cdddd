/* The PostgreSQL names of stored columns. */
#include "postgres.h"

#include "catalog/heap.h"
#include "mb/pg_wchar.h"

#include "pg/catalog/column_name.h"

char *
column_name_for(const char *stored_name)
{
	const char *name = pg_any_to_server(stored_name, (int) strlen(stored_name), PG_UTF8);

	if (name[0] == '\0' || SystemAttributeByName(name) != NULL)
		return psprintf("%s_", name);
	return pnstrdup(name, pg_mbcliplen(name, (int) strlen(name), NAMEDATALEN - 1));
}

int
column_name_find(const TableSchema *schema, const char *attribute_name)
{
	int found = schema_find(
		schema, pg_server_to_any(attribute_name, (int) strlen(attribute_name), PG_UTF8));

	if (found >= 0)
		return found;
	for (int i = META_COLUMN_COUNT; i < schema->count; i++)
	{
		if (strcmp(column_name_for(schema->fields[i].name), attribute_name) != 0)
			continue;
		if (found >= 0)
			return -1;
		found = i;
	}
	return found;
}
