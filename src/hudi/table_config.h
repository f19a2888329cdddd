/* A table's fixed settings: .hoodie/hoodie.properties. */
#pragma once

#include "hudi/schema.h"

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
	KEYGEN_OTHER
} KeyGenerator;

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

/* How keys are found, and for a bucket index where new ones go. */
typedef struct IndexChoice
{
	IndexType type;
	uint32_t buckets;
	NameList bucket_fields; /* the key fields that are hashed; none for all of them */
} IndexChoice;

typedef struct TableConfig
{
	const char *location; /* the table's folder, without a trailing slash */
	const char *name;
	int version;
	const char *timeline_folder; /* absolute */
	const char *history_folder;  /* absolute; where the timeline is archived */
	bool merge_on_read;
	MergeMode merge_mode;
	const char *custom_merge; /* names the class or setting behind MERGE_CUSTOM, for the refusal */
	NameList key_fields;      /* none: keys are generated */
	NameList partition_fields;
	NameList ordering_fields;
	bool key_is_global; /* else a key is unique only within its partition */
	KeyGenerator key_generator;
	bool hive_style_partitions;
	bool url_encode_partitions;
	bool populate_meta_fields;
	bool has_metadata_table;
	bool has_cdc;
	bool has_bucket_index;
	IndexChoice index; /* as far as the table records it; buckets may be 0 */
	bool utc_timeline;
	bool created_by_us;
	const char *create_schema; /* Avro JSON, or NULL */
} TableConfig;

/* Whether the folder holds a Hudi table of any kind. */
bool table_config_exists(const char *location);

/* Fails, with the cause, if there is no table there or it is of a kind that we cannot read. */
TableConfig *table_config_read(MemPool *pool, const char *location);

/* Fails, with the cause, if a commit of ours could harm the table. */
void table_config_require_writable(const TableConfig *config, bool drops_metadata_table);

/*
 * Makes an empty copy-on-write table of version 6, durably. Takes the location, the name, the
 * three field lists and key_is_global from `wanted`; the rest is ours to choose. Fails if the
 * folder holds anything.
 */
void table_config_create(const TableConfig *wanted, const TableSchema *schema);
