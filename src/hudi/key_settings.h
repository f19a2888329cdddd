/* A table's key generator and its options, as each table version records them. */
#pragma once

#include "hudi/table_properties.h"

/* Sets the key and partition fields, and all that says how they are spelled. */
void key_settings_read(MemPool *pool, const TableProperties *properties, TableConfig *config);

/* For a new table. Fails, with a hint, on partitions that Spark would misread. */
void key_settings_append(const TableConfig *config, const TableSchema *schema, ByteBuf *to);
