/* Making queries on a front use its foreign table, and closing the ways around that. */
#pragma once

#include "nodes/parsenodes.h"

/*
 * For this query level alone. A copy of each replaced entry is added to the range table, so that
 * the front's privileges are checked. The target's copy comes first.
 */
void replace_fronts(Query *query);

void front_guards_install(void);
