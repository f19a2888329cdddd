/* A table's fixed settings, and what we refuse because of them. */
#include "hudi/config/table_config.h"

#include <stdlib.h>
#include <strings.h>

#include "base/cache.h"
#include "base/hash.h"
#include "base/scratch.h"
#include "hudi/config/index_settings.h"
#include "hudi/config/key_settings.h"
#include "hudi/config/merge_settings.h"
#include "hudi/config/metadata_settings.h"
#include "storage/storage.h"

#define OLDEST_VERSION 6
#define NEWEST_VERSION 9
#define PARQUET_HINT "Only tables whose rows are in Parquet base files of their own can be read."

static void
look_for_properties(MemPool *pool, void *arg)
{
	const char **location = arg;

	if (!storage_exists(pool_printf(pool, "%s/" PROPERTIES_FILE, *location)) &&
		!storage_exists(pool_printf(pool, "%s/" BACKUP_FILE, *location)))
		*location = NULL;
}

bool
table_config_exists(const char *location)
{
	with_scratch_pool(look_for_properties, &location);
	return location != NULL;
}

static _Noreturn void
refuse_reading(const char *location, const char *hint, const char *cause)
{
	fail_with_hint(SQLSTATE_NOT_SUPPORTED, hint, "cannot read the Hudi table at \"%s\": %s",
				   location, cause);
}

/* Version 7 belongs to betas of Hudi 1.0, and to upgrades that have not finished. */
static int
read_version(MemPool *pool, const Properties *properties, const char *location)
{
	const char *text = setting(properties, KEY_VERSION, "0");
	char *end;
	long version = strtol(text, &end, 10);

	if (*end != '\0' || version < OLDEST_VERSION || version == 7 || version > NEWEST_VERSION)
		refuse_reading(location,
					   version > NEWEST_VERSION
						   ? "Table versions 6, 8 and 9 are supported. Hudi can downgrade a table."
						   : "Table versions 6, 8 and 9 are supported. A write by Hudi 0.14 or "
							 "later upgrades a table.",
					   pool_printf(pool, "it has table version %s", text));

	const char *usual_layout = version >= 8 ? "2" : "1";
	const char *layout = setting(properties, KEY_LAYOUT_VERSION, usual_layout);

	if (strcmp(layout, usual_layout) != 0)
		refuse_reading(location, "Let Hudi finish upgrading or downgrading the table.",
					   pool_printf(pool, "it has timeline layout version %s at table version %s",
								   layout, text));
	return (int) version;
}

static void
require_readable(MemPool *pool, const Properties *properties, const char *location)
{
	const char *type = setting(properties, KEY_TYPE, "COPY_ON_WRITE");
	const char *table_format = setting(properties, KEY_TABLE_FORMAT, "native");
	const char *format = setting(properties, KEY_BASE_FORMAT,
								 setting(properties, "hoodie.table.ro.file.format", "PARQUET"));

	if (strcasecmp(type, "COPY_ON_WRITE") != 0 && strcasecmp(type, "MERGE_ON_READ") != 0)
		refuse_reading(location, "Copy-on-write and merge-on-read tables are supported.",
					   pool_printf(pool, "its table type is %s", type));
	if (strcasecmp(table_format, "native") != 0)
		refuse_reading(location, "Only Hudi's native table format is supported.",
					   pool_printf(pool, "its table format is %s", table_format));
	if (strcasecmp(format, "PARQUET") != 0)
		refuse_reading(location, PARQUET_HINT, pool_printf(pool, "its base files are %s", format));
	if (setting_flag(properties, "hoodie.table.multiple.base.file.formats.enable", false))
		refuse_reading(location, PARQUET_HINT, "its base files have several formats");
	if (setting(properties, "hoodie.bootstrap.base.path", NULL) != NULL)
		refuse_reading(location, PARQUET_HINT,
					   "it is a bootstrap table, whose rows are kept elsewhere");
}

/* Commits are written there, so the folder must not lead out of the table. */
static const char *
folder_within(MemPool *pool, const char *parent, const Properties *properties, const char *key,
			  const char *usual)
{
	const char *name = setting(properties, key, usual);

	if (name[0] == '.' || strchr(name, '/') != NULL)
		fail(SQLSTATE_NOT_SUPPORTED,
			 "cannot read \"%s\": %s is \"%s\", which is not the name of a folder in it", parent,
			 key, name);
	return pool_printf(pool, "%s/%s", parent, name);
}

/* A folder that is missing counts as empty, so a slip in its name would hide every commit. */
static const char *
instants_folder(MemPool *pool, const char *parent, const Properties *properties, const char *key,
				const char *usual)
{
	const char *folder = folder_within(pool, parent, properties, key, usual);
	const char *usual_folder = pool_printf(pool, "%s/%s", parent, usual);

	if (strcmp(folder, usual_folder) != 0 && !storage_exists(folder) &&
		storage_list_unsorted(pool, usual_folder).count > 0)
		fail_with_hint(SQLSTATE_DATA_CORRUPTED, "Correct that line, or rename the folder.",
					   "cannot read \"%s\": %s is \"%s\", but the folder is named \"%s\"",
					   properties->path, key, setting(properties, key, usual), usual);
	return folder;
}

static void
read_folders(MemPool *pool, const Properties *properties, TableConfig *config)
{
	const char *hoodie = pool_printf(pool, "%s/" HOODIE_FOLDER, config->location);

	if (config->version >= 8)
	{
		config->timeline_folder =
			instants_folder(pool, hoodie, properties, KEY_TIMELINE_PATH, "timeline");
		config->history_folder =
			instants_folder(pool, config->timeline_folder, properties, KEY_HISTORY_PATH, "history");
	}
	else
	{
		config->timeline_folder = hoodie;
		config->history_folder =
			folder_within(pool, hoodie, properties, KEY_ARCHIVE_PATH, "archived");
	}
}

static CdcMode
read_cdc_mode(const Properties *properties)
{
	static const char *const names[] = {[CDC_BEFORE_AFTER] = CDC_MODE_BEFORE_AFTER,
										[CDC_BEFORE] = "DATA_BEFORE",
										[CDC_KEY_ONLY] = "OP_KEY_ONLY"};
	const char *name = setting(properties, KEY_CDC_MODE, CDC_MODE_BEFORE_AFTER);

	for (size_t mode = 0; mode < COUNT_OF(names); mode++)
		if (strcasecmp(name, names[mode]) == 0)
			return (CdcMode) mode;
	return CDC_UNKNOWN;
}

static uint64_t
hash_properties(const Properties *properties, uint64_t hash)
{
	for (size_t i = 0; i < properties->count; i++)
	{
		hash = hash_slice(slice_of_text(properties->entries[i].key), hash);
		hash = hash_slice(slice_of_text(properties->entries[i].value), hash);
	}
	return hash;
}

static const void *
make_config(MemPool *pool, void *arg)
{
	const char *location = arg;
	MemPool *scratch = pool_create(pool);
	TableProperties properties = table_properties_load(scratch, location);
	const Properties *hudi = &properties.hudi;
	const char *schema = setting_text(hudi, KEY_SCHEMA, NULL);
	TableConfig *config = POOL_NEW(pool, TableConfig);

	*config = (TableConfig){
		.location = pool_strdup(pool, location),
		.name = pool_strdup(pool, setting_text(hudi, KEY_NAME, "")),
		.version = read_version(scratch, hudi, location),
		.fingerprint = hash_properties(hudi, hash_properties(&properties.own, 0)),
		.merge_on_read = setting_is(hudi, KEY_TYPE, "MERGE_ON_READ"),
		.populate_meta_fields = setting_flag(hudi, KEY_META_FIELDS, true),
		.has_cdc = setting_flag(hudi, KEY_CDC, false),
		.cdc_mode = read_cdc_mode(hudi),
		.utc_timeline = setting_choice(hudi, KEY_TIMEZONE, "UTC", "LOCAL", false),
		.created_by_us = setting_flag(&properties.own, KEY_OWN_TABLE, false),
		.create_schema = schema != NULL ? pool_strdup(pool, schema) : NULL,
	};
	metadata_settings_read(pool, hudi, config);
	require_readable(scratch, hudi, location);
	read_folders(pool, hudi, config);
	key_settings_read(pool, &properties, config);
	merge_settings_read(pool, &properties, config);
	index_settings_read(pool, &properties, config);
	if (config->merge_on_read && config->merge_mode == MERGE_CUSTOM)
		refuse_reading(location,
					   "Logs can be merged by commit time or by event time. Copy the rows into "
					   "another table with Spark.",
					   pool_printf(scratch,
								   "it is a merge-on-read table whose records are merged by %s",
								   config->custom_merge));
	pool_destroy(scratch);
	return config;
}

/*
 * False unless the files can be told by their stamps. A miss opens them again, because only
 * table_properties_load() knows how to read them while Hudi replaces one.
 */
static bool
describe_files(MemPool *scratch, const char *location, ByteBuf *key)
{
	InputFile *hudi =
		storage_try_open(scratch, pool_printf(scratch, "%s/" PROPERTIES_FILE, location));
	FileStamp stamps[2] = {0};

	if (hudi == NULL || !input_stamp(hudi, &stamps[0]))
		return false;

	InputFile *own =
		storage_try_open(scratch, pool_printf(scratch, "%s/" OWN_PROPERTIES_FILE, location));

	if (own != NULL && !input_stamp(own, &stamps[1]))
		return false;
	buf_append(key, stamps, sizeof(stamps));
	buf_append_text(key, location);
	return true;
}

const TableConfig *
table_config_read(MemPool *pool, const char *location)
{
	MemPool *scratch = pool_create(pool);
	ByteBuf key = buf_new(scratch);
	const TableConfig *config =
		cache_is_on() && describe_files(scratch, location, &key)
			? cache_get(pool, buf_slice(&key), make_config, (void *) location)
			: make_config(pool, (void *) location);

	pool_destroy(scratch);
	return config;
}

void
table_refuse_writing(const TableConfig *config, const char *hint, const char *cause)
{
	fail_with_hint(SQLSTATE_NOT_SUPPORTED, hint, "cannot write to the Hudi table at \"%s\": %s",
				   config->location, cause);
}

static void
require_known_generator(const TableConfig *config)
{
	if (config->key_generator_name == NULL)
		table_refuse_writing(config, COPY_ROWS_HINT, "it does not record its key generator");
	if (config->key_generator == KEYGEN_OTHER)
		fail_with_hint(SQLSTATE_NOT_SUPPORTED, COPY_ROWS_HINT,
					   "cannot write to the Hudi table at \"%s\": its key generator %s is not "
					   "supported, or does not fit its fields",
					   config->location, config->key_generator_name);
}

void
table_config_require_writable(const TableConfig *config, MetadataPolicy policy)
{
	if (config->drops_partition_columns)
		table_refuse_writing(config, COPY_ROWS_HINT,
							 "its partition columns are dropped from its files");
	if (config->has_cdc && config->cdc_mode == CDC_UNKNOWN)
		table_refuse_writing(config, COPY_ROWS_HINT, "its " KEY_CDC_MODE " is not known");
	require_known_generator(config);
	index_settings_require_writable(config);

	/* Last, so that nobody gives up a metadata table only to be refused for another cause. */
	metadata_require_upkeep(config, policy, "write to");
}

static void
record_declared(MemPool *pool, void *arg)
{
	const TableConfig *config = arg;
	Properties kept = table_properties_load(pool, config->location).own;

	own_properties_write(pool, config, &kept);
}

void
table_config_declare(const TableConfig *declared)
{
	with_scratch_pool(record_declared, (void *) declared);
}

const char *
time_grain_name(TimeGrain grain)
{
	static const char *const names[] = {[GRAIN_YEAR] = "year",
										[GRAIN_MONTH] = "month",
										[GRAIN_DAY] = "day",
										[GRAIN_HOUR] = "hour",
										[GRAIN_OTHER] = NULL};

	return names[grain];
}
