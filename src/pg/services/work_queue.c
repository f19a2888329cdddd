/* The tables that workers are to look at. */
#include "postgres.h"

#include "utils/timestamp.h"

#include "pg/services/work_queue.h"
#include "pg/services/worker_slots.h"
#include "pg/shared_area.h"

#define CAPACITY 2048

/* Each commit on the timeline slows the next, so a burst must not wait for the clock. */
#define COMMITS_THAT_CANNOT_WAIT 32

typedef struct WorkQueue
{
	bool wants_all;
	int count;
	WorkRequest requests[CAPACITY];
} WorkQueue;

static SharedArea area = {.name = "hudi_fdw work queue", .item_size = sizeof(WorkQueue)};

static WorkQueue *
lock_queue(void)
{
	LWLockAcquire(area.lock, LW_EXCLUSIVE);
	return area.memory;
}

/* A new one is never due. NULL if there is none, and the queue has `limit` already. */
static WorkRequest *
find_or_make(WorkQueue *queue, const WorkRequest *like, int limit)
{
	for (WorkRequest *at = queue->requests; at < queue->requests + queue->count; at++)
		if (at->table == like->table && at->database == like->database && at->lane == like->lane)
			return at;
	if (queue->count >= limit)
		return NULL;
	queue->requests[queue->count] =
		(WorkRequest){like->database, like->table, like->lane, DT_NOEND, 0, true};
	return &queue->requests[queue->count++];
}

static bool
add_within(WorkRequest request, int limit)
{
	TimestampTz now = GetCurrentTimestamp();
	WorkRequest *stored = find_or_make(lock_queue(), &request, limit);
	bool is_sooner = false;

	if (stored != NULL)
	{
		stored->commits = Min(stored->commits + request.commits, COMMITS_THAT_CANNOT_WAIT);
		stored->is_last_look &= request.is_last_look;
		if (stored->commits == COMMITS_THAT_CANNOT_WAIT)
			request.due = Min(request.due, now);
		is_sooner = request.due < stored->due;
		stored->due = Min(stored->due, request.due);
	}
	LWLockRelease(area.lock);
	if (is_sooner && !worker_wake(request.database, request.lane))
		launcher_wake();
	return stored != NULL;
}

void
work_queue_add(WorkRequest request)
{
	if (!add_within(request, CAPACITY))
		work_queue_add_all();
}

bool
work_queue_offer(WorkRequest request)
{
	return add_within(request, CAPACITY / 2);
}

bool
work_queue_take(Oid database, Lane lane, WorkRequest *request)
{
	TimestampTz now = GetCurrentTimestamp();
	WorkQueue *queue = lock_queue();
	WorkRequest *earliest = NULL;

	for (WorkRequest *at = queue->requests; at < queue->requests + queue->count; at++)
		if (at->database == database && at->lane == lane &&
			(earliest == NULL || at->due < earliest->due))
			earliest = at;
	*request = earliest != NULL ? *earliest : (WorkRequest){.due = DT_NOEND};

	bool is_due = earliest != NULL && request->due <= now;

	if (is_due)
		*earliest = queue->requests[--queue->count];
	LWLockRelease(area.lock);
	return is_due;
}

WorkRequest
work_queue_earliest(bool (*is_wanted)(const WorkRequest *request))
{
	const WorkQueue *queue = lock_queue();
	WorkRequest earliest = {.due = DT_NOEND};

	for (const WorkRequest *at = queue->requests; at < queue->requests + queue->count; at++)
		if (at->due < earliest.due && is_wanted(at))
			earliest = *at;
	LWLockRelease(area.lock);
	return earliest;
}

void
work_queue_postpone(Oid database, TimestampTz until)
{
	WorkQueue *queue = lock_queue();

	for (WorkRequest *at = queue->requests; at < queue->requests + queue->count; at++)
		if (at->database == database)
		{
			at->due = Max(at->due, until);
			at->commits = 0;
		}
	LWLockRelease(area.lock);
}

void
work_queue_forget(Oid database)
{
	WorkQueue *queue = lock_queue();

	for (int i = queue->count; i-- > 0;)
		if (queue->requests[i].database == database)
			queue->requests[i] = queue->requests[--queue->count];
	LWLockRelease(area.lock);
}

void
work_queue_add_all(void)
{
	lock_queue()->wants_all = true;
	LWLockRelease(area.lock);
	launcher_wake();
}

bool
work_queue_take_all(void)
{
	WorkQueue *queue = lock_queue();
	bool wants_all = queue->wants_all;

	queue->wants_all = false;
	LWLockRelease(area.lock);
	return wants_all;
}

void
work_queue_init(void)
{
	shared_area_request(&area);
}
