/* What a check has found, and how a failure becomes a finding. */
#pragma once

#include "base/pool.h"

typedef struct Problem
{
	const char *path;
	const char *description;
} Problem;

/* Starts with a pool, and otherwise zeroed. */
typedef struct CheckReport
{
	MemPool *pool;
	Problem *problems;
	size_t count;
} CheckReport;

/* Copies the strings. */
void report_problem(CheckReport *report, const char *path, const char *description);

/*
 * False, with a problem reported against the path, if the step failed. Cancellation, and lack of
 * memory or of disk space, fail again.
 */
bool report_attempt(CheckReport *report, const char *path, void (*step)(void *arg), void *arg);
