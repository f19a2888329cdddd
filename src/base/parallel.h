/* Running independent tasks on a few threads. */
#pragma once

#include <pthread.h>
#include <stddef.h>

/* How many threads, the caller's included, may work at once. Call it while none do. */
void parallel_set_threads(int threads);

/* How many could work now. */
int parallel_threads(void);

/*
 * Calls task(arg, 0) ... task(arg, count - 1), starting them in order, on the calling thread and
 * on any that are spare. Calls may nest. Tasks must not call PostgreSQL. Every thread has ended
 * by the time this returns, or repeats the first failure.
 */
void parallel_for(size_t count, void (*task)(void *arg, size_t index), void *arg);

/*
 * A thread cannot get its priority back, so work of low priority is given to threads of its own,
 * while the caller waits. Both methods are called on the host's thread.
 */
typedef struct ParallelHost
{
	int (*niceness)(void);       /* to add for the job that is about to start; may be 0 */
	void (*while_waiting)(void); /* some twenty times a second */
} ParallelHost;

/* NULL for none. Call it while no tasks run. */
void parallel_set_host(const ParallelHost *host);

/* As pthread_create(), with every signal blocked, so that they keep going to the host's thread. */
int thread_start(pthread_t *thread, void *(*body)(void *arg), void *arg);
