/* A table's key generator and its options, as each table version records them. */
#include "hudi/config/key_settings.h"

#include <strings.h>

#include "hudi/keys/time_pattern.h"

#define GENERATOR_PACKAGE "org.apache.hudi.keygen."
#define OLD_TIME_SETTING "hoodie.deltastreamer.keygen.timebased."
#define INPUT_FORMATS "input.dateformat"
#define USUAL_TIME_PARSER GENERATOR_PACKAGE "parser.HoodieDateTimeParser"

static const struct
{
	const char *class_prefix;
	const char *type;
} generators[KEYGEN_OTHER] = {
	[KEYGEN_NON_PARTITIONED] = {"Nonpartitioned", "NON_PARTITION"},
	[KEYGEN_SIMPLE] = {"Simple", "SIMPLE"},
	[KEYGEN_COMPLEX] = {"Complex", "COMPLEX"},
	[KEYGEN_TIMESTAMP] = {"TimestampBased", "TIMESTAMP"},
	[KEYGEN_CUSTOM] = {"Custom", "CUSTOM"},
};

void
key_generator_append(KeyGenerator generator, int version, ByteBuf *to)
{
	if (version >= 8)
		properties_append(to, KEY_GENERATOR_TYPE, generators[generator].type);
	else
		properties_append(to, KEY_GENERATOR,
						  pool_printf(to->pool, GENERATOR_PACKAGE "%sKeyGenerator",
									  generators[generator].class_prefix));
}

/* Whether the text is the stem and then one of the two endings, in any case. */
static bool
is_either(const char *text, const char *stem, const char *ending, const char *other_ending)
{
	size_t length = strlen(stem);

	return strncasecmp(text, stem, length) == 0 &&
		   (strcasecmp(text + length, ending) == 0 || strcasecmp(text + length, other_ending) == 0);
}

/* By its class or its type. Each has a twin for engines other than Spark. */
static KeyGenerator
generator_called(const char *name)
{
	size_t package_length = strlen(GENERATOR_PACKAGE);
	bool is_class = strncmp(name, GENERATOR_PACKAGE, package_length) == 0;
	KeyGenerator generator = 0;

	for (; generator < KEYGEN_OTHER; generator++)
		if (is_class ? is_either(name + package_length, generators[generator].class_prefix,
								 "KeyGenerator", "AvroKeyGenerator")
					 : is_either(name, generators[generator].type, "", "_AVRO"))
			break;
	return generator;
}

static void
read_generator(MemPool *pool, const Properties *hudi, TableConfig *config)
{
	const char *name = setting(hudi, KEY_GENERATOR, setting(hudi, KEY_GENERATOR_TYPE, NULL));
	KeyGenerator generator = name != NULL ? generator_called(name) : KEYGEN_OTHER;

	config->key_fields = setting_names(pool, hudi, KEY_RECORD_KEY);
	if (generator != KEYGEN_NON_PARTITIONED)
		config->partition_fields = setting_names(pool, hudi, KEY_PARTITION);
	if ((generator == KEYGEN_SIMPLE || generator == KEYGEN_TIMESTAMP) &&
		(config->key_fields.count > 1 || config->partition_fields.count != 1))
		generator = KEYGEN_OTHER;
	config->key_generator = generator;
	config->key_generator_name = name != NULL ? pool_strdup(pool, name) : NULL;
}

/* Hudi 0.x drops some of them whenever Spark SQL declares the table, so ours have a copy. */
static const char *
time_setting(MemPool *pool, const TableProperties *properties, const char *name,
			 const char *fallback)
{
	const char *key = pool_printf(pool, TIME_SETTING "%s", name);

	/* These are a list and its delimiter, in which blanks are usual. */
	const char *(*get)(const Properties *, const char *, const char *) =
		strncmp(name, INPUT_FORMATS, strlen(INPUT_FORMATS)) == 0 ? setting_text : setting;
	const char *old = get(&properties->hudi, pool_printf(pool, OLD_TIME_SETTING "%s", name), NULL);
	const char *value =
		get(&properties->hudi, key, old != NULL ? old : get(&properties->own, key, NULL));

	return value != NULL ? pool_strdup(pool, value) : fallback;
}

static void
read_time_settings(MemPool *pool, const TableProperties *properties, TimeSettings *time)
{
	const char *parser =
		setting(&properties->hudi, "hoodie.keygen.datetime.parser.class",
				setting(&properties->hudi, "hoodie.deltastreamer.keygen.datetime.parser.class",
						USUAL_TIME_PARSER));

	time->type = time_setting(pool, properties, "timestamp.type", NULL);
	time->unit = time_setting(pool, properties, "timestamp.scalar.time.unit", NULL);
	time->input_formats = time_setting(pool, properties, INPUT_FORMATS, NULL);
	time->delimiter = time_setting(pool, properties, INPUT_FORMATS ".list.delimiter.regex", NULL);
	time->output_format = time_setting(pool, properties, "output.dateformat", NULL);
	time->input_zone = time_setting(pool, properties, "timezone",
									time_setting(pool, properties, "input.timezone", NULL));
	time->output_zone = time_setting(pool, properties, "timezone",
									 time_setting(pool, properties, "output.timezone", NULL));
	if (strcmp(parser, USUAL_TIME_PARSER) != 0)
		time->obstacle = pool_printf(pool, "its times are parsed by %s", parser);
}

/* From a list such as "city:SIMPLE,ts:TIMESTAMP". False unless it gives each field a type. */
static bool
parse_field_types(const char *text, NameList fields, bool *is_timed)
{
	for (int i = 0; i < fields.count; i++)
	{
		size_t length = strlen(fields.names[i]);

		text += strspn(text, ", \t");
		if (strncmp(text, fields.names[i], length) != 0)
			return false;
		is_timed[i] = strncasecmp(text + length, ":TIMESTAMP", strlen(":TIMESTAMP")) == 0;
		if (!is_timed[i] && strncasecmp(text + length, ":SIMPLE", strlen(":SIMPLE")) != 0)
			return false;
		text += strcspn(text, ",");
	}
	return true;
}

/* Version 6 has no place for the types of the custom generator's fields. */
static void
read_timed_fields(MemPool *pool, const TableProperties *properties, TableConfig *config)
{
	NameList fields = config->partition_fields;
	bool *is_timed = POOL_ARRAY(pool, bool, (size_t) fields.count);
	const char *written = setting_text(&properties->hudi, KEY_WRITER_PARTITION,
									   setting_text(&properties->own, KEY_WRITER_PARTITION, ""));

	config->time.is_timed = is_timed;
	if (config->key_generator == KEYGEN_CUSTOM &&
		(parse_field_types(setting_text(&properties->hudi, KEY_PARTITION, ""), fields, is_timed) ||
		 parse_field_types(written, fields, is_timed)))
		return;
	for (int i = 0; i < fields.count; i++)
		is_timed[i] = true;
	if (config->key_generator == KEYGEN_CUSTOM)
		config->time.obstacle = "it does not record " KEY_WRITER_PARTITION
								", which says what the custom key generator makes of each field";
}

static void
read_grains(MemPool *pool, const TableProperties *properties, TableConfig *config)
{
	const TimeSettings *time = &config->time;
	const TimePattern *pattern = time->obstacle == NULL && time->output_format != NULL
									 ? time_pattern_compile(pool, time->output_format)
									 : NULL;
	NameList days = setting_names(pool, &properties->own, KEY_OWN_DAYS);
	TimeGrain *grains = POOL_ARRAY(pool, TimeGrain, (size_t) config->partition_fields.count);

	for (int i = 0; i < config->partition_fields.count; i++)
	{
		if (partition_is_timed(config, i))
			grains[i] = pattern != NULL ? time_pattern_grain(pattern) : GRAIN_OTHER;
		for (int day = 0; day < days.count; day++)
			if (strcmp(days.names[day], config->partition_fields.names[i]) == 0)
				grains[i] = GRAIN_DAY;
	}
	config->partition_grains = grains;
}

/*
 * Before version 9, some releases spell a complex key of one field "id:1" and others "1". Hudi
 * records neither, but follows the writer's option if it finds that among the properties.
 */
static KeyStyle
read_key_style(const Properties *hudi, const TableConfig *config)
{
	if (config->key_fields.count != 1 || config->key_generator != KEYGEN_COMPLEX)
		return config->key_fields.count > 1 ? KEYS_NAMED : KEYS_BARE;
	if (config->version >= 9)
		return KEYS_NAMED;
	if (setting(hudi, KEY_BARE_COMPLEX, NULL) != NULL)
		return setting_flag(hudi, KEY_BARE_COMPLEX, false) ? KEYS_BARE : KEYS_NAMED;
	return config->created_by_us ? KEYS_BARE : KEYS_EITHER;
}

void
key_settings_read(MemPool *pool, const TableProperties *properties, TableConfig *config)
{
	const Properties *hudi = &properties->hudi;

	read_generator(pool, hudi, config);
	config->key_style = read_key_style(hudi, config);
	config->key_is_global = config->partition_fields.count == 0 ||
							setting_is(&properties->own, KEY_OWN_SCOPE, "global");
	config->hive_style_partitions = setting_flag(hudi, KEY_HIVE_STYLE, false);
	config->url_encode_partitions = setting_flag(hudi, KEY_URL_ENCODE, false);
	config->drops_partition_columns =
		config->partition_fields.count > 0 && setting_flag(hudi, KEY_DROP_PARTITION, false);
	config->slash_separated_dates =
		setting_flag(hudi, "hoodie.datasource.write.slash.separated.date.partitioning", false);
	if (config->key_generator == KEYGEN_TIMESTAMP || config->key_generator == KEYGEN_CUSTOM)
	{
		read_time_settings(pool, properties, &config->time);
		read_timed_fields(pool, properties, config);
	}
	read_grains(pool, properties, config);
}
