/* Lists of column names, as options have them. Comparisons ignore case. */
#pragma once

#include "hudi/config/table_config.h"

bool name_list_includes(NameList list, const char *name);
bool name_lists_equal(NameList a, NameList b);

/* With commas. */
char *name_list_text(NameList list);

/* The same for a table's partitions, with their time functions. */
char *partition_by_text(const TableConfig *config);
