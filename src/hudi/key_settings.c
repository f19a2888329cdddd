/* A table's key generator and its options, as each table version records them. */
#include "hudi/key_settings.h"

#define KEY_RECORD_KEY "hoodie.table.recordkey.fields"
#define KEY_PARTITION "hoodie.table.partition.fields"
#define KEY_GENERATOR "hoodie.table.keygenerator.class"
#define KEY_GENERATOR_TYPE "hoodie.table.keygenerator.type"
#define KEY_HIVE_STYLE "hoodie.datasource.write.hive_style_partitioning"
#define KEY_URL_ENCODE "hoodie.datasource.write.partitionpath.urlencode"

#define GENERATOR_PACKAGE "org.apache.hudi.keygen."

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

static KeyGenerator
named_generator(const Properties *properties)
{
	const char *class_name = setting(properties, KEY_GENERATOR, "");
	const char *type = setting(properties, KEY_GENERATOR_TYPE, "");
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

void
key_settings_read(MemPool *pool, const TableProperties *both, TableConfig *config)
{
	const Properties *properties = &both->hudi;

	config->key_generator = named_generator(properties);
	config->key_fields = setting_names(pool, properties, KEY_RECORD_KEY);
	if (config->key_generator != KEYGEN_NON_PARTITIONED)
		config->partition_fields = setting_names(pool, properties, KEY_PARTITION);
	if ((config->key_generator == KEYGEN_SIMPLE && usual_generator(config) != KEYGEN_SIMPLE) ||
		setting_is(properties, "hoodie.datasource.write.slash.separated.date.partitioning", "true"))
		config->key_generator = KEYGEN_OTHER;
	config->key_is_global =
		config->partition_fields.count == 0 || setting_is(&both->own, KEY_OWN_SCOPE, "global");
	config->hive_style_partitions = setting_is(properties, KEY_HIVE_STYLE, "true");
	config->url_encode_partitions = setting_is(properties, KEY_URL_ENCODE, "true");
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
key_settings_append(const TableConfig *config, const TableSchema *schema, ByteBuf *to)
{
	require_readable_partitions(config, schema);
	if (config->version >= 8)
		properties_append(to, KEY_GENERATOR_TYPE, generators[usual_generator(config)].type);
	else
		properties_append(to, KEY_GENERATOR, generators[usual_generator(config)].spark_class);
	properties_append(to, KEY_HIVE_STYLE, "true");
	properties_append(to, KEY_URL_ENCODE, "true");
	append_names(to, KEY_RECORD_KEY, config->key_fields);
	append_names(to, KEY_PARTITION, config->partition_fields);
}
