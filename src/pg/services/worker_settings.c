/* The settings that govern the background workers. */
#include "postgres.h"

#include "utils/guc.h"

#include "pg/module.h"
#include "pg/services/worker_settings.h"

WorkerSettings worker_settings;

void
worker_settings_init(void)
{
	DefineCustomBoolVariable("hudi_fdw.services",
							 "Lets background workers compact, cluster, clean and archive tables.",
							 "It counts when set for the cluster or for a database.",
							 &worker_settings.runs_services, true, PGC_SUSET, 0, NULL, NULL, NULL);
}
