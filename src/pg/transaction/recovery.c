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

void
recover_location(MemPool *pool, const char *location, int level)
{
	fence_require_open(location);

	PendingCommits unfinished = pending_list(pool, table_config_read(pool, location));

	services_release_dead_claims(pool, location);
	for (size_t i = 0; i < unfinished.count; i++)
	{
		PendingCommit *pending = &unfinished.commits[i];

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
}

bool
recover_idle_location(const char *location, int patience)
{
	MemPool *pool = pool_of_context(CurTransactionContext);

	if (!table_config_exists(location) || fence_cause(location) != NULL)
		return true;
	services_release_dead_claims(pool, location);

	/* Without the lock first, so as not to get in a writer's way for nothing. */
	if (pending_list(pool, table_config_read(pool, location)).count == 0)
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
