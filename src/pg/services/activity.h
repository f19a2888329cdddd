/* What each process that runs a service is doing, for hudi_stat_progress. */
#pragma once

void activity_init(void);

/* Shows a row, which engine/services/progress.h then fills. `table` is the one that users name. */
void activity_begin(Oid table, const char *service, bool is_automatic);

/* Does nothing if there is no row. */
void activity_end(void);
