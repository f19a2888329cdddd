/* Sorting a table's rows, and merging its small files. */
#pragma once

#include "pg/services/service.h"

/* Without columns, it goes by the option cluster_by. Returns whether it has committed anything. */
bool clusterer_run(const ServiceTable *table, ServiceMode mode, NameList columns);

/* The same by cluster_by, as the workers call it. */
bool clusterer_run_by_option(const ServiceTable *table, ServiceMode mode);

/* Defines its settings. */
void clusterer_init(void);
