/* The workers of mirrors. */
#include "postgres.h"

#include <signal.h>

#include "access/xact.h"
#include "miscadmin.h"
#include "postmaster/bgworker.h"
#include "storage/ipc.h"
#include "storage/latch.h"
#include "utils/builtins.h"
#include "utils/timestamp.h"

#include "pg/catalog/listing.h"
#include "pg/mirror/processes.h"
#include "pg/mirror/slot_records.h"
#include "pg/services/worker_slots.h"
#include "pg/shared_area.h"

#define MOST_PROCESSES 128
#define POLL_MILLISECONDS 10
#define START_MILLISECONDS 5000
#define NO_ROOM_MILLISECONDS 200

/* The wait before a restart doubles from 0.1 to 25 seconds. */
#define RESTART_MILLISECONDS 100
#define MOST_DOUBLINGS 8

/* More than the moment in which an ended worker still has its place. */
#define REFUSALS_TO_REPORT 10

typedef struct Process
{
	NameData slot; /* empty if the entry is free */
	ProcessRole role;
	pid_t pid;
	Latch *latch;
	TimestampTz start_at;
	int failures;
	int refusals; /* by the postmaster, in a row */
	uint64 news;
	bool is_blocked;

	uint64 asked;
	uint64 answered;
	XLogRecPtr mark;
	StreamProgress progress;
} Process;

typedef struct Processes
{
	uint64 tickets;
	Process entries[MOST_PROCESSES];
} Processes;

static SharedArea area = {.name = "hudi_fdw mirrors", .item_size = sizeof(Processes)};
static Process *own;

void
mirror_processes_init(void)
{
	shared_area_request(&area);
}

static Processes *
lock_processes(void)
{
	LWLockAcquire(area.lock, LW_EXCLUSIVE);
	return area.memory;
}

static void
unlock_processes(void)
{
	LWLockRelease(area.lock);
}

static bool
is_free(const Process *process)
{
	return NameStr(process->slot)[0] == '\0';
}

static Process *
find(Processes *all, const char *slot, ProcessRole role)
{
	for (Process *at = all->entries; at < all->entries + MOST_PROCESSES; at++)
		if (at->role == role && strcmp(NameStr(at->slot), slot) == 0)
			return at;
	return NULL;
}

/* NULL if there is no room. */
static Process *
find_or_add(Processes *all, const char *slot, ProcessRole role)
{
	Process *found = find(all, slot, role);

	for (Process *at = all->entries; found == NULL && at < all->entries + MOST_PROCESSES; at++)
		if (is_free(at))
		{
			*at = (Process){.role = role};
			namestrcpy(&at->slot, slot);
			found = at;
		}
	return found;
}

void
process_want(const char *slot, ProcessRole role)
{
	const Process *process = find_or_add(lock_processes(), slot, role);
	bool is_running = process != NULL && process->pid != 0;

	unlock_processes();
	if (process == NULL)
		ereport(WARNING, errcode(ERRCODE_CONFIGURATION_LIMIT_EXCEEDED),
				errmsg("a server can have at most %d workers for mirrors", MOST_PROCESSES));
	else if (!is_running)
		launcher_wake();
}

bool
process_is_wanted(const char *slot, ProcessRole role)
{
	bool is_wanted = find(lock_processes(), slot, role) != NULL;

	unlock_processes();
	return is_wanted;
}

static void
bring_news(Process *process)
{
	if (process == NULL)
		return;
	process->news++;
	if (process->pid == 0 && process->failures > 0)
		process->start_at = 0;
	process->failures = 0;
	if (process->pid != 0 && process->is_blocked)
		(void) kill(process->pid, SIGTERM);
	else if (process->pid != 0)
		SetLatch(process->latch);
}

void
streamer_notify(const char *slot)
{
	Processes *all = lock_processes();

	bring_news(find_or_add(all, slot, ROLE_STREAMER));
	bring_news(find(all, slot, ROLE_COPIER));
	unlock_processes();
	process_want(slot, ROLE_STREAMER);
	launcher_wake();
}

StreamProgress
streamer_progress(const char *slot)
{
	Processes *all = lock_processes();
	const Process *streamer = find(all, slot, ROLE_STREAMER);
	const Process *copier = find(all, slot, ROLE_COPIER);
	StreamProgress progress = streamer != NULL ? streamer->progress : (StreamProgress){0};

	progress.lacks_worker = (streamer != NULL && streamer->refusals >= REFUSALS_TO_REPORT) ||
							(copier != NULL && copier->refusals >= REFUSALS_TO_REPORT);
	unlock_processes();
	return progress;
}

XLogRecPtr
streamer_ask_for_mark(const char *slot, uint64 *ticket)
{
	process_want(slot, ROLE_STREAMER);

	Processes *all = lock_processes();
	Process *streamer = find(all, slot, ROLE_STREAMER);
	XLogRecPtr mark = InvalidXLogRecPtr;

	if (*ticket == 0)
		*ticket = ++all->tickets;
	if (streamer != NULL && streamer->answered >= *ticket)
		mark = streamer->mark;
	else if (streamer != NULL && streamer->asked < *ticket)
	{
		streamer->asked = *ticket;
		if (streamer->pid != 0)
			SetLatch(streamer->latch);
	}
	unlock_processes();
	return mark;
}

/* Returns whether there are any. */
static bool
send_termination(Oid database)
{
	const Processes *all = lock_processes();
	bool has_any = false;

	for (const Process *at = all->entries; at < all->entries + MOST_PROCESSES; at++)
		if (at->pid != 0 && database_of_slot(NameStr(at->slot)) == database)
		{
			(void) kill(at->pid, SIGTERM);
			has_any = true;
		}
	unlock_processes();
	return has_any;
}

void
mirror_processes_terminate(Oid database)
{
	while (send_termination(database))
		sleep_until(time_after(POLL_MILLISECONDS));
}

static bool
database_exists(Oid database)
{
	MemoryContext caller = CurrentMemoryContext;

	StartTransactionCommand();

	bool exists = list_member_oid(all_databases(), database);

	CommitTransactionCommand();
	MemoryContextSwitchTo(caller);
	return exists;
}

/* bgw_extra has the slot's name, and then whether its database exists. */
static bool
register_worker(const Process *process)
{
	bool is_streamer = process->role == ROLE_STREAMER;
	BackgroundWorker worker =
		describe_worker(is_streamer ? "hudi_fdw mirror" : "hudi_fdw mirror copy",
						is_streamer ? "hudi_streamer_main" : "hudi_copier_main", BGW_NEVER_RESTART);

	worker.bgw_main_arg = Int32GetDatum(process->role);
	memcpy(worker.bgw_extra, &process->slot, sizeof(NameData));
	worker.bgw_extra[sizeof(NameData)] = database_exists(database_of_slot(NameStr(process->slot)));
	return RegisterDynamicBackgroundWorker(&worker, NULL);
}

static void
start_process(const Process *wanted)
{
	bool is_registered = register_worker(wanted);
	Process *process = find(lock_processes(), NameStr(wanted->slot), wanted->role);
	int refusals = is_registered ? 0 : wanted->refusals + 1;

	if (process != NULL)
		process->refusals = refusals;
	if (process != NULL && !is_registered)
		process->start_at = time_after(NO_ROOM_MILLISECONDS);
	unlock_processes();
	if (refusals == REFUSALS_TO_REPORT)
		ereport(WARNING, errcode(ERRCODE_CONFIGURATION_LIMIT_EXCEEDED),
				errmsg("the mirrors of slot \"%s\" are waiting for a free background worker slot",
					   NameStr(wanted->slot)),
				errhint("You might need to increase max_worker_processes."));
}

TimestampTz
mirror_processes_start(void)
{
	for (;;)
	{
		Processes *all = lock_processes();
		Process *next = NULL;

		for (Process *at = all->entries; at < all->entries + MOST_PROCESSES; at++)
			if (!is_free(at) && at->pid == 0 && (next == NULL || at->start_at < next->start_at))
				next = at;

		Process wanted = next != NULL ? *next : (Process){.start_at = DT_NOEND};
		bool is_due = next != NULL && wanted.start_at <= GetCurrentTimestamp();

		/* One that never comes, because the fork failed, is tried again. */
		if (is_due)
			next->start_at = time_after(START_MILLISECONDS);
		unlock_processes();
		if (!is_due)
			return wanted.start_at;
		start_process(&wanted);
	}
}

static void
detach(int code, Datum unused)
{
	(void) lock_processes();
	if (own != NULL)
	{
		own->pid = 0;
		own->is_blocked = false;
		own->start_at = time_after((int64) RESTART_MILLISECONDS << own->failures);
		own->failures = Min(own->failures + 1, MOST_DOUBLINGS);
	}
	unlock_processes();
	launcher_wake();
}

bool
process_attach(Datum argument, char **slot, Oid *database)
{
	*slot = MyBgworkerEntry->bgw_extra;
	*database = (*slot)[sizeof(NameData)] ? database_of_slot(*slot) : InvalidOid;

	Process *process = find(lock_processes(), *slot, (ProcessRole) DatumGetInt32(argument));

	if (process != NULL && process->pid == 0)
	{
		own = process;
		own->pid = MyProcPid;
		own->latch = MyLatch;
	}
	unlock_processes();
	if (own != NULL)
		on_shmem_exit(detach, 0);
	return own != NULL;
}

uint64
process_news(void)
{
	return *(volatile uint64 *) &own->news;
}

void
process_set_healthy(void)
{
	(void) lock_processes();
	own->failures = 0;
	unlock_processes();
}

void
process_set_blocked(bool is_blocked)
{
	(void) lock_processes();
	own->is_blocked = is_blocked;
	unlock_processes();
}

bool
process_finish(uint64 news)
{
	Processes *all = lock_processes();
	bool may_finish = own->news == news;

	if (may_finish)
	{
		if (own->role == ROLE_COPIER)
			bring_news(find(all, NameStr(own->slot), ROLE_STREAMER));
		*own = (Process){0};
		own = NULL;
	}
	unlock_processes();
	return may_finish;
}

void
streamer_publish(StreamProgress progress)
{
	(void) lock_processes();
	own->progress = progress;
	unlock_processes();
}

uint64
streamer_unanswered_ticket(void)
{
	uint64 asked = *(volatile uint64 *) &own->asked;

	return asked > own->answered ? asked : 0;
}

void
streamer_answer(uint64 ticket, XLogRecPtr mark)
{
	(void) lock_processes();
	own->answered = ticket;
	own->mark = mark;
	unlock_processes();
}

XLogRecPtr
streamer_last_mark(void)
{
	return own->mark;
}
