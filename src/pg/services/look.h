/* A worker's look at one table: each service of its lane in turn, in a transaction of its own. */
#pragma once

#include "pg/services/work_queue.h"

/*
 * Outside any transaction. Records failures instead of raising them, and asks for whatever further
 * look is needed. Returns whether the table is one that workers have to look after.
 */
bool look_at_table(Oid table, Lane lane, bool wants_last_look);
