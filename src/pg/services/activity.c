/* What each process that runs a service is doing, and the function behind hudi_stat_progress. */
#include "postgres.h"

#include <stdatomic.h>

#include "catalog/pg_authid.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "storage/ipc.h"
#include "storage/proc.h"
#include "storage/spin.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/timestamp.h"

#include "engine/services/progress.h"
#include "pg/catalog/hudi_table.h"
#include "pg/compat.h"
#include "pg/module.h"
#include "pg/services/activity.h"
#include "pg/shared_area.h"

PG_FUNCTION_INFO_V1(hudi_progress);

/* As in PostgreSQL's views of progress, anyone may see the process and its database. */
#define PUBLIC_COLUMNS 2

typedef struct Activity
{
	int pid; /* 0 if there is none */
	Oid database;
	Oid table;
	Oid role; /* the caller, or for a worker the table's owner */
	bool is_automatic;
	TimestampTz started_at;
	char service[16];
	char phase[48];
	uint64 total;
} Activity;

/* One thread at a time sets the activity. Many count, and the server's locks are not for that. */
typedef struct SharedActivity
{
	slock_t mutex;
	Activity activity;
	_Atomic uint64 done;
} SharedActivity;

static void
initialize_item(void *item)
{
	SpinLockInit(&((SharedActivity *) item)->mutex);
}

static SharedArea area = {"hudi_fdw progress", sizeof(SharedActivity), true,
						  .initialize = initialize_item};

/* NULL until the process has run a service. */
static SharedActivity *own;

static void
begin_phase(const char *phase, uint64_t total)
{
	SpinLockAcquire(&own->mutex);
	strlcpy(own->activity.phase, phase, sizeof(own->activity.phase));
	own->activity.total = total;
	own->done = 0;
	SpinLockRelease(&own->mutex);
}

static void
advance(uint64_t done)
{
	own->done += done;
}

static void
show(Activity activity)
{
	SpinLockAcquire(&own->mutex);
	own->activity = activity;
	own->done = 0;
	SpinLockRelease(&own->mutex);
}

void
activity_end(void)
{
	progress_set_host(NULL);
	if (own != NULL)
		show((Activity){0});
}

static void
end_at_exit(int code, Datum unused)
{
	activity_end();
}

void
activity_begin(Oid table, const char *service, bool is_automatic)
{
	static const ProgressHost host = {begin_phase, advance};
	Activity activity = {.pid = MyProcPid,
						 .database = MyDatabaseId,
						 .table = table,
						 .role = is_automatic ? table_owner_of(table) : GetUserId(),
						 .is_automatic = is_automatic,
						 .started_at = GetCurrentTimestamp(),
						 .phase = "starting"};

	strlcpy(activity.service, service, sizeof(activity.service));
	if (own == NULL)
		before_shmem_exit(end_at_exit, 0);
	own = (SharedActivity *) area.memory + MyProcNumber;
	show(activity);
	progress_set_host(&host);
}

static void
put_activity(const Activity *activity, uint64 done, ReturnSetInfo *result)
{
	Datum values[] = {Int32GetDatum(activity->pid),
					  ObjectIdGetDatum(activity->database),
					  ObjectIdGetDatum(activity->table),
					  CStringGetTextDatum(activity->service),
					  BoolGetDatum(activity->is_automatic),
					  TimestampTzGetDatum(activity->started_at),
					  CStringGetTextDatum(activity->phase),
					  UInt64GetDatum(activity->total),
					  UInt64GetDatum(done)};
	bool nulls[lengthof(values)] = {false};
	bool may_see = has_privs_of_role(GetUserId(), ROLE_PG_READ_ALL_STATS) ||
				   has_privs_of_role(GetUserId(), activity->role);

	for (size_t i = PUBLIC_COLUMNS; i < lengthof(values); i++)
		nulls[i] = !may_see;
	tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
}

Datum
hudi_progress(PG_FUNCTION_ARGS)
{
	InitMaterializedSRF(fcinfo, 0);
	for (int backend = 0; backend < MaxBackends; backend++)
	{
		SharedActivity *shared = (SharedActivity *) area.memory + backend;

		SpinLockAcquire(&shared->mutex);

		Activity activity = shared->activity;
		uint64 done = shared->done;

		SpinLockRelease(&shared->mutex);
		if (activity.pid != 0)
			put_activity(&activity, done, (ReturnSetInfo *) fcinfo->resultinfo);
	}
	return (Datum) 0;
}

void
activity_init(void)
{
	shared_area_request(&area);
}
