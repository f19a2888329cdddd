/* Removing the data files that a clean, a rollback or a restore has planned to. */
#pragma once

#include "hudi/timeline/clean_instant.h"

/* Durably, and in this order. Those of a partition come together. */
void planned_files_remove(MemPool *parent, const TableConfig *config, const PlannedFile *files,
						  size_t count);
