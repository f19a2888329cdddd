/* Choosing a table's kind of index, and giving its head one. */
#pragma once

#include "engine/version/version.h"
#include "pg/catalog/hudi_table.h"

/* How keys are to be found: as the options ask, or else as the table records. */
IndexChoice index_choice_of(const TableOptions *options, const TableConfig *config);

/* Has the head find keys. False if an index has to be stored first. */
bool head_choose_index(TableVersion *head, const TableOptions *options);

/* Under the writer's lock: the head, opened again if need be, such that it finds keys. */
TableVersion *head_with_keys(MemPool *pool, TableVersion *head, const TableOptions *options);
