/* Heartbeats. */
#include "hudi/timeline/heartbeat.h"

#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <time.h>

#include "base/parallel.h"
#include "storage/storage.h"

/* Far more often than Hudi's own, so that it suits whatever other writers are set to expect. */
#define BEAT_SECONDS 1

/* Hudi beats once a minute, and allows two beats to be missed. */
#define LONGEST_SILENCE_MILLISECONDS 120000

typedef struct Heartbeat
{
	const char *path;
	const TableLock *lock;
	sem_t stop;
	pthread_t thread;
	bool is_running;
} Heartbeat;

static const char *
heartbeat_folder(MemPool *pool, const TableConfig *config)
{
	return pool_printf(pool, "%s/" HOODIE_FOLDER "/.heartbeat", config->location);
}

static const char *
heartbeat_path(MemPool *pool, const TableConfig *config, InstantTime time)
{
	return pool_printf(pool, "%s/%s", heartbeat_folder(pool, config), time.text);
}

static void
beat(void *arg)
{
	const Heartbeat *heartbeat = arg;

	storage_touch(heartbeat->path);
	if (heartbeat->lock != NULL)
		table_lock_renew(heartbeat->lock);
}

static void *
keep_beating(void *arg)
{
	Heartbeat *heartbeat = arg;

	for (;;)
	{
		struct timespec next;
		Failure failure;

		(void) clock_gettime(CLOCK_MONOTONIC, &next);
		next.tv_sec += BEAT_SECONDS;
		if (sem_clockwait(&heartbeat->stop, CLOCK_MONOTONIC, &next) == 0)
			return NULL;

		/* If missed beats have any consequence, the check under the lock finds it. */
		(void) attempt(beat, heartbeat, &failure);
	}
}

static void
stop_beating(void *arg)
{
	Heartbeat *heartbeat = arg;

	(void) sem_post(&heartbeat->stop);
	if (heartbeat->is_running)
		(void) pthread_join(heartbeat->thread, NULL);
	(void) sem_destroy(&heartbeat->stop);
}

void
heartbeat_start(MemPool *pool, const TableConfig *config, InstantTime time, const TableLock *lock)
{
	Heartbeat *heartbeat = POOL_NEW(pool, Heartbeat);

	*heartbeat = (Heartbeat){.path = heartbeat_path(pool, config, time), .lock = lock};
	storage_make_folder(heartbeat_folder(pool, config));
	if (!storage_exists(heartbeat->path))
		storage_write_file(heartbeat->path, slice_of_text(""));
	storage_touch(heartbeat->path);
	(void) sem_init(&heartbeat->stop, 0, 0);
	pool_defer(pool, stop_beating, heartbeat);

	int error = thread_start(&heartbeat->thread, keep_beating, heartbeat);

	heartbeat->is_running = error == 0;
	errno = error;
	if (error != 0)
		fail_errno("could not start the heartbeat of Hudi table \"%s\"", config->location);
}

void
heartbeat_remove(MemPool *pool, const TableConfig *config, InstantTime time)
{
	storage_remove(heartbeat_path(pool, config, time));
}

bool
heartbeat_is_alive(MemPool *pool, const TableConfig *config, InstantTime time)
{
	int64_t age;

	return storage_age(heartbeat_path(pool, config, time), &age) &&
		   age <= LONGEST_SILENCE_MILLISECONDS;
}

bool
heartbeat_has_stopped(MemPool *pool, const TableConfig *config, InstantTime time,
					  int64_t milliseconds)
{
	int64_t age;

	return storage_age(heartbeat_path(pool, config, time), &age) && age > milliseconds;
}

bool
heartbeat_has_expired(MemPool *pool, const TableConfig *config, InstantTime time)
{
	return heartbeat_has_stopped(pool, config, time, LONGEST_SILENCE_MILLISECONDS);
}
