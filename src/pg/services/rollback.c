/* Rolling back the writes of other engines that have died. */
#include "postgres.h"

#include "access/xlog.h"

#include "engine/services/failed_writes.h"
#include "pg/bridge.h"
#include "pg/services/cleaner.h"
#include "pg/services/rollback.h"
#include "pg/services/worker_settings.h"

static int64
silence(void)
{
	return worker_settings.failed_write_seconds * INT64CONST(1000);
}

static bool
roll_back(MemPool *pool, CleanerSurvey *survey, ServiceMode mode)
{
	Service service = survey->request.service;

	service.verb = "roll back a failed write of";
	if (failed_write_finish(pool, &service))
		return true;
	if (mode == SERVICE_IF_BEGUN)
		return false;

	InstantTime write = failed_write_roll_back(pool, &service, silence());

	if (instant_is_set(write))
		ereport(LOG,
				errmsg("rolled back write %s of Hudi table \"%s\", whose heartbeat had stopped",
					   write.text, service.config->location));
	return instant_is_set(write);
}

bool
rollback_run(const ServiceTable *table, ServiceMode mode)
{
	MemPool *pool = pool_of_context(CurrentMemoryContext);
	Service service = {.config = table_config_read(pool, table->options->location),
					   .cluster = GetSystemIdentifier()};

	return failed_writes_exist(pool, &service, silence()) &&
		   cleaner_take_turn(table, mode, roll_back);
}
