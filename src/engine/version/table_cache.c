/* What a process keeps of its recent tables. */
#include "engine/version/table_cache.h"

#include "storage/storage.h"

#define CACHED_TABLES 16

/* A cache is begun anew when it has this many more commits than twice those on the timeline. */
#define SPARE_COMMITS 64

/* Memory that the cache shares with those who use it. */
typedef struct Shared
{
	MemPool *pool;
	int references;
} Shared;

typedef struct CachedSlices
{
	Shared shared;
	CommittedWrites committed;
	FileSlices files;
} CachedSlices;

struct TableCache
{
	Shared shared;
	const char *location;
	CachedCommit *commits; /* oldest first */
	size_t count;
	MemPool *slices_holder;
	CachedSlices *slices; /* or NULL */
};

/* The most recently used first. */
static TableCache *caches[CACHED_TABLES];

static void
release(void *arg)
{
	Shared *shared = arg;

	if (shared != NULL && --shared->references == 0)
		pool_destroy(shared->pool);
}

static void
retain(MemPool *pool, Shared *shared)
{
	pool_defer(pool, release, shared);
	shared->references++;
}

static TableCache *
create_cache(const char *location)
{
	MemPool *pool = pool_create(NULL);
	TableCache *cache = POOL_NEW(pool, TableCache);

	*cache = (TableCache){.shared = {pool, 1},
						  .location = pool_strdup(pool, location),
						  .slices_holder = pool_create(pool)};
	return cache;
}

TableCache *
table_cache_use(MemPool *pool, const char *location, const Timeline *timeline)
{
	size_t slot = 0;

	while (slot < CACHED_TABLES - 1 && caches[slot] != NULL &&
		   strcmp(caches[slot]->location, location) != 0)
		slot++;

	TableCache *cache = caches[slot];

	if (cache == NULL || strcmp(cache->location, location) != 0 ||
		cache->count > 2 * timeline->count + SPARE_COMMITS)
	{
		cache = create_cache(location);
		release(caches[slot]);
	}
	for (; slot > 0; slot--)
		caches[slot] = caches[slot - 1];
	caches[0] = cache;
	retain(pool, &cache->shared);
	return cache;
}

static bool
read_commit(TableCache *cache, MemPool *pool, const TableConfig *config, const Instant *instant,
			CachedCommit *commit)
{
	const char *path = instant_path(pool, config, instant);

	*commit = (CachedCommit){.time = instant->time,
							 .metadata = commit_metadata_read(cache->shared.pool, path)};
	if (commit->metadata == NULL)
		return false;

	const char *owner = commit_extra(commit->metadata, EXTRA_OWNER);

	commit->is_ours = owner != NULL;
	if (commit->is_ours && !owner_parse(owner, &commit->owner))
		fail_damaged(path, "%s is not valid", EXTRA_OWNER);
	return true;
}

bool
table_cache_commit(TableCache *cache, MemPool *pool, const TableConfig *config,
				   const Instant *instant, size_t *position, CachedCommit *commit)
{
	size_t at = *position;

	while (at < cache->count && instant_compare(cache->commits[at].time, instant->time) < 0)
		at++;
	if (at == cache->count || instant_compare(cache->commits[at].time, instant->time) != 0)
	{
		if (!read_commit(cache, pool, config, instant, commit))
			return false;
		(void) POOL_PUSH(cache->shared.pool, cache->commits, cache->count);
		memmove(&cache->commits[at + 1], &cache->commits[at],
				(cache->count - 1 - at) * sizeof(*commit));
		cache->commits[at] = *commit;
	}
	*position = at + 1;
	*commit = cache->commits[at];
	return true;
}

FileSlices
table_cache_slices(TableCache *cache, MemPool *pool, const TableConfig *config,
				   SliceRequest request)
{
	if (cache->slices != NULL &&
		committed_writes_equal(&cache->slices->committed, request.committed))
	{
		retain(pool, &cache->slices->shared);
		return cache->slices->files;
	}

	MemPool *own = pool_create(NULL);
	CachedSlices *slices = POOL_NEW(own, CachedSlices);

	slices->shared.pool = own;
	retain(pool, &slices->shared);
	request.earlier = cache->slices != NULL ? &cache->slices->files : NULL;
	slices->files = file_slices_after(own, config, &request);
	slices->committed = committed_writes_copy(own, request.committed);
	cache->slices = NULL;
	pool_reset(cache->slices_holder);
	retain(cache->slices_holder, &slices->shared);
	cache->slices = slices;
	return slices->files;
}
