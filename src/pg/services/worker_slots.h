/* The running workers, in shared memory, and how other processes reach them. */
#pragma once

#include "postmaster/bgworker.h"

#include "pg/services/work_queue.h"

#define EVERY_DATABASE InvalidOid

typedef enum WorkerOutcome
{
	WORKER_DIED,
	WORKER_LEFT,
	WORKER_FOUND_NO_TABLES
} WorkerOutcome;

void worker_slots_init(void);

BackgroundWorker describe_worker(const char *name, const char *function, int restart_seconds);

/* For any process. */
void launcher_wake(void);
bool worker_wake(Oid database, Lane lane); /* false if there is none */

/* Has them exit once their present work is done. */
void workers_dismiss(Oid database);

/* Has them give up their present work, and come back to it later. NULL stands for any location. */
void workers_interrupt(Oid database, const char *location);

/* Returns when they have ended. */
void workers_terminate(Oid database);

/* For the launcher, which alone gives out slots. */
void launcher_attach(void);
void slot_assign(int slot, Oid database, Lane lane);
void slot_dismiss(int slot);
TimestampTz slot_busy_since(int slot); /* 0 between requests */
WorkerOutcome slot_vacate(int slot);

/* For a worker. False if the slot is no longer meant for it. */
bool worker_attach(int slot, Oid *database, Lane *lane);
bool worker_is_dismissed(void);
void worker_set_busy(bool is_busy);
void worker_set_outcome(WorkerOutcome outcome);

/* Work on a location lies between these. The second says whether it was told to give up. */
void worker_enter_location(const char *location);
bool worker_leave_location(void);
