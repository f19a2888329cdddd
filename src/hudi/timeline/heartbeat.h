/* Heartbeats: .hoodie/.heartbeat/<instant>, whose age tells that the instant's writer lives. */
#pragma once

#include "hudi/timeline/table_lock.h"
#include "hudi/timeline/timeline.h"

/*
 * Makes the file. Until the pool ends, a thread keeps it young, and the lock too while that is
 * held. `lock` may be NULL.
 */
void heartbeat_start(MemPool *pool, const TableConfig *config, InstantTime time,
					 const TableLock *lock);

void heartbeat_remove(MemPool *pool, const TableConfig *config, InstantTime time);

/* By Hudi's default settings. */
bool heartbeat_is_alive(MemPool *pool, const TableConfig *config, InstantTime time);

/* False without a heartbeat too: a writer that expects no others keeps none. */
bool heartbeat_has_expired(MemPool *pool, const TableConfig *config, InstantTime time);

/* The same, after a silence of the caller's choice. */
bool heartbeat_has_stopped(MemPool *pool, const TableConfig *config, InstantTime time,
						   int64_t milliseconds);
