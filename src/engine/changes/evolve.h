/* Changing a table's schema within a transaction. */
#pragma once

#include "engine/changes/change_set.h"

/* Whether `newer` has the columns of `older` in the same places, and at most some more. */
bool schema_extends(const TableSchema *newer, const TableSchema *older);

/*
 * The same files and index under another schema, kept alive until the pool ends. `origins` gives
 * each new column's number in the base's schema, or -1 for one that is added.
 */
TableVersion *version_evolved(MemPool *pool, TableVersion *base, const TableSchema *schema,
							  const int *origins);

/* Repeats all that stands of one change set in an empty one, whose base has evolved from its. */
void changes_carry_over(MemPool *pool, const ChangeSet *from, ChangeSet *to, const int *origins,
						uint32_t command);

/* Adds the columns that the newer schema has dropped, added or retyped. Copies the names. */
void evolved_columns_add(MemPool *pool, NameList *names, const TableSchema *older,
						 const TableSchema *newer, const int *origins);
