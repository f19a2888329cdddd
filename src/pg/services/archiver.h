/* Archiving a table's timeline, behind the cleaner. */
#pragma once

#include "pg/services/service.h"

/* On a primary, best after cleaner_run(). No rollback undoes it. Returns whether it archived. */
bool archiver_run(const ServiceTable *table, ServiceMode mode);
