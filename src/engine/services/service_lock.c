/* Hudi's lock, as a table service takes it. */
#include "engine/services/service_lock.h"

#include <inttypes.h>

#include "base/hash.h"
#include "engine/version/pending_folder.h"
#include "hudi/config/metadata_settings.h"
#include "hudi/metadata/definitions.h"
#include "hudi/metadata/membership.h"
#include "hudi/metadata/table.h"
#include "storage/storage.h"

typedef struct LockedWork
{
	LockedTable table;
	void (*work)(const LockedTable *table, void *arg);
	void *arg;
} LockedWork;

static const char *
own_folder(MemPool *pool, const char *location)
{
	return pool_printf(pool, "%s/" OWN_FOLDER, location);
}

static const char *
own_path(MemPool *pool, const char *location, const char *role, uint64_t cluster,
		 const char *suffix)
{
	return pool_printf(pool, "%s/%s.%" PRIu64 ".%s", own_folder(pool, location), role, cluster,
					   suffix);
}

/* Tables can share a lock. */
static const char *
lock_owner(MemPool *pool, const char *location, const char *role, uint64_t cluster)
{
	return pool_printf(pool, "%s-%" PRIu64 "-%" PRIx64, role, cluster,
					   hash_slice(slice_of_text(location), 0));
}

bool
service_has_claim(MemPool *pool, const char *location, const char *role, uint64_t cluster)
{
	return storage_exists(own_path(pool, location, role, cluster, "lock"));
}

/* The claim must outlast any doubt about the lock. */
void
service_release_claim(MemPool *pool, const TableConfig *config, const char *role, uint64_t cluster)
{
	const char *claim = own_path(pool, config->location, role, cluster, "lock");

	table_lock_release(table_lock_of_claim(pool, config, claim,
										   lock_owner(pool, config->location, role, cluster)));
	if (storage_exists(config->timeline_folder))
		storage_sync_folder(config->timeline_folder);
	storage_remove(claim);
}

/* Making the folder must not bring back a table that has been dropped. */
static void
ensure_own_folder(MemPool *pool, const char *location)
{
	if (!table_config_exists(location))
		fail(SQLSTATE_UNDEFINED_FILE, "there is no Hudi table at \"%s\"", location);
	storage_make_folder(own_folder(pool, location));
}

static void
lock_and_work(void *arg)
{
	LockedWork *locked = arg;
	LockedTable *table = &locked->table;
	const Service *service = table->service;
	const char *location = service->config->location;
	MemPool *pool = pool_create(table->pool);

	ensure_own_folder(pool, location);

	TableLock *lock =
		table_lock_claim(pool, service->config, service->lock_folder,
						 own_path(pool, location, service->role, service->cluster, "lock"),
						 lock_owner(pool, location, service->role, service->cluster));

	sync_own_folder(pool, location);
	table_lock_acquire(lock);

	/* The file stays, and is released by its claim, whether or not the work fails. */
	pool_destroy(pool);
	table->config = table_config_read(table->pool, location);
	table->timeline = timeline_read(table->pool, table->config);
	locked->work(table, locked->arg);
}

void
service_under_lock(MemPool *pool, const Service *service,
				   void (*work)(const LockedTable *table, void *arg), void *arg)
{
	LockedWork locked = {{.pool = pool, .service = service}, work, arg};
	Failure failure;
	bool has_worked = attempt(lock_and_work, &locked, &failure);

	service_release_claim(pool, service->config, service->role, service->cluster);
	if (has_worked)
		return;
	storage_remove(service_draft_path(pool, service));
	fail_again(&failure);
}

/* A writer of ours draws its time without the lock, and shows it first in its pending folder. */
static bool
is_drawn(const LockedTable *table, PendingCommits pending, InstantTime time)
{
	return pending_find(pending, time) != NULL ||
		   metadata_has_plan_at(table->pool, table->config, time);
}

InstantTime
service_draw_time(const LockedTable *table)
{
	InstantTime time = timeline_next_time(table->config, &table->timeline);
	PendingCommits pending = pending_list(table->pool, table->config);

	while (is_drawn(table, pending, time))
		time = timeline_next_time(table->config, &(Timeline){&(Instant){.time = time}, 1});
	return time;
}

InstantTime
service_draw_completion(const LockedTable *table)
{
	return timeline_has_completion_times(table->config) ? service_draw_time(table)
														: (InstantTime){0};
}

void
service_require_metadata_upkeep(const Service *service, const TableConfig *config)
{
	metadata_require_upkeep(config, service->metadata_policy, service->verb);
}

/* Drafts hold bounds too, which an erasure must not leave behind. */
const TableConfig *
service_settle_metadata_table(const LockedTable *table)
{
	MetadataPolicy policy = table->service->metadata_policy;
	const TableConfig *config = table->config;

	service_require_metadata_upkeep(table->service, config);
	if (policy == METADATA_DROP || policy == METADATA_REFUSE)
		storage_remove_tree(pool_printf(table->pool, "%s/" METADATA_DRAFTS, config->location));
	if (policy == METADATA_DROP)
		return metadata_table_drop(table->pool, config);

	/* Better now than when the work is done, and cannot complete. */
	if (config->has_metadata_table)
	{
		(void) index_definitions_read(table->pool, config);
		(void) metadata_table_open(table->pool, config);
	}
	return config;
}

const char *
service_draft_path(MemPool *pool, const Service *service)
{
	return own_path(pool, service->config->location, service->role, service->cluster, "draft");
}

void
service_write_draft(MemPool *pool, const Service *service, Slice content)
{
	ensure_own_folder(pool, service->config->location);
	storage_remove(service_draft_path(pool, service));
	storage_write_file(service_draft_path(pool, service), content);
}

void
service_put_file(MemPool *pool, const Service *service, const char *path, Slice content)
{
	service_write_draft(pool, service, content);
	storage_rename(service_draft_path(pool, service), path);
}

void
sync_own_folder(MemPool *pool, const char *location)
{
	storage_sync_folder(own_folder(pool, location));
}
