/* A table's key generator and its options, as each table version records them. */
#pragma once

#include "hudi/config/table_properties.h"

#define KEY_RECORD_KEY "hoodie.table.recordkey.fields"
#define KEY_PARTITION "hoodie.table.partition.fields"
#define KEY_GENERATOR "hoodie.table.keygenerator.class"
#define KEY_GENERATOR_TYPE "hoodie.table.keygenerator.type"
#define KEY_HIVE_STYLE "hoodie.datasource.write.hive_style_partitioning"
#define KEY_URL_ENCODE "hoodie.datasource.write.partitionpath.urlencode"

/* Writers' options. Spark takes those that it was not given from the table's properties. */
#define KEY_WRITER_PARTITION "hoodie.datasource.write.partitionpath.field"
#define KEY_BARE_COMPLEX "hoodie.write.complex.keygen.new.encoding"

/* Date columns that were declared as day(column), which is the same as the column itself. */
#define KEY_OWN_DAYS "day.fields"

/* Sets the key and partition fields, and all that says how they are spelled. */
void key_settings_read(MemPool *pool, const TableProperties *properties, TableConfig *config);

void key_generator_append(KeyGenerator generator, int version, ByteBuf *to);

/*
 * Chooses the settings of a new table, and appends them to the text of each file. Fails, with a
 * hint, on partitions that Spark could not share.
 */
void key_settings_choose(const TableConfig *config, const TableSchema *schema, ByteBuf *hudi,
						 ByteBuf *own);
