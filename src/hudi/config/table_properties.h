/* The two files that hold a table's settings: Hudi's, and ours for what Hudi has no place for. */
#pragma once

#include "hudi/config/setting.h"

#define PROPERTIES_FILE HOODIE_FOLDER "/hoodie.properties"
#define BACKUP_FILE PROPERTIES_FILE ".backup"

#define KEY_NAME "hoodie.table.name"
#define KEY_TYPE "hoodie.table.type"
#define KEY_VERSION "hoodie.table.version"
#define KEY_LAYOUT_VERSION "hoodie.timeline.layout.version"
#define KEY_CHECKSUM "hoodie.table.checksum"
#define KEY_TABLE_FORMAT "hoodie.table.format"
#define KEY_BASE_FORMAT "hoodie.table.base.file.format"
#define KEY_ARCHIVE_PATH "hoodie.archivelog.folder"
#define KEY_TIMELINE_PATH "hoodie.timeline.path"
#define KEY_HISTORY_PATH "hoodie.timeline.history.path"
#define KEY_DROP_PARTITION "hoodie.datasource.write.drop.partition.columns"
#define KEY_META_FIELDS "hoodie.populate.meta.fields"
#define KEY_TIMEZONE "hoodie.table.timeline.timezone"
#define KEY_SCHEMA "hoodie.table.create.schema"
#define KEY_CDC "hoodie.table.cdc.enabled"
#define KEY_CDC_MODE "hoodie.table.cdc.supplemental.logging.mode"
#define CDC_MODE_BEFORE_AFTER "DATA_BEFORE_AFTER"
#define KEY_METADATA "hoodie.table.metadata.partitions"
#define KEY_METADATA_INFLIGHT KEY_METADATA ".inflight"

/* Spark SQL writes hoodie.properties anew, without the keys that it does not know. */
#define OWN_PROPERTIES_FILE HOODIE_FOLDER "/hudi_fdw.properties"

#define KEY_OWN_VERSION "format.version"
#define KEY_OWN_TABLE "created.table"
#define KEY_OWN_SCOPE "key.scope"
#define KEY_OWN_ORDERING "ordering.fields"
#define OWN_VERSION "1"

typedef struct TableProperties
{
	Properties hudi;
	Properties own; /* empty if there is no such file */
} TableProperties;

/* Fails if there is no table, or no sound copy of its properties. */
TableProperties table_properties_load(MemPool *pool, const char *location);

/* Replaces a file in one of the table's folders, durably, and so that Hadoop still reads it. */
void table_file_replace(MemPool *pool, const char *location, const char *file, Slice text);

/* Replaces hoodie.properties, durably. The caller holds the table's lock. */
void table_properties_replace(MemPool *pool, const char *location, Slice text);

/* Durably records the config's key scope and index, and whatever else is in `kept`. */
void own_properties_write(MemPool *pool, const TableConfig *config, const Properties *kept);

const char *table_checksum(MemPool *pool, const char *database, const char *name);
