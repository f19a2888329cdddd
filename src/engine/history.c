/* The commits of a table that one reader sees. */
#include "engine/history.h"

#include "storage/storage.h"

#define CACHED_TABLES 16

/* A completed commit never changes, so what was read once stays true. */
typedef struct CachedCommit
{
	InstantTime time;
	const CommitMetadata *metadata;
	bool is_ours;
	CommitOwner owner;
} CachedCommit;

typedef struct CommitCache
{
	MemPool *pool;
	int references;
	const char *location;
	CachedCommit *commits; /* oldest first */
	size_t count;
} CommitCache;

/* The most recently used first. */
static CommitCache *caches[CACHED_TABLES];

static bool
sees_published(void *arg, const CommitOwner *owner, InstantTime time, bool published)
{
	return published;
}

const Visibility published_commits = {.sees = sees_published};

static void
release_cache(void *arg)
{
	CommitCache *cache = arg;

	if (cache != NULL && --cache->references == 0)
		pool_destroy(cache->pool);
}

static CommitCache *
use_cache(MemPool *pool, const char *location)
{
	size_t slot = 0;

	while (slot < CACHED_TABLES - 1 && caches[slot] != NULL &&
		   strcmp(caches[slot]->location, location) != 0)
		slot++;

	CommitCache *cache = caches[slot];

	if (cache == NULL || strcmp(cache->location, location) != 0)
	{
		MemPool *own = pool_create(NULL);

		cache = POOL_NEW(own, CommitCache);
		*cache =
			(CommitCache){.pool = own, .references = 1, .location = pool_strdup(own, location)};
		release_cache(caches[slot]);
	}
	for (; slot > 0; slot--)
		caches[slot] = caches[slot - 1];
	caches[0] = cache;
	pool_defer(pool, release_cache, cache);
	cache->references++;
	return cache;
}

static CachedCommit
read_commit(MemPool *pool, CommitCache *cache, const TableConfig *config, const Instant *instant)
{
	MemPool *scratch = pool_create(pool);
	const char *path = instant_path(scratch, config, instant);
	CachedCommit commit = {.time = instant->time};
	Slice json;

	if (!storage_read_file(scratch, path, &json))
		fail_damaged(path, "it has vanished from the timeline");
	commit.metadata = commit_metadata_parse(cache->pool, json, path);

	const char *owner = commit_extra(commit.metadata, EXTRA_OWNER);

	commit.is_ours = owner != NULL;
	if (commit.is_ours && !owner_parse(owner, &commit.owner))
		fail_damaged(path, "%s is not valid", EXTRA_OWNER);
	pool_destroy(scratch);
	return commit;
}

/* Instants come in rising order, so the search goes on from *position. */
static CachedCommit
completed_commit(MemPool *pool, CommitCache *cache, size_t *position, const TableConfig *config,
				 const Instant *instant)
{
	size_t at = *position;

	while (at < cache->count && instant_compare(cache->commits[at].time, instant->time) < 0)
		at++;
	if (at == cache->count || instant_compare(cache->commits[at].time, instant->time) != 0)
	{
		CachedCommit commit = read_commit(pool, cache, config, instant);

		(void) POOL_PUSH(cache->pool, cache->commits, cache->count);
		memmove(&cache->commits[at + 1], &cache->commits[at],
				(cache->count - 1 - at) * sizeof(commit));
		cache->commits[at] = commit;
	}
	*position = at + 1;
	return cache->commits[at];
}

/* The metadata of an inflight instant whose transaction has committed, or else NULL. */
static const CommitMetadata *
unpublished_commit(MemPool *pool, const PendingCommits *pending, InstantTime time,
				   const Visibility *visibility)
{
	for (size_t i = 0; i < pending->count; i++)
	{
		const PendingCommit *commit = &pending->commits[i];

		if (instant_compare(commit->time, time) == 0 &&
			visibility->sees(visibility->arg, &commit->owner, time, false))
			return pending_read(pool, commit);
	}
	return NULL;
}

/*
 * Whether the commit builds on one that the listing shows as unfinished. Either the listing ran
 * while that one was published, or its file is lost and leaving it out would show old rows.
 */
static bool
builds_on_unfinished(MemPool *pool, const TableConfig *config, const CommitMetadata *metadata,
					 const Instant *unfinished)
{
	const char *previous = commit_extra(metadata, EXTRA_PREVIOUS);

	if (previous == NULL || strcmp(previous, unfinished->time.text) != 0)
		return false;

	const char *path = instant_path(
		pool, config, &(Instant){unfinished->time, unfinished->action, INSTANT_COMPLETED});

	if (!storage_exists(path))
		fail_damaged(path, "it is missing, although a later commit builds on it");
	return true;
}

History
history_read(MemPool *pool, const TableConfig *config, const Visibility *visibility)
{
	/* In this order, a commit that is published meanwhile shows in one list or the other. */
	PendingCommits pending = pending_list(pool, config);
	History history = {.timeline = timeline_read(pool, config)};
	CommitCache *cache = use_cache(pool, config->location);
	const Instant *unfinished = NULL;
	size_t position = 0;

	history.commits = POOL_ARRAY(pool, Commit, history.timeline.count);
	for (size_t i = 0; i < history.timeline.count; i++)
	{
		Instant *instant = &history.timeline.instants[i];
		const CommitMetadata *metadata;

		check_cancel();
		if (visibility->limit != NULL && instant_compare(instant->time, *visibility->limit) > 0)
			break;
		if (!instant_is_commit(instant))
			continue;
		if (instant->state == INSTANT_COMPLETED)
		{
			CachedCommit commit = completed_commit(pool, cache, &position, config, instant);

			if (commit.is_ours &&
				!visibility->sees(visibility->arg, &commit.owner, commit.time, true))
				break;
			metadata = commit.metadata;
		}
		else if ((metadata = unpublished_commit(pool, &pending, instant->time, visibility)) == NULL)
		{
			unfinished = instant;
			continue;
		}
		if (unfinished != NULL && builds_on_unfinished(pool, config, metadata, unfinished))
			break;
		instant->state = INSTANT_COMPLETED;
		history.commits[history.count++] = (Commit){instant->time, instant->action, metadata};
	}
	return history;
}

InstantTime
history_last_extra_instant(const History *history, const char *key)
{
	const char *text = history->count > 0
						   ? commit_extra(history->commits[history->count - 1].metadata, key)
						   : NULL;
	InstantTime time;

	return text != NULL && instant_parse(slice_of_text(text), &time) ? time : (InstantTime){0};
}
