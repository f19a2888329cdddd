/* Giving the stored rows a value in columns that have just been added. */
#pragma once

#include "nodes/pg_list.h"
#include "utils/relcache.h"

/* Each listed attribute gets its default, identity or generated value. No trigger fires. */
void columns_fill(Relation foreign_table, List *attributes);
