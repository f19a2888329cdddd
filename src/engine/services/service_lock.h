/*
 * Hudi's lock, as a table service takes it. The host sees to it that a cluster runs only one
 * service of each role at a time on a table.
 */
#pragma once

#include "hudi/timeline/table_lock.h"
#include "hudi/timeline/timeline.h"

#define ROLE_CLEANER "cleaner"
#define ROLE_REWRITER "rewriter"

typedef struct Service
{
	const TableConfig *config;
	const char *role;
	const char *verb; /* for messages: "clean", "compact" ... */
	uint64_t cluster;
	const char *lock_folder; /* NULL for Hudi's default */
	MetadataPolicy metadata_policy;
} Service;

/* The table as it is while the lock is held. */
typedef struct LockedTable
{
	MemPool *pool;
	const Service *service;
	const TableConfig *config;
	Timeline timeline;
} LockedTable;

/*
 * Releases the lock whether or not the work fails. What the work does to the timeline is durable
 * afterwards. It must not call PostgreSQL.
 */
void service_under_lock(MemPool *pool, const Service *service,
						void (*work)(const LockedTable *table, void *arg), void *arg);

/* Whether a service of this role and cluster holds the lock, or may have died holding it. Quick. */
bool service_has_claim(MemPool *pool, const char *location, const char *role, uint64_t cluster);

/* Releases the lock of one that has died. */
void service_release_claim(MemPool *pool, const TableConfig *config, const char *role,
						   uint64_t cluster);

/* A time after all on the timeline, which no writer of ours has drawn. */
InstantTime service_draw_time(const LockedTable *table);

/* The same for an instant that is about to complete. Empty at version 6, which records none. */
InstantTime service_draw_completion(const LockedTable *table);

/* Fails if the table has a metadata table that the service can neither keep nor drop. */
void service_require_metadata_upkeep(const Service *service, const TableConfig *config);

/* The same, and drops one that it is to. Returns the table's config as it is then. */
const TableConfig *service_settle_metadata_table(const LockedTable *table);

/* A service's files appear whole: each is first written, durably, as its one draft. */
void service_write_draft(MemPool *pool, const Service *service, Slice content);
const char *service_draft_path(MemPool *pool, const Service *service);

/* Writes the draft, and renames it. The new name is not yet durable. */
void service_put_file(MemPool *pool, const Service *service, const char *path, Slice content);

/* Makes the names in .hoodie/.hudi_fdw/ durable. */
void sync_own_folder(MemPool *pool, const char *location);
