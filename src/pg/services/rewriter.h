/* Running a service that writes base files or index states, beside the table's writers. */
#pragma once

#include "engine/services/rewrite_commit.h"
#include "pg/services/service.h"

/* The pool ends with the run. Returns whether it did work. */
typedef bool (*RewriterWork)(MemPool *pool, const Service *service, void *arg);

/*
 * Holds LOCATION_REWRITER for the work. Undoes what an earlier run has left, and after an error
 * what this one has. `verb` is for messages. The work is called in every mode.
 */
bool rewriter_run(const ServiceTable *table, ServiceMode mode, const char *verb, RewriterWork work,
				  void *arg);

/*
 * Takes the writer's lock, resolves any unfinished commit, and reads the head. Unless it `insists`,
 * it gives up after a second and returns NULL. A deadlock costs the service, and not the writer.
 */
TableVersion *rewriter_lock_head(MemPool *pool, const char *location, bool insists);

void rewriter_unlock_head(const char *location);

/* For the base files that a service writes. It borrows from `options`. */
WriteOptions rewriter_write_options(const TableOptions *options);

/*
 * Releases Hudi's lock if any service has died holding it, and finishes an interrupted restore.
 * Quick if there is neither.
 */
void services_release_dead_claims(MemPool *pool, const char *location);
