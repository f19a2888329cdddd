/*
 * Checking a table's files against each other. Damage becomes a Problem and the check goes on;
 * only cancellation and lack of memory or of disk space make it fail.
 */
#pragma once

#include "engine/version/version.h"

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

/* Reads the properties and every commit. NULL if any has a problem, as no version can be known. */
const TableConfig *check_metadata(CheckReport *report, const char *location);

/* Checks the base files and the index as of the history's last commit, and looks for strays. */
void check_contents(CheckReport *report, const TableConfig *config, const History *history);

/* Copies the strings. */
void report_problem(CheckReport *report, const char *path, const char *description);
