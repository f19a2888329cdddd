/*
 * Recovery of unfinished commits. Every writer does it for its table. So that other engines need
 * not wait for one, the background workers do it too.
 */
#include "postgres.h"

#include "storage/proc.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "hudi/timeline/heartbeat.h"
#include "pg/bridge.h"
#include "pg/module.h"
#include "pg/services/rewriter.h"
#include "pg/transaction/fence.h"
#include "pg/transaction/intent.h"
#include "pg/transaction/location_lock.h"
#include "pg/transaction/recovery.h"

static void
report_other_owner(const PendingCommit *pending, int level)
{
	ereport(
		level, errcode(ERRCODE_OBJECT_IN_USE),
		errmsg("Hudi table \"%s\" has an unfinished commit of another %s",
			   pending->config->location,
			   owner_is_this_cluster(&pending->owner) ? "database" : "server"),
		errdetail(
			"Commit %s belongs to database %u of the cluster with system identifier " UINT64_FORMAT
			".",
			pending->time.text, pending->owner.database, pending->owner.cluster),
		errhint("Only that database knows whether it committed. Wait for it, or write to the table "
				"there."));
}

const char *
commit_lock_name(MemPool *pool, const char *location, CommitOwner owner)
{
	return pool_printf(pool, "%s/%s", location, owner_format(pool, owner));
}

static bool
is_live(MemPool *pool, const PendingCommit *pending)
{
	const char *name = commit_lock_name(pool, pending->config->location, pending->owner);

	return location_is_held(name, LOCATION_LIVE_COMMIT) ||
		   location_is_taken(name, LOCATION_LIVE_COMMIT);
}

InstantTime
recover_commits(MemPool *pool, const TableConfig *config, int level)
{
	const char *location = config->location;
	PendingCommits unfinished = pending_list(pool, config);
	InstantTime oldest_live = {0};

	for (size_t i = 0; i < unfinished.count; i++)
	{
		PendingCommit *pending = &unfinished.commits[i];

		/* One that has just ended counts too, since the removal of its folder is not durable. */
		if (is_live(pool, pending) || !pending_remains(pool, pending))
		{
			oldest_live = instant_is_set(oldest_live) ? oldest_live : pending->time;
			continue;
		}
		if (!owner_is_this_database(&pending->owner))
		{
			/* A live one is like another engine's write: the lock and the conflict check cope. */
			if (!owner_is_this_cluster(&pending->owner) &&
				heartbeat_is_alive(pool, pending->config, pending->time))
				continue;
			if (pending_is_published(pool, pending))
				pending_roll_forward(pool, pending);
			else
				report_other_owner(pending, level);
			continue;
		}

		bool committed = intent_is_visible(&pending->owner, pending->time, SnapshotSelf);

		if (committed)
			pending_roll_forward(pool, pending);
		else
			pending_roll_back(pool, pending);
		ereport(LOG, errmsg(committed ? "published unfinished commit %s of Hudi table \"%s\""
									  : "rolled back unfinished commit %s of Hudi table \"%s\"",
							pending->time.text, location));
	}
	return oldest_live;
}

InstantTime
recover_location(MemPool *pool, const char *location, int level)
{
	fence_require_open(location);

	const TableConfig *config = table_config_read(pool, location);

	services_release_dead_claims(pool, location);
	return recover_commits(pool, config, level);
}

static bool
has_dead_commit(MemPool *pool, const char *location)
{
	PendingCommits unfinished = pending_list(pool, table_config_read(pool, location));

	for (size_t i = 0; i < unfinished.count; i++)
		if (!is_live(pool, &unfinished.commits[i]))
			return true;
	return false;
}

bool
recover_idle_location(const char *location, int patience)
{
	MemPool *pool = pool_of_context(CurTransactionContext);

	if (!table_config_exists(location) || fence_cause(location) != NULL)
		return true;
	services_release_dead_claims(pool, location);

	/* Without the lock first, so as not to get in a writer's way for nothing. */
	if (!has_dead_commit(pool, location))
		return true;
	if (!location_lock_yielding(location, LOCATION_WRITER, patience))
		return false;
	recover_location(pool, location, LOG);
	return true;
}

void
recovery_init(void)
{
	table_lock_follow_timeout(&LockTimeout);
}
