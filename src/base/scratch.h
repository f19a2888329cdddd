/* Temporary memory for calls that take no pool. */
#pragma once

#include "base/pool.h"

/* Runs the work with a pool that is destroyed afterwards, also if the work fails. */
void with_scratch_pool(void (*work)(MemPool *pool, void *arg), void *arg);
