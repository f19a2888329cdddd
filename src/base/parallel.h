/* Running independent tasks on a few threads. */
#pragma once

#include <stddef.h>

/* How many threads, the caller's included, may work at once. Call it while none do. */
void parallel_set_threads(int threads);

/*
 * Calls task(arg, 0) ... task(arg, count - 1), starting them in order, on the calling thread and
 * on any that are spare. Calls may nest. Tasks must not call PostgreSQL. Every thread has ended
 * by the time this returns, or repeats the first failure.
 */
void parallel_for(size_t count, void (*task)(void *arg, size_t index), void *arg);
