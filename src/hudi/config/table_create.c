/* Making an empty table. */
#include "base/scratch.h"
#include "hudi/config/index_settings.h"
#include "hudi/config/key_settings.h"
#include "hudi/config/merge_settings.h"
#include "storage/storage.h"

#define DEFAULT_VERSION 6

typedef struct NewTable
{
	TableConfig config;
	const TableSchema *schema;
} NewTable;

/* Returns the text of hoodie.properties, and appends what it has no place for to `own`. */
static Slice
format_properties(MemPool *pool, const TableConfig *config, const TableSchema *schema, ByteBuf *own)
{
	ByteBuf text = buf_new(pool);
	const char *version = pool_printf(pool, "%d", config->version);
	const struct
	{
		const char *key;
		const char *value;
		int since_version;
	} entries[] = {
		{KEY_NAME, config->name, 6},
		{KEY_TYPE, config->merge_on_read ? "MERGE_ON_READ" : "COPY_ON_WRITE", 6},
		{KEY_VERSION, version, 6},
		{"hoodie.table.initial.version", version, 8},
		{KEY_TABLE_FORMAT, "native", 9},
		{KEY_LAYOUT_VERSION, config->version >= 8 ? "2" : "1", 6},
		{KEY_TIMELINE_PATH, "timeline", 8},
		{KEY_HISTORY_PATH, "history", 8},
		{KEY_ARCHIVE_PATH, "archived", 6},
		{KEY_TIMEZONE, "UTC", 6},
		{KEY_BASE_FORMAT, "PARQUET", 6},
		{KEY_META_FIELDS, "true", 6},
		{KEY_DROP_PARTITION, "false", 6},
		{KEY_SCHEMA, schema->avro, 6},
	};

	for (size_t i = 0; i < COUNT_OF(entries); i++)
		if (config->version >= entries[i].since_version)
			properties_append(&text, entries[i].key, entries[i].value);
	if (config->has_cdc)
	{
		properties_append(&text, KEY_CDC, "true");
		properties_append(&text, KEY_CDC_MODE, CDC_MODE_BEFORE_AFTER);
	}
	properties_append(own, KEY_OWN_TABLE, "true");
	key_settings_choose(config, schema, &text, own);
	merge_settings_append(config, &text, own);
	index_settings_append(config, &text);
	properties_append(&text, KEY_CHECKSUM, table_checksum(pool, "", config->name));
	return buf_slice(&text);
}

static _Noreturn void
fail_not_empty(const char *location)
{
	fail_with_hint(SQLSTATE_DUPLICATE_FILE, "Choose a folder that is empty or does not exist.",
				   "cannot create a Hudi table at \"%s\": the folder is not empty", location);
}

static void
create_table(MemPool *pool, void *arg)
{
	const NewTable *table = arg;
	const TableConfig *config = &table->config;
	const char *const folders[] = {config->version >= 8 ? "timeline/history" : "archived", ".aux",
								   ".schema", ".temp"};
	const char *path = pool_printf(pool, "%s/" PROPERTIES_FILE, config->location);
	const char *backup = pool_printf(pool, "%s/" BACKUP_FILE, config->location);
	ByteBuf own_text = buf_new(pool);
	Slice text = format_properties(pool, config, table->schema, &own_text);
	Properties own;

	if (storage_list_unsorted(pool, config->location).count > 0)
		fail_not_empty(config->location);
	for (size_t i = 0; i < COUNT_OF(folders); i++)
		storage_keep_folder(
			pool_printf(pool, "%s/" HOODIE_FOLDER "/%s", config->location, folders[i]));

	/*
	 * Only one creator at a time can hold the backup's name, so none replaces another's table. It
	 * is empty, so that nobody takes the folder for a table before our own settings are there.
	 */
	storage_write_file(backup, slice_of_text(""));
	if (storage_exists(path))
	{
		storage_remove(backup);
		fail_not_empty(config->location);
	}
	properties_parse(pool, buf_slice(&own_text), &own);
	own_properties_write(pool, config, &own);
	table_properties_replace(pool, config->location, text);
}

void
table_config_create(const TableConfig *wanted, const TableSchema *schema)
{
	NewTable table = {*wanted, schema};

	if (wanted->version == 0)
		table.config.version = DEFAULT_VERSION;
	with_scratch_pool(create_table, &table);
}
