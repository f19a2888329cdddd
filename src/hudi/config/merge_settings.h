/* Which record of a key stands, as each table version records it. */
#pragma once

#include "hudi/config/table_properties.h"

/* Sets the ordering fields, the merge mode and the delete marker. Needs config->version. */
void merge_settings_read(MemPool *pool, const TableProperties *properties, TableConfig *config);

/* Event time if the table has ordering fields, else commit time. */
void merge_settings_append(const TableConfig *config, ByteBuf *to, ByteBuf *own);
