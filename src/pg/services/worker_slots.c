/* The running workers, and how other processes reach them. */
#include "postgres.h"

#include <signal.h>

#include "miscadmin.h"
#include "storage/ipc.h"
#include "storage/latch.h"
#include "utils/timestamp.h"

#include "base/hash.h"
#include "pg/services/worker_settings.h"
#include "pg/services/worker_slots.h"
#include "pg/shared_area.h"

#define POLL_MILLISECONDS 10

typedef struct WorkerSlot
{
	Oid database; /* InvalidOid if it is free */
	Lane lane;
	pid_t pid; /* 0 before the worker starts and after it ends */
	Latch *latch;
	uint64 location;        /* a hash; 0 between services */
	TimestampTz busy_since; /* 0 between requests */
	bool is_dismissed;
	bool is_interrupted;
	WorkerOutcome outcome;
} WorkerSlot;

typedef struct WorkerSlots
{
	Latch *launcher;
	WorkerSlot slots[MOST_WORKERS];
} WorkerSlots;

static SharedArea area = {.name = "hudi_fdw workers", .item_size = sizeof(WorkerSlots)};
static int own_slot;

static WorkerSlots *
lock_slots(void)
{
	LWLockAcquire(area.lock, LW_EXCLUSIVE);
	return area.memory;
}

static uint64
location_number(const char *location)
{
	return hash_slice(slice_of_text(location), 0) | 1;
}

static bool
is_in(const WorkerSlot *slot, Oid database)
{
	return database == EVERY_DATABASE || slot->database == database;
}

BackgroundWorker
describe_worker(const char *name, const char *function, int restart_seconds)
{
	BackgroundWorker worker = {
		.bgw_flags = BGWORKER_SHMEM_ACCESS | BGWORKER_BACKEND_DATABASE_CONNECTION,
		.bgw_start_time = BgWorkerStart_RecoveryFinished,
		.bgw_restart_time = restart_seconds,
		.bgw_library_name = "hudi_fdw",
	};

	strlcpy(worker.bgw_name, name, sizeof(worker.bgw_name));
	strlcpy(worker.bgw_type, name, sizeof(worker.bgw_type));
	strlcpy(worker.bgw_function_name, function, sizeof(worker.bgw_function_name));
	return worker;
}

void
launcher_wake(void)
{
	Latch *latch = lock_slots()->launcher;

	LWLockRelease(area.lock);
	if (latch != NULL)
		SetLatch(latch);
}

bool
worker_wake(Oid database, Lane lane)
{
	const WorkerSlot *slots = lock_slots()->slots;
	bool has_any = false;

	for (const WorkerSlot *at = slots; at < slots + MOST_WORKERS; at++)
		if (at->pid != 0 && at->database == database && at->lane == lane)
		{
			SetLatch(at->latch);
			has_any = true;
		}
	LWLockRelease(area.lock);
	return has_any;
}

static void
dismiss(WorkerSlot *slot)
{
	if (slot->pid != 0 && !slot->is_dismissed)
		SetLatch(slot->latch);
	slot->is_dismissed = true;
}

void
workers_dismiss(Oid database)
{
	WorkerSlot *slots = lock_slots()->slots;

	for (WorkerSlot *at = slots; at < slots + MOST_WORKERS; at++)
		if (is_in(at, database))
			dismiss(at);
	LWLockRelease(area.lock);
}

/* The signal is sent under the lock, so that it cannot reach the worker's next service. */
void
workers_interrupt(Oid database, const char *location)
{
	uint64 wanted = location != NULL ? location_number(location) : 0;
	WorkerSlot *slots = lock_slots()->slots;

	for (WorkerSlot *at = slots; at < slots + MOST_WORKERS; at++)
		if (at->pid != 0 && is_in(at, database) && at->location != 0 &&
			(wanted == 0 || at->location == wanted))
		{
			at->is_interrupted = true;
			(void) kill(at->pid, SIGINT);
		}
	LWLockRelease(area.lock);
}

/* Returns whether there are any. */
static bool
send_termination(Oid database)
{
	const WorkerSlot *slots = lock_slots()->slots;
	bool has_any = false;

	for (const WorkerSlot *at = slots; at < slots + MOST_WORKERS; at++)
		if (at->pid != 0 && is_in(at, database))
		{
			(void) kill(at->pid, SIGTERM);
			has_any = true;
		}
	LWLockRelease(area.lock);
	return has_any;
}

void
workers_terminate(Oid database)
{
	while (send_termination(database))
		sleep_until(time_after(POLL_MILLISECONDS));
}

static void
detach_launcher(int code, Datum unused)
{
	lock_slots()->launcher = NULL;
	LWLockRelease(area.lock);
}

/* This one could not follow the workers of an earlier launcher. */
void
launcher_attach(void)
{
	WorkerSlots *all = lock_slots();

	all->launcher = MyLatch;
	for (int i = 0; i < MOST_WORKERS; i++)
		all->slots[i].database = InvalidOid;
	LWLockRelease(area.lock);
	on_shmem_exit(detach_launcher, 0);
	workers_terminate(EVERY_DATABASE);
}

void
slot_assign(int slot, Oid database, Lane lane)
{
	lock_slots()->slots[slot] = (WorkerSlot){.database = database, .lane = lane};
	LWLockRelease(area.lock);
}

void
slot_dismiss(int slot)
{
	dismiss(&lock_slots()->slots[slot]);
	LWLockRelease(area.lock);
}

TimestampTz
slot_busy_since(int slot)
{
	TimestampTz since = lock_slots()->slots[slot].busy_since;

	LWLockRelease(area.lock);
	return since;
}

WorkerOutcome
slot_vacate(int slot)
{
	WorkerSlot *vacated = &lock_slots()->slots[slot];
	WorkerOutcome outcome = vacated->outcome;

	vacated->database = InvalidOid;
	LWLockRelease(area.lock);
	return outcome;
}

static void
detach_worker(int code, Datum unused)
{
	lock_slots()->slots[own_slot].pid = 0;
	LWLockRelease(area.lock);
}

bool
worker_attach(int slot, Oid *database, Lane *lane)
{
	WorkerSlot *own = &lock_slots()->slots[slot];
	bool is_free = OidIsValid(own->database) && own->pid == 0;

	if (is_free)
	{
		own->pid = MyProcPid;
		own->latch = MyLatch;
	}
	*database = own->database;
	*lane = own->lane;
	LWLockRelease(area.lock);
	own_slot = slot;
	if (is_free)
		on_shmem_exit(detach_worker, 0);
	return is_free;
}

bool
worker_is_dismissed(void)
{
	bool is_dismissed = lock_slots()->slots[own_slot].is_dismissed;

	LWLockRelease(area.lock);
	return is_dismissed;
}

void
worker_set_busy(bool is_busy)
{
	TimestampTz since = is_busy ? GetCurrentTimestamp() : 0;

	lock_slots()->slots[own_slot].busy_since = since;
	LWLockRelease(area.lock);
}

void
worker_set_outcome(WorkerOutcome outcome)
{
	lock_slots()->slots[own_slot].outcome = outcome;
	LWLockRelease(area.lock);
}

void
worker_enter_location(const char *location)
{
	lock_slots()->slots[own_slot].location = location_number(location);
	LWLockRelease(area.lock);
}

bool
worker_leave_location(void)
{
	WorkerSlot *own = &lock_slots()->slots[own_slot];
	bool was_interrupted = own->is_interrupted;

	own->location = 0;
	own->is_interrupted = false;
	LWLockRelease(area.lock);
	QueryCancelPending = false;
	return was_interrupted;
}

void
worker_slots_init(void)
{
	shared_area_request(&area);
}
