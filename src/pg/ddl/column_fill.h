/* Giving the stored rows a value in columns that ALTER TABLE has added or changed. */
#pragma once

#include "nodes/pg_list.h"
#include "utils/relcache.h"

/* A column's default, identity or generated value, if any. `relid` is as users name it. */
List *fills_add_default(List *fills, Oid relid, AttrNumber number);

/* The column's own value, cast to its former type and back. */
List *fills_add_recast(List *fills, Form_pg_attribute attribute, Oid former_type);

/* No trigger fires. */
void columns_fill(Relation foreign_table, List *fills);
