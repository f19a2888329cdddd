/* Erasing every deleted value from a table's folder, as src/engine/services/ERASING.md says. */
#pragma once

#include "pg/services/service.h"

/* For a READ COMMITTED transaction that holds no snapshot, and has not read the table. */
void eraser_run(const ServiceTable *table, bool is_forced);

/*
 * Under LOCATION_CLEANER: goes on with a removal that was interrupted, as far as it can without
 * waiting for a write. Quick if there is none. Returns whether there was one.
 */
bool eraser_resume(MemPool *pool, const ServiceTable *table);
