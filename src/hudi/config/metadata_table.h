/* Hudi's metadata table, which we remove sooner than leave it stale. */
#pragma once

#include "hudi/config/table_config.h"

/*
 * Removes it with all its indexes, durably, or what an interrupted removal has left. Costs little
 * if there is nothing. The caller holds Hudi's lock, and has read the config under it.
 */
void metadata_table_drop(const TableConfig *config);
