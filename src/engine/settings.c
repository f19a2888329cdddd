/* Limits that hold for the whole process. */
#include "engine/settings.h"

EngineSettings engine_settings = {
	.work_memory = DEFAULT_WORK_MEMORY,
	.row_group_rows = DEFAULT_ROW_GROUP_ROWS,
	.splice = true,
};
