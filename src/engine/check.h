/*
 * Checking a table's files against each other. Damage becomes a Problem and the check goes on;
 * only cancellation and lack of memory or of disk space make it fail.
 */
#pragma once

#include "engine/check/report.h"
#include "engine/version/version.h"

/* Reads the properties and every commit. NULL if any has a problem, as no version can be known. */
const TableConfig *check_metadata(CheckReport *report, const char *location);

/* Checks the base files and the index as of the history's last commit, and looks for strays. */
void check_contents(CheckReport *report, const TableConfig *config, const History *history);
