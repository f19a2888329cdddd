/* Statements on a mirror's target, run as the current user. None may be open as a RowSink. */
#pragma once

#include "nodes/primnodes.h"

#include "pg/mirror/definition.h"

/* `options` are DefElems, as options_normalize() gives them. */
Oid target_table_create(RangeVar *name, const Definition *definition, List *options);

/* Adds, drops and retypes columns until they are the definition's. */
void target_table_reshape(Oid target, const Definition *definition);

bool target_table_is_empty(Oid target);

/* NULL stands for every row. */
void target_table_delete(Oid target, const char *condition);
