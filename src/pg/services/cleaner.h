/* Cleaning a table, with regard to all that this cluster may still read. */
#pragma once

#include "pg/services/service.h"

/* On a primary. No rollback undoes it. Returns whether it removed files. */
bool cleaner_run(const ServiceTable *table, ServiceMode mode);
