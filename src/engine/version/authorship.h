/* Which of a history's commits are ours alone, and what they then tell of its rows. */
#pragma once

#include "engine/version/history.h"

/*
 * The commit after which all are ours: services, and writes that each built on the write before.
 * Empty if that is all of them.
 */
InstantTime history_own_since(const History *history);

/* Whether that holds from the table's first commit on, archived ones included. */
bool history_is_wholly_own(MemPool *pool, const TableConfig *config, const History *history);

/* The last commit of ours that is known to have changed a row's key or partition; or empty. */
InstantTime history_last_move(const History *history);
