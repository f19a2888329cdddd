/* The part of a check that looks for data files of no known instant. */
#pragma once

#include "engine/check/report.h"
#include "hudi/config/table_config.h"

/* Needs no lock. */
void check_for_strays(MemPool *pool, CheckReport *report, const TableConfig *config);
