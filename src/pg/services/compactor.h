/* Folding the logs of a merge-on-read table into its base files, while writers go on. */
#pragma once

#include "engine/services/rewrite_commit.h"
#include "pg/services/service.h"

/* First carries out the plans that nobody is running. Returns whether it has compacted anything. */
bool compactor_run(const ServiceTable *table, ServiceMode mode);

/* These are for another service, within rewriter_run(). */

void compactor_finish_plans(MemPool *pool, const ServiceTable *table, const Service *service);

/* Writes the files of an inflight commit and completes it. Else undoes it, and returns why. */
const char *compactor_rewrite(ServiceCommit *commit, TableVersion *source, WriteOptions options,
							  ServiceObjection objection);

/* Defines its settings. */
void compactor_init(void);
