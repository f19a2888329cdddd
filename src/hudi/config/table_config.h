/* A table's fixed settings: .hoodie/hoodie.properties. */
#pragma once

#include "hudi/schema/schema.h"

/* Relative to the table. */
#define HOODIE_FOLDER ".hoodie"
#define ARCHIVE_FOLDER HOODIE_FOLDER "/archived"
#define OWN_FOLDER HOODIE_FOLDER "/.hudi_fdw" /* all that other engines do not know */

typedef struct NameList
{
	const char **names;
	int count;
} NameList;

typedef enum KeyGenerator
{
	KEYGEN_NON_PARTITIONED,
	KEYGEN_SIMPLE,
	KEYGEN_COMPLEX,
	KEYGEN_TIMESTAMP,
	KEYGEN_CUSTOM, /* Hudi's own CustomKeyGenerator, which has plain and time folders */
	KEYGEN_OTHER
} KeyGenerator;

typedef enum KeyStyle
{
	KEYS_BARE,  /* "1" */
	KEYS_NAMED, /* "a:1,b:2" */
	KEYS_EITHER /* only the stored keys tell */
} KeyStyle;

/* Which of two records of one key stands, when a log is merged. */
typedef enum MergeMode
{
	MERGE_BY_COMMIT_TIME,
	MERGE_BY_EVENT_TIME, /* by the ordering fields, of which there is at least one */
	MERGE_CUSTOM         /* by Java code, or by settings that we do not follow */
} MergeMode;

typedef enum IndexType
{
	INDEX_RECORD,
	INDEX_BLOOM,
	INDEX_SIMPLE,
	INDEX_BUCKET
} IndexType;

/* What a change log holds of each change. Readers take the rest from the base files. */
typedef enum CdcMode
{
	CDC_BEFORE_AFTER,
	CDC_BEFORE,
	CDC_KEY_ONLY,
	CDC_UNKNOWN
} CdcMode;

/* How keys are found, and for a bucket index where new ones go. */
typedef struct IndexChoice
{
	IndexType type;
	uint32_t buckets;
	NameList bucket_fields; /* the key fields that are hashed; none for all of them */

	/* For bloom: asks the metadata table's record index first, which has one place for a key. */
	bool asks_metadata_table;
} IndexChoice;

/* The most that the eight digits of a bucket's file id can number. */
#define MAX_BUCKETS 100000000

typedef enum BucketScheme
{
	BUCKETS_FIXED,
	BUCKETS_CONSISTENT_HASH,
	BUCKETS_BY_PARTITION
} BucketScheme;

/* What of a partition field's value names its folder. */
typedef enum TimeGrain
{
	GRAIN_NONE, /* the value itself */
	GRAIN_YEAR,
	GRAIN_MONTH,
	GRAIN_DAY,
	GRAIN_HOUR,
	GRAIN_OTHER /* another engine's time folder that is none of those */
} TimeGrain;

#define TIME_SETTING "hoodie.keygen.timebased."

/* The options of the timestamp key generator. NULL is for what the table does not record. */
typedef struct TimeSettings
{
	const bool *is_timed; /* whether they apply to each partition field; NULL for none */
	const char *type;
	const char *unit;
	const char *input_formats;
	const char *delimiter;
	const char *input_zone;
	const char *output_format;
	const char *output_zone;
	const char *obstacle; /* why they cannot be followed, whatever they are */
} TimeSettings;

/* The parts of Hudi's metadata table that we can keep. */
typedef enum MetadataPart
{
	PART_FILES,
	PART_COLUMN_STATS,
	PART_PARTITION_STATS,
	PART_RECORD_INDEX,
	PART_COUNT
} MetadataPart;

/* What a writer or a service does about that table. */
typedef enum MetadataPolicy
{
	METADATA_KEEP,
	METADATA_DROP,
	METADATA_CREATE, /* and keep */
	METADATA_REFUSE  /* for work that cannot keep it, and may not drop it */
} MetadataPolicy;

typedef struct TableConfig
{
	const char *location; /* the table's folder, without a trailing slash */
	const char *name;
	const char *timeline_folder; /* absolute */
	const char *history_folder;  /* absolute; where the timeline is archived */
	const char *create_schema;   /* Avro JSON, or NULL */
	uint64_t fingerprint;        /* changes with any property */
	int version;
	bool merge_on_read;
	bool populate_meta_fields;
	bool has_cdc;
	bool utc_timeline;
	bool created_by_us;

	bool has_metadata_table;
	bool has_part[PART_COUNT];  /* those that are built, and that we can keep */
	const char *metadata_parts; /* the names of all, for messages */
	const char *unkept_parts;   /* those of the rest */

	CdcMode cdc_mode; /* if it has_cdc */
	MergeMode merge_mode;
	NameList ordering_fields;
	const char *custom_merge; /* names the class or setting behind MERGE_CUSTOM, for the refusal */
	const char *delete_field; /* NULL, or a record is a delete if this field is delete_marker */
	const char *delete_marker;

	NameList key_fields; /* none: keys are generated */
	NameList partition_fields;
	const TimeGrain *partition_grains; /* of each partition field, or NULL; see partition_grain() */
	TimeSettings time;
	const char *key_generator_name; /* as recorded, or NULL */
	KeyGenerator key_generator;
	KeyStyle key_style;
	bool key_is_global; /* else a key is unique only within its partition */
	bool hive_style_partitions;
	bool url_encode_partitions;
	bool slash_separated_dates;
	bool drops_partition_columns; /* see hudi/keys/path_columns.h */

	/* What engine/keys/key_sample.h found in the stored rows. */
	bool spelling_is_confirmed;
	const char *spelling_conflict;

	IndexChoice index; /* as far as the table records it; buckets may be 0 */
	BucketScheme bucket_scheme;
} TableConfig;

static inline TimeGrain
partition_grain(const TableConfig *config, int position)
{
	return config->partition_grains != NULL ? config->partition_grains[position] : GRAIN_NONE;
}

/* Whether the timestamp key generator names its folders. A date names its day's by itself. */
static inline bool
partition_is_timed(const TableConfig *config, int position)
{
	return config->time.is_timed != NULL && config->time.is_timed[position];
}

/* "year", "month", "day" or "hour"; NULL for the other two. */
const char *time_grain_name(TimeGrain grain);

/* Whether the folder holds a Hudi table of any kind. */
bool table_config_exists(const char *location);

/* Fails, with the cause, if there is no table there or it is of a kind that we cannot read. */
const TableConfig *table_config_read(MemPool *pool, const char *location);

/* Fails, with the cause, if a commit of ours could harm the table. */
void table_config_require_writable(const TableConfig *config, MetadataPolicy policy);

#define COPY_ROWS_HINT "Copy its rows into a new table, and write to that."

_Noreturn void table_refuse_writing(const TableConfig *config, const char *hint, const char *cause);

/*
 * Makes an empty table, durably. Takes the location, the name, the version (0 for the default),
 * the three field lists, partition_grains, key_is_global, merge_on_read, has_cdc and index from
 * `wanted`; the rest is ours to choose. Fails if the folder holds anything, or Spark could not
 * share the table.
 */
void table_config_create(const TableConfig *wanted, const TableSchema *schema);

/*
 * Records key_is_global and index in the table's folder, durably, for a table whose own properties
 * do not tell them. `declared` is what table_config_read() gave, with those two changed.
 */
void table_config_declare(const TableConfig *declared);
