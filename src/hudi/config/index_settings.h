/* What a table records of its index. Hudi leaves most of that to each writer's options. */
#pragma once

#include "hudi/config/table_properties.h"

/* Sets config->index. */
void index_settings_read(MemPool *pool, const TableProperties *properties, TableConfig *config);

/* For hoodie.properties, where Spark's writers find options that they were not given. */
void index_settings_append(const TableConfig *config, ByteBuf *to);
void index_settings_append_own(const TableConfig *config, ByteBuf *to);

/* Whether index_settings_append_own() may write this key. */
bool is_index_setting(const char *key);

/* Fails, with the cause, if we could put a row into the wrong bucket. */
void index_settings_require_writable(const TableConfig *config);
