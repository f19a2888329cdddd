/* Folding the logs of a merge-on-read table into its base files, while writers go on. */
#pragma once

#include "pg/services/service.h"

/* First carries out the plans that nobody is running. Returns whether it has compacted anything. */
bool compactor_run(const ServiceTable *table, ServiceMode mode);

/* Defines its settings. */
void compactor_init(void);
