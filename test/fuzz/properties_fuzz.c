/* hoodie.properties, and the schema, keys and folder patterns that it describes. */
#include "fuzz.h"

#include "hudi/keys/keys.h"

static void
spell_a_row(MemPool *pool, const KeyLayout *layout)
{
	static const uint8_t value[16] = {'1'};
	Cell *row = POOL_ARRAY(pool, Cell, layout->schema->count);
	ByteBuf key = buf_new(pool);
	ByteBuf folder = buf_new(pool);

	for (int i = 0; i < layout->schema->count; i++)
		row[i].bytes = slice_of(value, GREATER(value_width(layout->schema->fields[i].type), 1));
	key_layout_require_spellable(layout);
	record_key_append(layout, row, &key);
	partition_path_append(layout, row, &folder);

	const char *path = buf_text(&folder);

	for (int i = 0; i < layout->partition.count; i++)
	{
		Slice least;
		Slice greatest;

		(void) partition_path_value(pool, layout, path, i, &least);
		(void) partition_path_range(pool, layout, path, i, &least, &greatest);
	}
}

void
fuzz_one(MemPool *pool, Slice input)
{
	const char *path = fuzz_store(pool, HOODIE_FOLDER "/hoodie.properties", input);
	const TableConfig *config = table_config_read(pool, fuzz_folder());

	if (config->create_schema != NULL)
		spell_a_row(
			pool, key_layout_create(pool, config, schema_parse(pool, config->create_schema, path)));
}
