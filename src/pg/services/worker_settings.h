/* The settings that govern the background workers. */
#pragma once

typedef struct WorkerSettings
{
	bool runs_services;
} WorkerSettings;

extern WorkerSettings worker_settings;
