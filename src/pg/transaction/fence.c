/* The fence that keeps a physical copy of the cluster from changing the original's tables. */
#include "postgres.h"

#include "access/transam.h"
#include "access/xlog.h"
#include "utils/snapmgr.h"

#include "base/scratch.h"
#include "engine/version/table_cache.h"
#include "pg/bridge.h"
#include "pg/catalog/location.h"
#include "pg/transaction/fence.h"
#include "pg/transaction/intent.h"
#include "pg/transaction/server_identity.h"
#include "storage/storage.h"

#define KEY_ACCEPTED "accepted"

typedef struct Fence
{
	const char *location;
	NamedServer named;
	InstantTime accepted; /* the last instant when the table was taken over */
} Fence;

/* A search for a commit that another server has made in this cluster's name. */
typedef struct Search
{
	MemPool *pool;
	const char *location;
	const TableConfig *config;
	Timeline timeline;
	InstantTime after;
	CachedCommit of_cluster;  /* the last, if there is one */
	CachedCommit of_database; /* likewise */
} Search;

/* Unrelated clusters that share the folder are other engines to each other. */
static const char *
marker_path(MemPool *pool, const char *location)
{
	return pool_printf(pool, "%s/" OWN_FOLDER "/server." UINT64_FORMAT, location,
					   GetSystemIdentifier());
}

static void
read_marker(MemPool *pool, void *arg)
{
	Fence *fence = arg;
	Properties properties;

	fence->named = identity_read(pool, marker_path(pool, fence->location), &properties);

	const char *accepted =
		fence->named == NAMES_THIS_SERVER ? properties_get(&properties, KEY_ACCEPTED) : NULL;

	if (accepted != NULL && !instant_parse(slice_of_text(accepted), &fence->accepted))
		fence->accepted = (InstantTime){0};
}

static Fence
fence_of(const char *location)
{
	Fence fence = {.location = location};

	with_scratch_pool(read_marker, &fence);
	return fence;
}

static void
read_timeline(void *arg)
{
	Search *search = arg;

	search->config = table_config_read(search->pool, search->location);
	search->timeline = timeline_read(search->pool, search->config);
}

static void
read_later_commits(void *arg)
{
	Search *search = arg;
	const Timeline *timeline = &search->timeline;
	TableCache *cache = NULL;
	size_t position = 0;

	for (size_t i =
			 instant_search(timeline->instants, timeline->count, sizeof(Instant), search->after);
		 i < timeline->count; i++)
	{
		const Instant *instant = &timeline->instants[i];
		CachedCommit commit;

		if (instant->state != INSTANT_COMPLETED || !instant_is_commit(instant) ||
			instant_compare(instant->time, search->after) == 0)
			continue;
		check_cancel();
		if (cache == NULL)
			cache = table_cache_use(search->pool, search->location, timeline);
		if (!table_cache_commit(cache, search->pool, search->config, instant, &position, &commit) ||
			!commit.is_ours || !owner_is_this_cluster(&commit.owner))
			continue;
		search->of_cluster = commit;
		if (owner_is_this_database(&commit.owner))
			search->of_database = commit;
	}
}

/* A table that is missing or damaged is no evidence, and has to be dropped or restored somehow. */
static bool
can_read(void (*step)(void *arg), Search *search)
{
	Failure failure;

	if (attempt(step, search, &failure))
		return true;
	if (strcmp(failure.sqlstate, SQLSTATE_IO_ERROR) == 0 ||
		strcmp(failure.sqlstate, SQLSTATE_OUT_OF_MEMORY) == 0 ||
		strcmp(failure.sqlstate, SQLSTATE_CANCELED) == 0)
		fail_again(&failure);
	return false;
}

static InstantTime
find_unknown_commit(Search *search, InstantTime accepted)
{
	/* Before the intent is read, so that it is at least as new as any commit that we published. */
	if (!can_read(read_timeline, search))
		return (InstantTime){0};

	InstantTime made = intent_last_instant(search->location);

	search->after = instant_later(made, accepted);
	if (!can_read(read_later_commits, search) || !search->of_cluster.is_ours)
		return (InstantTime){0};
	if (search->of_cluster.owner.transaction >=
		U64FromFullTransactionId(ReadNextFullTransactionId()))
		return search->of_cluster.time;

	/* Its intent is elsewhere if the folder was reached by another path. */
	const CachedCommit *last = &search->of_database;

	return instant_is_set(made) && last->is_ours &&
				   !intent_is_visible(&last->owner, last->time, SnapshotSelf)
			   ? last->time
			   : (InstantTime){0};
}

static InstantTime
unknown_commit_after(const char *location, InstantTime accepted)
{
	Search search = {.pool = pool_create(pool_of_context(CurrentMemoryContext)),
					 .location = location};
	InstantTime found = find_unknown_commit(&search, accepted);

	pool_destroy(search.pool);
	return found;
}

InstantTime
fence_unknown_commit(const char *location)
{
	return unknown_commit_after(location, fence_of(location).accepted);
}

/* A copy of the cluster has its own copy of such a folder. */
static bool
needs_no_fence(const char *location)
{
	return location_within_data_directory(location) != NULL;
}

#define CAUSE_NAMED "the folder belongs to another server of this cluster"

const char *
fence_cause(const char *location)
{
	if (needs_no_fence(location))
		return NULL;

	Fence fence = fence_of(location);

	if (fence.named == NAMES_ANOTHER)
		return CAUSE_NAMED;
	if (fence.named == NAMES_NONE && server_is_copy())
		return server_was_upgraded() ? "this server is an upgraded copy of another"
									 : "this server is a copy of another";

	InstantTime unknown = unknown_commit_after(location, fence.accepted);

	return instant_is_set(unknown)
			   ? psprintf("another server of this cluster has made commit %s", unknown.text)
			   : NULL;
}

static _Noreturn void
report_closed(const char *location, const char *cause)
{
	ereport(ERROR, errcode(ERRCODE_OBJECT_IN_USE),
			errmsg("cannot change the Hudi table at \"%s\", because %s", location, cause),
			errdetail("A promoted standby, a restored backup, a copied data directory and an "
					  "upgraded cluster can only "
					  "read the tables that they share with the original."),
			errhint(FENCE_HINT));
}

void
fence_require_open(const char *location)
{
	const char *cause = fence_cause(location);

	if (cause != NULL)
		report_closed(location, cause);
}

void
fence_require_still_open(const char *location)
{
	if (fence_of(location).named == NAMES_ANOTHER && !needs_no_fence(location))
		report_closed(location, CAUSE_NAMED);
}

bool
fence_exists(const char *location)
{
	return fence_of(location).named != NAMES_NONE;
}

static void
write_marker(MemPool *pool, void *arg)
{
	const char *location = arg;
	Timeline timeline = timeline_read(pool, table_config_read(pool, location));
	const char *last = timeline.count > 0 ? timeline.instants[timeline.count - 1].time.text : "";

	identity_write(pool, marker_path(pool, location),
				   pool_printf(pool, KEY_ACCEPTED "=%s\n", last));
}

void
fence_claim(const char *location)
{
	if (!needs_no_fence(location))
		with_scratch_pool(write_marker, unconstify(char *, location));
}
