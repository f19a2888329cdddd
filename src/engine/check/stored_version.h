/* The part of a check that reads one version: its index, its base files and its logs. */
#pragma once

#include "engine/check/report.h"
#include "engine/version/history.h"

/* As of the history's last commit. */
void check_stored_version(CheckReport *report, const TableConfig *config, const History *history);
