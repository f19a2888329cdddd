/* Running independent tasks on a few threads. */
#include "base/parallel.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>

#include "base/failure.h"

#define MAX_HELPERS 63

typedef struct Job
{
	void (*task)(void *arg, size_t index);
	void *arg;
	size_t count;
	atomic_size_t next;
	atomic_int working; /* threads still on the job */
	atomic_bool failed;
	Failure failure; /* written by the thread that set `failed` */
} Job;

static atomic_int spare_threads;

void
parallel_set_threads(int threads)
{
	spare_threads = threads - 1;
}

static bool
take_spare_thread(void)
{
	int spare = spare_threads;

	while (spare > 0)
		if (atomic_compare_exchange_weak(&spare_threads, &spare, spare - 1))
			return true;
	return false;
}

static void
run_tasks(void *arg)
{
	Job *job = arg;

	for (size_t index; !job->failed && (index = job->next++) < job->count;)
		job->task(job->arg, index);
}

static void *
work_on(void *arg)
{
	Job *job = arg;
	Failure failure;

	if (!attempt(run_tasks, job, &failure) && !atomic_exchange(&job->failed, true))
		job->failure = failure;
	/* The last one's turn passes to the caller; the others can serve a nested call meanwhile. */
	if (--job->working > 0)
		spare_threads++;
	return NULL;
}

/* Signals must keep going to the host's thread, so a helper starts with all of them blocked. */
static bool
start_helper(pthread_t *thread, Job *job)
{
	sigset_t all;
	sigset_t before;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	job->working++;
	bool started = pthread_create(thread, NULL, work_on, job) == 0;
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	if (!started)
	{
		job->working--;
		spare_threads++;
	}
	return started;
}

void
parallel_for(size_t count, void (*task)(void *arg, size_t index), void *arg)
{
	Job job = {.task = task, .arg = arg, .count = count, .working = 1};
	pthread_t helpers[MAX_HELPERS];
	size_t helper_count = 0;

	while (helper_count + 1 < count && helper_count < MAX_HELPERS && take_spare_thread() &&
		   start_helper(&helpers[helper_count], &job))
		helper_count++;
	work_on(&job);
	for (size_t i = 0; i < helper_count; i++)
		pthread_join(helpers[i], NULL);
	if (job.failed)
		fail_again(&job.failure);
}
