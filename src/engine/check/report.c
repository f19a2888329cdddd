/* What a check has found. */
#include "engine/check/report.h"

#include <string.h>

void
report_problem(CheckReport *report, const char *path, const char *description)
{
	Problem problem = {pool_strdup(report->pool, path), pool_strdup(report->pool, description)};

	*POOL_PUSH(report->pool, report->problems, report->count) = problem;
}

bool
report_attempt(CheckReport *report, const char *path, void (*step)(void *arg), void *arg)
{
	Failure failure;

	if (attempt(step, arg, &failure))
		return true;
	if (strcmp(failure.sqlstate, SQLSTATE_CANCELED) == 0 ||
		strcmp(failure.sqlstate, SQLSTATE_OUT_OF_MEMORY) == 0 ||
		strcmp(failure.sqlstate, SQLSTATE_DISK_FULL) == 0)
		fail_again(&failure);
	report_problem(report, path, failure.message);
	return false;
}
