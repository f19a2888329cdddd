/* Running independent tasks on a few threads. */
#include "base/parallel.h"

#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

#include "base/failure.h"

#define MAX_HELPERS 63
#define WAIT_NANOSECONDS 50000000
#define NANOSECONDS_IN_A_SECOND 1000000000

typedef struct Job
{
	void (*task)(void *arg, size_t index);
	void *arg;
	size_t count;
	int niceness;
	sem_t ended; /* posted by a leader that is not the caller */
	atomic_size_t next;
	atomic_int working; /* threads still on the job */
	atomic_bool failed;
	Failure failure; /* written by the thread that set `failed` */
} Job;

static atomic_int spare_threads;

/* Only the host's thread has one, so nested calls stay on the thread that makes them. */
static _Thread_local const ParallelHost *parallel_host;

void
parallel_set_host(const ParallelHost *host)
{
	parallel_host = host;
}

void
parallel_set_threads(int threads)
{
	spare_threads = threads - 1;
}

int
parallel_threads(void)
{
	return spare_threads + 1;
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

/* Relaxed: tasks are independent, and any order between them would hide races from a sanitizer. */
static size_t
take_task(Job *job)
{
	return atomic_fetch_add_explicit(&job->next, 1, memory_order_relaxed);
}

static void
run_tasks(void *arg)
{
	Job *job = arg;

	for (size_t index; !job->failed && (index = take_task(job)) < job->count;)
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

int
thread_start(pthread_t *thread, void *(*body)(void *arg), void *arg)
{
	sigset_t all;
	sigset_t before;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	int error = pthread_create(thread, NULL, body, arg);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	return error;
}

static bool
start_helper(pthread_t *thread, Job *job)
{
	job->working++;
	if (thread_start(thread, work_on, job) == 0)
		return true;
	job->working--;
	spare_threads++;
	return false;
}

static void
lead_job(Job *job)
{
	pthread_t helpers[MAX_HELPERS];
	size_t helper_count = 0;

	while (helper_count + 1 < job->count && helper_count < MAX_HELPERS && take_spare_thread() &&
		   start_helper(&helpers[helper_count], job))
		helper_count++;
	work_on(job);
	for (size_t i = 0; i < helper_count; i++)
		pthread_join(helpers[i], NULL);
}

/* On Linux each thread has a priority, which those that it starts inherit. */
static void *
lead_job_nicely(void *arg)
{
	Job *job = arg;
	id_t thread = (id_t) gettid();

	(void) setpriority(PRIO_PROCESS, thread, getpriority(PRIO_PROCESS, thread) + job->niceness);
	lead_job(job);
	(void) sem_post(&job->ended);
	return NULL;
}

/* Not pthread_clockjoin_np(), which ThreadSanitizer does not know to be a join. */
static void
await_leader(pthread_t leader, Job *job)
{
	for (;;)
	{
		struct timespec until;

		(void) clock_gettime(CLOCK_MONOTONIC, &until);
		until.tv_nsec += WAIT_NANOSECONDS;
		until.tv_sec += until.tv_nsec / NANOSECONDS_IN_A_SECOND;
		until.tv_nsec %= NANOSECONDS_IN_A_SECOND;
		if (sem_clockwait(&job->ended, CLOCK_MONOTONIC, &until) == 0)
			break;
		parallel_host->while_waiting();
	}
	pthread_join(leader, NULL);
}

void
parallel_for(size_t count, void (*task)(void *arg, size_t index), void *arg)
{
	Job job = {.task = task, .arg = arg, .count = count, .working = 1};
	pthread_t leader;

	(void) sem_init(&job.ended, 0, 0);
	job.niceness = parallel_host != NULL && count > 0 ? parallel_host->niceness() : 0;
	if (job.niceness > 0 && thread_start(&leader, lead_job_nicely, &job) == 0)
		await_leader(leader, &job);
	else
		lead_job(&job);
	(void) sem_destroy(&job.ended);
	if (job.failed)
		fail_again(&job.failure);
}
