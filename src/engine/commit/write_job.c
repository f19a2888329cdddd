/* What the writers of base files and of logs both ask of their job. */
#include "engine/commit/write_job.h"

#include <strings.h>

#include "engine/columns.h"

bool
job_evolves_column(const WriteJob *job, const char *name)
{
	for (int i = 0; i < job->options.evolved_columns.count; i++)
		if (strcasecmp(name, job->options.evolved_columns.names[i]) == 0)
			return true;
	return false;
}

bool
holds_evolved_column(const WriteJob *job, const BaseFile *file)
{
	for (int i = 0; i < parquet_column_count(file->stored); i++)
		if (job_evolves_column(job, parquet_field(file->stored, i)->name))
			return true;
	return false;
}

void
require_supported_types(const TableVersion *version, const char *deed)
{
	const char *column = first_unreadable_column(version->schema);

	if (column != NULL)
		fail(SQLSTATE_NOT_SUPPORTED,
			 "cannot %s Hudi table \"%s\": column \"%s\" has an unsupported type", deed,
			 version->config->location, column);
}

void
require_foldable_logs(const TableVersion *version)
{
	require_supported_types(version, "compact the logs of");
}
