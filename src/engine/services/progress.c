/* Telling the host how far long work has come. */
#include "engine/services/progress.h"

#include <stddef.h>

static const ProgressHost *progress_host;

void
progress_set_host(const ProgressHost *host)
{
	progress_host = host;
}

void
progress_begin_phase(const char *phase, uint64_t total)
{
	if (progress_host != NULL)
		progress_host->begin_phase(phase, total);
}

void
progress_advance(uint64_t done)
{
	if (progress_host != NULL)
		progress_host->advance(done);
}
