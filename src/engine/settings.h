/* Limits that hold for the whole process. The host changes them only while no work is going on. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define DEFAULT_WORK_MEMORY ((size_t) 80 * 1024 * 1024)
#define DEFAULT_ROW_GROUP_ROWS (128 * 1024)

typedef struct EngineSettings
{
	size_t work_memory; /* for pending changes; keys and caches are sized in proportion */
	uint32_t row_group_rows;
	bool splice;
	bool evicts_old_files; /* where nobody is known to be reading them */
} EngineSettings;

extern EngineSettings engine_settings;
