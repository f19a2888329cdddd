/* The settings that govern the background workers. */
#pragma once

#define SETTING_SERVICES "hudi_fdw.services"
#define MOST_WORKERS 64

typedef struct WorkerSettings
{
	bool runs_services; /* as this process has it; services_are_paused() decides */
	int max_workers;
	int delay_milliseconds;
	int interval_milliseconds;
	int load_percent;
	int niceness;
	int threads;
	int failed_write_seconds;
} WorkerSettings;

extern WorkerSettings worker_settings;

void worker_settings_init(void);

/* For the launcher, whose values are the cluster's, to pass them on to running processes. */
void worker_settings_publish(void);

/* By the database's setting as it is now, or else the cluster's. Reads the catalog. */
bool services_are_paused(Oid database);

/* As last published, so that a change reaches work that is under way. Safe on any thread. */
int service_load_percent(void);
