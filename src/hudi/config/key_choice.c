/*
 * Choosing a new table's key generator, such that Spark spells keys and folders as we do, and reads
 * the true values of partition columns.
 */
#include "hudi/config/key_settings.h"

/*
 * Each has a slash, which keeps Spark from taking the folder's name for the column's value. It
 * would then skip folders that hold rows of a query, and SQL would write to folders of its own.
 */
static const char *const time_formats[] = {[GRAIN_YEAR] = "yyyy/'all'",
										   [GRAIN_MONTH] = "yyyy/MM",
										   [GRAIN_DAY] = "yyyy/MM/dd",
										   [GRAIN_HOUR] = "yyyy/MM/dd/HH"};

/* Hudi has one format and one unit for all of a table's time folders. */
typedef struct PartitionChoice
{
	ByteBuf typed_fields;
	NameList day_fields;
	TimeGrain grain;
	const char *unit;
} PartitionChoice;

static _Noreturn void
refuse_partition(const TableConfig *config, int position, const char *cause, const char *hint)
{
	const char *grain = time_grain_name(partition_grain(config, position));

	fail_with_hint(SQLSTATE_NOT_SUPPORTED, hint,
				   "cannot partition Hudi table \"%s\" by %s%s%s \"%s\"", config->name,
				   grain != NULL ? grain : "", grain != NULL ? " of " : "", cause,
				   config->partition_fields.names[position]);
}

/* Spark takes such a column from the folder's name, and cannot parse what Hudi writes there. */
static void
require_plain_type(const TableConfig *config, int position, ValueKind kind)
{
	if (type_is_timestamp((ValueType){.kind = kind}))
		refuse_partition(config, position, "timestamp column",
						 "Spark would misread the column. Partition by day(column), or by its "
						 "year, month or hour.");
	if (kind == KIND_BINARY || kind == KIND_TIME)
		refuse_partition(config, position, kind == KIND_TIME ? "time column" : "binary column",
						 "Spark would misread the column.");
}

static void
choose_time_folder(const TableConfig *config, int position, ValueType type, PartitionChoice *choice)
{
	TimeGrain grain = partition_grain(config, position);
	const char *unit = type.kind == KIND_DATE                    ? "days"
					   : type.precision == MILLISECOND_PRECISION ? "milliseconds"
																 : "microseconds";

	if (type.kind != KIND_DATE && !type_is_timestamp(type))
		refuse_partition(config, position, "column",
						 "The column must be a date, timestamp or timestamptz.");
	if (type.kind == KIND_DATE && grain == GRAIN_HOUR)
		refuse_partition(config, position, "date column", "A date has no hours.");
	if (choice->unit != NULL && (choice->grain != grain || strcmp(choice->unit, unit) != 0))
		refuse_partition(config, position, "a second column",
						 "Hudi names all of a table's time folders alike: take the same part of "
						 "columns of the same type.");
	choice->grain = grain;
	choice->unit = unit;
}

static PartitionChoice
choose_partitions(MemPool *pool, const TableConfig *config, const TableSchema *schema)
{
	PartitionChoice choice = {.typed_fields = buf_new(pool)};

	for (int i = 0; i < config->partition_fields.count; i++)
	{
		const char *name = config->partition_fields.names[i];
		int column = schema_find(schema, name);
		ValueType type =
			column >= 0 ? schema->fields[column].type : (ValueType){.kind = KIND_OTHER};
		TimeGrain grain = partition_grain(config, i);
		bool is_own_day = grain == GRAIN_DAY && type.kind == KIND_DATE;
		bool is_timed = grain != GRAIN_NONE && !is_own_day;

		for (int earlier = 0; earlier < i; earlier++)
			if (strcmp(config->partition_fields.names[earlier], name) == 0)
				refuse_partition(
					config, i, "repeated column",
					"Name the column once. Folders by day lie within folders by month and year.");
		if (is_timed)
			choose_time_folder(config, i, type, &choice);
		else
			require_plain_type(config, i, type.kind);
		if (is_own_day)
			*POOL_PUSH(pool, choice.day_fields.names, choice.day_fields.count) = name;
		buf_append_text(&choice.typed_fields, pool_printf(pool, "%s%s:%s", i > 0 ? "," : "", name,
														  is_timed ? "TIMESTAMP" : "SIMPLE"));
	}
	return choice;
}

/*
 * Under the timestamp generator Spark reads the column as text, or fails. The custom one names
 * folders by the same code, and has Spark read the column from the files.
 */
static KeyGenerator
choose_generator(const TableConfig *config, const PartitionChoice *choice)
{
	if (choice->unit != NULL)
		return KEYGEN_CUSTOM;
	if (config->partition_fields.count == 0)
		return KEYGEN_NON_PARTITIONED;
	if (config->partition_fields.count == 1 && config->key_fields.count <= 1)
		return KEYGEN_SIMPLE;
	return KEYGEN_COMPLEX;
}

static void
append_time_settings(PartitionChoice *choice, ByteBuf *to)
{
	properties_append(to, KEY_WRITER_PARTITION, buf_text(&choice->typed_fields));
	properties_append(to, TIME_SETTING "timestamp.type", "SCALAR");
	properties_append(to, TIME_SETTING "timestamp.scalar.time.unit", choice->unit);
	properties_append(to, TIME_SETTING "output.dateformat", time_formats[choice->grain]);
	properties_append(to, TIME_SETTING "timezone", "UTC");
}

/*
 * Hudi 0.15 and 1.0 can only spell such a key "1", and later releases can be told to. Version 9
 * must have "id:1", so Spark is also told not to upgrade the table.
 */
static void
append_bare_complex_key(int version, ByteBuf *to)
{
	properties_append(to, KEY_BARE_COMPLEX, "true");
	properties_append(to, "hoodie.write.complex.keygen.validation.enable", "false");
	properties_append(to, "hoodie.write.auto.upgrade", "false");
	properties_append(to, "hoodie.write.table.version", pool_printf(to->pool, "%d", version));
}

void
key_settings_choose(const TableConfig *config, const TableSchema *schema, ByteBuf *hudi,
					ByteBuf *own)
{
	PartitionChoice choice = choose_partitions(hudi->pool, config, schema);
	KeyGenerator generator = choose_generator(config, &choice);

	key_generator_append(generator, config->version, hudi);
	properties_append(hudi, KEY_HIVE_STYLE, "true");

	/* It would apply to the slashes of time folders too. */
	properties_append(hudi, KEY_URL_ENCODE, generator == KEYGEN_CUSTOM ? "false" : "true");
	append_names(hudi, KEY_RECORD_KEY, config->key_fields);
	if (generator == KEYGEN_CUSTOM && config->version >= 8)
		properties_append(hudi, KEY_PARTITION, buf_text(&choice.typed_fields));
	else
		append_names(hudi, KEY_PARTITION, config->partition_fields);
	if (generator == KEYGEN_CUSTOM)
	{
		append_time_settings(&choice, hudi);
		append_time_settings(&choice, own);
	}
	if (generator == KEYGEN_COMPLEX && config->key_fields.count == 1 && config->version < 9)
		append_bare_complex_key(config->version, hudi);
	append_names(own, KEY_OWN_DAYS, choice.day_fields);
}
