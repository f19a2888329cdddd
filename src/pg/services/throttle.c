/* Keeping a worker's service from taking the machine, or holding up other processes. */
#include "postgres.h"

#include <signal.h>
#include <stdatomic.h>

#include "miscadmin.h"
#include "storage/pmsignal.h"
#include "utils/snapmgr.h"

#include "base/clock.h"
#include "base/parallel.h"
#include "hudi/timeline/table_lock.h"
#include "pg/bridge.h"
#include "pg/services/throttle.h"
#include "pg/services/worker_settings.h"
#include "pg/transaction/location_lock.h"

/* A rest follows this much work. A longer stretch was probably a wait, and counts as the most. */
#define LEAST_WORK_MILLISECONDS 20
#define MOST_WORK_MILLISECONDS 500
#define NAP_MILLISECONDS 10

static const char *service_location;

/* When the last rest ended, or the present one will. All threads rest together. */
static _Atomic int64 rest_end;
static atomic_bool others_may_wait;

/* Only the main thread takes locks, and never while others are at work. */
static void
attend_to_server(void)
{
	if (!is_main_thread())
		return;
	others_may_wait = table_lock_any_is_held() ||
					  location_is_held(service_location, LOCATION_WRITER) ||
					  location_is_held(service_location, LOCATION_COMMITTER) ||
					  location_is_awaited(service_location, LOCATION_REWRITER) ||
					  location_is_awaited(service_location, LOCATION_CLEANER);

	/* Any look at the catalog leaves one, which would hold back vacuum for as long as we work. */
	InvalidateCatalogSnapshot();
	if (!PostmasterIsAlive())
		(void) kill(MyProcPid, SIGTERM);
}

static void
rest_if_due(void)
{
	int64 since = rest_end;
	int64 now = milliseconds_on(CLOCK_MONOTONIC_COARSE);

	if (now >= since && now - since < LEAST_WORK_MILLISECONDS)
		return;
	attend_to_server();

	int load = service_load_percent();
	int64 rest = Min(now - since, MOST_WORK_MILLISECONDS) * (100 - load) / load;

	if (now >= since)
		(void) atomic_compare_exchange_strong(&rest_end, &since, now + rest);
	while (milliseconds_on(CLOCK_MONOTONIC_COARSE) < rest_end)
	{
		attend_to_server();
		if (others_may_wait || host_wants_cancel() || service_load_percent() != load)
			rest_end = milliseconds_on(CLOCK_MONOTONIC_COARSE);
		else
			pg_usleep(NAP_MILLISECONDS * 1000L);
	}
}

static int
niceness(void)
{
	attend_to_server();
	return others_may_wait ? 0 : worker_settings.niceness;
}

static void
while_waiting(void)
{
	attend_to_server();
	(void) host_wants_cancel();
}

void
throttle_begin(const char *location)
{
	static const ParallelHost host = {niceness, while_waiting};

	service_location = location;
	rest_end = milliseconds_on(CLOCK_MONOTONIC_COARSE);
	attend_to_server();
	parallel_set_host(&host);
	bridge_on_cancel_check(rest_if_due);
}

void
throttle_end(void)
{
	bridge_on_cancel_check(NULL);
	parallel_set_host(NULL);
}
