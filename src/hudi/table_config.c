/* A table's fixed settings: .hoodie/hoodie.properties. */
#include "hudi/table_config.h"

#include <libdeflate.h>
#include <strings.h>

#include "base/scratch.h"
#include "hudi/properties.h"
#include "storage/storage.h"

#define PROPERTIES_FILE HOODIE_FOLDER "/hoodie.properties"
#define BACKUP_FILE PROPERTIES_FILE ".backup"

#define KEY_NAME "hoodie.table.name"
#define KEY_TYPE "hoodie.table.type"
#define KEY_VERSION "hoodie.table.version"
#define KEY_LAYOUT_VERSION "hoodie.timeline.layout.version"
#define KEY_CHECKSUM "hoodie.table.checksum"
#define KEY_BASE_FORMAT "hoodie.table.base.file.format"
#define KEY_RECORD_KEY "hoodie.table.recordkey.fields"
#define KEY_PARTITION "hoodie.table.partition.fields"
#define KEY_PRECOMBINE "hoodie.table.precombine.field"
#define KEY_GENERATOR "hoodie.table.keygenerator.class"
#define KEY_HIVE_STYLE "hoodie.datasource.write.hive_style_partitioning"
#define KEY_URL_ENCODE "hoodie.datasource.write.partitionpath.urlencode"
#define KEY_DROP_PARTITION "hoodie.datasource.write.drop.partition.columns"
#define KEY_META_FIELDS "hoodie.populate.meta.fields"
#define KEY_TIMEZONE "hoodie.table.timeline.timezone"
#define KEY_SCHEMA "hoodie.table.create.schema"
#define KEY_OWN_VERSION "hudi_fdw.format.version"
#define KEY_OWN_SCOPE "hudi_fdw.key.scope"
#define KEY_OWN_ORDERING "hudi_fdw.ordering.fields"

#define TABLE_VERSION 6
#define OWN_VERSION "1"
#define GENERATOR_PACKAGE "org.apache.hudi.keygen."

/* Hudi replaces the file in several steps, and a reader can fall between each two. */
#define READ_ATTEMPTS 3

static const struct
{
	const char *spark_class;
	const char *avro_class;
	const char *type;
} generators[KEYGEN_OTHER] = {
	[KEYGEN_NON_PARTITIONED] = {GENERATOR_PACKAGE "NonpartitionedKeyGenerator",
								GENERATOR_PACKAGE "NonpartitionedAvroKeyGenerator",
								"NON_PARTITION"},
	[KEYGEN_SIMPLE] = {GENERATOR_PACKAGE "SimpleKeyGenerator",
					   GENERATOR_PACKAGE "SimpleAvroKeyGenerator", "SIMPLE"},
	[KEYGEN_COMPLEX] = {GENERATOR_PACKAGE "ComplexKeyGenerator",
						GENERATOR_PACKAGE "ComplexAvroKeyGenerator", "COMPLEX"},
};

static const char *
setting(const Properties *properties, const char *key, const char *fallback)
{
	const char *value = properties_get(properties, key);

	return value != NULL && value[0] != '\0' ? value : fallback;
}

static bool
setting_is(const Properties *properties, const char *key, const char *value)
{
	return strcasecmp(setting(properties, key, ""), value) == 0;
}

static const char *
checksum_of(MemPool *pool, const char *database, const char *name)
{
	const char *text = pool_printf(pool, "%s.%s", database, name);

	return pool_printf(pool, "%u", libdeflate_crc32(0, text, strlen(text)));
}

/* What is wrong with this copy of the properties, or NULL. */
static const char *
find_damage(MemPool *pool, Slice text, Properties *properties)
{
	if (!properties_parse(pool, text, properties))
		return "it is not a Java properties file";

	const char *name = setting(properties, KEY_NAME, NULL);
	const char *database = setting(properties, "hoodie.database.name", "");
	const char *checksum = setting(properties, KEY_CHECKSUM, NULL);

	if (name == NULL)
		return KEY_NAME " is missing";
	if (checksum != NULL && strcmp(checksum, checksum_of(pool, database, name)) != 0)
		return KEY_CHECKSUM " does not match the table's name";
	return NULL;
}

static Properties
load_properties(MemPool *pool, const char *location)
{
	const char *path = pool_printf(pool, "%s/" PROPERTIES_FILE, location);
	const char *damage = NULL;

	for (int i = 0; i < READ_ATTEMPTS; i++)
	{
		Properties current;
		Properties backup;
		Slice text;
		bool found = storage_read_file(pool, path, &text);

		damage = found ? find_damage(pool, text, &current) : NULL;

		bool sound = found && damage == NULL;

		/* A file without a checksum may be half written, but only while there is a backup. */
		if (sound && properties_get(&current, KEY_CHECKSUM) != NULL)
			return current;
		if (storage_read_file(pool, pool_printf(pool, "%s/" BACKUP_FILE, location), &text) &&
			find_damage(pool, text, &backup) == NULL)
			return backup;
		if (sound)
			return current;
	}
	if (damage != NULL)
		fail_damaged(path, "%s", damage);
	fail_with_hint(SQLSTATE_UNDEFINED_FILE, "A Hudi table's folder holds " PROPERTIES_FILE ".",
				   "there is no Hudi table at \"%s\"", location);
}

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
refuse_reading(const char *location, const char *cause)
{
	fail_with_hint(SQLSTATE_NOT_SUPPORTED,
				   "Only copy-on-write tables of version 6 with Parquet base files are supported.",
				   "cannot read the Hudi table at \"%s\": %s", location, cause);
}

static void
require_readable(MemPool *pool, const Properties *properties, const char *location)
{
	const char *version = setting(properties, KEY_VERSION, "0");
	const char *type = setting(properties, KEY_TYPE, "COPY_ON_WRITE");
	const char *format = setting(properties, KEY_BASE_FORMAT, "PARQUET");
	const char *layout = setting(properties, KEY_LAYOUT_VERSION, "1");
	const char *own_version = setting(properties, KEY_OWN_VERSION, OWN_VERSION);

	if (strcasecmp(type, "MERGE_ON_READ") == 0)
		refuse_reading(location, "it is a merge-on-read table");
	if (strcasecmp(type, "COPY_ON_WRITE") != 0)
		refuse_reading(location, pool_printf(pool, "its table type is %s", type));
	if (strcmp(version, pool_printf(pool, "%d", TABLE_VERSION)) != 0)
		refuse_reading(location, pool_printf(pool, "it has table version %s", version));
	if (strcmp(layout, "1") != 0)
		refuse_reading(location, pool_printf(pool, "it has timeline layout version %s", layout));
	if (strcasecmp(format, "PARQUET") != 0)
		refuse_reading(location, pool_printf(pool, "its base files are %s", format));
	if (setting_is(properties, "hoodie.table.multiple.base.file.formats.enable", "true"))
		refuse_reading(location, "its base files have several formats");
	if (setting(properties, "hoodie.bootstrap.base.path", NULL) != NULL)
		refuse_reading(location, "it is a bootstrap table, whose rows are kept elsewhere");
	if (setting_is(properties, KEY_DROP_PARTITION, "true"))
		refuse_reading(location, "its partition columns are dropped from its files");
	if (strcmp(own_version, OWN_VERSION) != 0)
		fail_with_hint(SQLSTATE_NOT_SUPPORTED, "Upgrade hudi_fdw.",
					   "cannot read the Hudi table at \"%s\": it has " KEY_OWN_VERSION " %s",
					   location, own_version);
}

/* Drops spaces, and the ":type" that the custom key generator puts after a partition field. */
static NameList
parse_names(MemPool *pool, const char *text)
{
	NameList list = {0};

	for (text += strspn(text, ", \t"); *text != '\0'; text += strspn(text, ", \t"))
	{
		*POOL_PUSH(pool, list.names, list.count) = pool_strndup(pool, text, strcspn(text, ",: \t"));
		text += strcspn(text, ",");
	}
	return list;
}

static NameList
read_ordering_fields(MemPool *pool, const Properties *properties)
{
	NameList hudi = parse_names(pool, setting(properties, KEY_PRECOMBINE, ""));
	NameList own = parse_names(pool, setting(properties, KEY_OWN_ORDERING, ""));

	/* Our longer list holds until another engine changes the field that it starts with. */
	return hudi.count == 1 && own.count > 1 && strcmp(own.names[0], hudi.names[0]) == 0 ? own
																						: hudi;
}

static KeyGenerator
named_generator(const Properties *properties)
{
	const char *class_name = setting(properties, KEY_GENERATOR, "");
	const char *type = setting(properties, "hoodie.table.keygenerator.type", "");
	KeyGenerator generator = 0;

	for (; generator < KEYGEN_OTHER; generator++)
		if (strcmp(class_name, generators[generator].spark_class) == 0 ||
			strcmp(class_name, generators[generator].avro_class) == 0 ||
			(class_name[0] == '\0' && strcmp(type, generators[generator].type) == 0))
			break;
	return generator;
}

/* The generator that Hudi infers from the fields. */
static KeyGenerator
usual_generator(const TableConfig *config)
{
	if (config->partition_fields.count == 0)
		return KEYGEN_NON_PARTITIONED;
	if (config->partition_fields.count == 1 && config->key_fields.count <= 1)
		return KEYGEN_SIMPLE;
	return KEYGEN_COMPLEX;
}

static void
read_key_settings(MemPool *pool, const Properties *properties, TableConfig *config)
{
	config->key_generator = named_generator(properties);
	config->key_fields = parse_names(pool, setting(properties, KEY_RECORD_KEY, ""));
	if (config->key_generator != KEYGEN_NON_PARTITIONED)
		config->partition_fields = parse_names(pool, setting(properties, KEY_PARTITION, ""));
	if ((config->key_generator == KEYGEN_SIMPLE && usual_generator(config) != KEYGEN_SIMPLE) ||
		setting_is(properties, "hoodie.datasource.write.slash.separated.date.partitioning", "true"))
		config->key_generator = KEYGEN_OTHER;
	config->key_is_global =
		config->partition_fields.count == 0 || setting_is(properties, KEY_OWN_SCOPE, "global");
	config->hive_style_partitions = setting_is(properties, KEY_HIVE_STYLE, "true");
	config->url_encode_partitions = setting_is(properties, KEY_URL_ENCODE, "true");
}

TableConfig *
table_config_read(MemPool *pool, const char *location)
{
	MemPool *scratch = pool_create(pool);
	Properties properties = load_properties(scratch, location);
	const char *schema = setting(&properties, KEY_SCHEMA, NULL);
	TableConfig *config = POOL_NEW(pool, TableConfig);

	require_readable(scratch, &properties, location);
	*config = (TableConfig){
		.location = pool_strdup(pool, location),
		.name = pool_strdup(pool, setting(&properties, KEY_NAME, "")),
		.version = TABLE_VERSION,
		.timeline_folder = pool_printf(pool, "%s/" HOODIE_FOLDER, location),
		.history_folder = pool_printf(pool, "%s/" ARCHIVE_FOLDER, location),
		.ordering_fields = read_ordering_fields(pool, &properties),
		.populate_meta_fields = !setting_is(&properties, KEY_META_FIELDS, "false"),
		.has_metadata_table =
			!setting_is(&properties, "hoodie.table.metadata.partitions", "") ||
			!setting_is(&properties, "hoodie.table.metadata.partitions.inflight", ""),
		.has_cdc = setting_is(&properties, "hoodie.table.cdc.enabled", "true"),
		.has_bucket_index = setting_is(&properties, "hoodie.index.type", "BUCKET"),
		.utc_timeline = setting_is(&properties, KEY_TIMEZONE, "UTC"),
		.created_by_us = setting(&properties, KEY_OWN_VERSION, NULL) != NULL,
		.create_schema = schema != NULL ? pool_strdup(pool, schema) : NULL,
	};
	read_key_settings(pool, &properties, config);
	pool_destroy(scratch);
	return config;
}

static _Noreturn void
refuse_writing(const TableConfig *config, const char *cause, const char *hint)
{
	fail_with_hint(SQLSTATE_NOT_SUPPORTED, hint, "cannot write to the Hudi table at \"%s\": %s",
				   config->location, cause);
}

void
table_config_require_writable(const TableConfig *config, bool drops_metadata_table)
{
	const char *copy_hint = "Copy its rows into a new table, and write to that.";

	if (config->has_metadata_table)
		refuse_writing(config, "it has a metadata table, which the write would leave stale",
					   "A Spark write with hoodie.metadata.enable=false removes it.");
	if (config->has_cdc)
		refuse_writing(config, "it keeps change data capture (CDC) logs", copy_hint);
	if (!config->populate_meta_fields)
		refuse_writing(config, "it does not populate Hudi's meta fields", copy_hint);
	if (config->has_bucket_index)
		refuse_writing(config, "it has a bucket index", copy_hint);
	if (config->key_generator == KEYGEN_OTHER)
		refuse_writing(config, "its key generator is not supported, or is not recorded", copy_hint);

	/* Some releases of Hudi write "id:1" and others "1", and the table does not say which. */
	if (config->key_generator == KEYGEN_COMPLEX && config->key_fields.count == 1 &&
		!config->created_by_us)
		refuse_writing(config,
					   "it uses the complex key generator with one key field, whose keys Hudi's "
					   "releases spell differently",
					   copy_hint);
}

static void
append_names(ByteBuf *to, const char *key, NameList list)
{
	ByteBuf joined = buf_new(to->pool);

	for (int i = 0; i < list.count; i++)
	{
		buf_append_text(&joined, i > 0 ? "," : "");
		buf_append_text(&joined, list.names[i]);
	}
	if (list.count > 0)
		properties_append(to, key, buf_text(&joined));
}

static void
append_merge_rule(ByteBuf *to, NameList ordering)
{
	properties_append(to, "hoodie.compaction.payload.class",
					  ordering.count > 0
						  ? "org.apache.hudi.common.model.DefaultHoodieRecordPayload"
						  : "org.apache.hudi.common.model.OverwriteWithLatestAvroPayload");

	/* Version 6 has room for one field. */
	append_names(to, KEY_PRECOMBINE, (NameList){ordering.names, LESSER(ordering.count, 1)});
	if (ordering.count > 1)
		append_names(to, KEY_OWN_ORDERING, ordering);
}

static Slice
format_properties(MemPool *pool, const TableConfig *config)
{
	ByteBuf text = buf_new(pool);
	const Property entries[] = {
		{KEY_NAME, config->name},
		{KEY_TYPE, "COPY_ON_WRITE"},
		{KEY_VERSION, pool_printf(pool, "%d", TABLE_VERSION)},
		{KEY_LAYOUT_VERSION, "1"},
		{KEY_TIMEZONE, "UTC"},
		{KEY_BASE_FORMAT, "PARQUET"},
		{"hoodie.archivelog.folder", "archived"},
		{KEY_META_FIELDS, "true"},
		{KEY_GENERATOR, generators[usual_generator(config)].spark_class},
		{KEY_HIVE_STYLE, "true"},
		{KEY_URL_ENCODE, "true"},
		{KEY_DROP_PARTITION, "false"},
		{KEY_SCHEMA, config->create_schema},
		{KEY_OWN_VERSION, OWN_VERSION},
		{KEY_OWN_SCOPE, config->key_is_global ? "global" : "partition"},
	};

	for (size_t i = 0; i < COUNT_OF(entries); i++)
		properties_append(&text, entries[i].key, entries[i].value);
	append_names(&text, KEY_RECORD_KEY, config->key_fields);
	append_names(&text, KEY_PARTITION, config->partition_fields);
	append_merge_rule(&text, config->ordering_fields);
	properties_append(&text, KEY_CHECKSUM, checksum_of(pool, "", config->name));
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
	static const char *const folders[] = {ARCHIVE_FOLDER, HOODIE_FOLDER "/.aux",
										  HOODIE_FOLDER "/.schema", HOODIE_FOLDER "/.temp"};
	const TableConfig *config = arg;
	const char *path = pool_printf(pool, "%s/" PROPERTIES_FILE, config->location);
	const char *backup = pool_printf(pool, "%s/" BACKUP_FILE, config->location);

	if (storage_list_unsorted(pool, config->location).count > 0)
		fail_not_empty(config->location);
	for (size_t i = 0; i < COUNT_OF(folders); i++)
		storage_make_folder(pool_printf(pool, "%s/%s", config->location, folders[i]));

	/* Only one creator at a time can hold the backup's name, so none replaces another's table. */
	storage_write_file(backup, format_properties(pool, config));
	if (storage_exists(path))
	{
		storage_remove(backup);
		fail_not_empty(config->location);
	}
	storage_rename(backup, path);
	storage_sync_folder(pool_printf(pool, "%s/" HOODIE_FOLDER, config->location));
}

/* Spark takes a partition column from the folder's name, and cannot parse Hudi's microseconds. */
static void
require_readable_partitions(const TableConfig *config, const TableSchema *schema)
{
	for (int i = 0; i < config->partition_fields.count; i++)
	{
		const char *name = config->partition_fields.names[i];
		int column = schema_find(schema, name);
		ValueKind kind = column >= 0 ? schema->fields[column].type.kind : KIND_OTHER;

		if (kind == KIND_TIMESTAMP || kind == KIND_TIMESTAMPTZ)
			fail_with_hint(SQLSTATE_NOT_SUPPORTED,
						   "Spark would misread the column. Partition by a date column instead.",
						   "cannot partition Hudi table \"%s\" by timestamp column \"%s\"",
						   config->name, name);
	}
}

void
table_config_create(const TableConfig *wanted, const TableSchema *schema)
{
	TableConfig config = *wanted;

	require_readable_partitions(wanted, schema);
	config.create_schema = schema->avro;
	with_scratch_pool(create_table, &config);
}
