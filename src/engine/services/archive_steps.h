/*
 * The steps of archiving, for the timeline of a table or of its metadata table, which `config` is.
 */
#pragma once

#include "engine/services/service_lock.h"
#include "hudi/timeline/archive_format.h"

/* Writers wait while the files of so many commits are removed. */
#define ARCHIVE_BATCH 200

/* Writes completed instants to the service's draft. It has no path if there are none. */
ArchiveDraft archive_draft(MemPool *pool, const Service *service, const TableConfig *config,
						   Timeline instants);

/* Under Hudi's lock: publishes the draft, and takes the instants off the timeline. */
void archive_move(MemPool *pool, const TableConfig *config, Timeline leaving,
				  const ArchiveDraft *draft);

/* Takes Hudi's lock for each merge, and resets the pool. */
void archive_merge_parts(MemPool *pool, const Service *service, const TableConfig *config);
