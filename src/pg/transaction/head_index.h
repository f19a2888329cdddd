/* Giving a table's head an index that finds keys. The caller holds the writer's lock. */
#pragma once

#include "engine/version.h"
#include "pg/catalog/hudi_table.h"

TableVersion *head_with_keys(MemPool *pool, TableVersion *head, const TableOptions *options);

/* Builds the index anew, whatever state it is in. */
void head_reindex(MemPool *pool, const TableVersion *head, const TableOptions *options);
