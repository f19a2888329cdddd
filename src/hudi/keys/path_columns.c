/* Partition columns that a table keeps only in its folders' names. */
#include "hudi/keys/path_columns.h"

#include "hudi/config/table_properties.h"

/* Without a schema from its creation, Hudi takes them for strings too. */
const TableSchema *
schema_with_path_columns(MemPool *pool, const TableConfig *config, const TableSchema *schema)
{
	if (!config->drops_partition_columns)
		return schema;

	const TableSchema *first =
		config->create_schema == NULL
			? schema
			: schema_parse(pool, config->create_schema,
						   pool_printf(pool, "%s/" PROPERTIES_FILE, config->location));

	for (int i = 0; i < config->partition_fields.count; i++)
	{
		Field field = {config->partition_fields.names[i], {.kind = KIND_STRING}, true};
		int column = schema_find(first, field.name);

		if (column >= 0)
			field.type = first->fields[column].type;

		/* A field within a struct is never dropped. */
		if (schema_find(schema, field.name) < 0 && strchr(field.name, '.') == NULL)
			schema = schema_add_column(pool, schema, &field);
	}
	return schema;
}

const Cell *
path_columns_of(MemPool *pool, const KeyLayout *keys, const char *partition)
{
	if (!keys->config->drops_partition_columns)
		return NULL;

	Cell *cells = POOL_ARRAY(pool, Cell, (size_t) keys->schema->count);

	for (int column = 0; column < keys->schema->count; column++)
		cells[column].is_null = true;
	for (int i = 0; i < keys->partition.count; i++)
	{
		int column = keys->partition.columns[i];

		if (!partition_path_cell(pool, keys, partition, i, &cells[column]))
			fail_with_hint(
				SQLSTATE_NOT_SUPPORTED,
				"Copy the rows with Spark into a table that keeps its partition columns.",
				"cannot read the Hudi table at \"%s\": it drops partition column \"%s\" from its "
				"files, and the folder \"%s\" does not tell its value",
				keys->config->location, keys->schema->fields[column].name, partition);
	}
	return cells;
}
