/* What a process keeps of its recent tables. */
#include "engine/version/table_cache.h"

#include "hudi/timeline/slice_growth.h"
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
	MemPool *committed_pool;
	CommittedWrites committed;
	FileSlices files;
	SliceGrowth *growth;
} CachedSlices;

struct TableCache
{
	Shared shared;
	const char *location;
	CachedCommit *commits; /* oldest first */
	size_t count;
	uint64_t whole_listing;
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

uint64_t *
table_cache_whole_listing(TableCache *cache)
{
	return &cache->whole_listing;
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

	commit->traits = commit_traits_of(commit->metadata);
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

/* Its users keep their own arrays, which later commits leave alone. */
static FileSlices
share_slices(MemPool *pool, CachedSlices *cached)
{
	FileSlices files = {POOL_ARRAY(pool, FileSlice, cached->files.count), cached->files.count};

	retain(pool, &cached->shared);
	copy_bytes(files.slices, cached->files.slices, files.count * sizeof(FileSlice));
	return files;
}

static void
set_committed(CachedSlices *cached, const CommittedWrites *committed)
{
	cached->committed = (CommittedWrites){0};
	pool_reset(cached->committed_pool);
	cached->committed = committed_writes_copy(cached->committed_pool, committed);
}

/* Whether all that is new could be added in place. */
static bool
follow_commits(CachedSlices *cached, const TableConfig *config, const SliceRequest *request)
{
	size_t known = cached->committed.count;

	if (known == 0 || request->count <= known ||
		instant_compare(cached->committed.archived_before, request->committed->archived_before) !=
			0 ||
		!committed_writes_extend(request->committed, &cached->committed) ||
		instant_compare(request->commits[known - 1].time,
						committed_writes_last(&cached->committed)) != 0)
		return false;

	/* Halfway, they are no version's. */
	cached->committed = (CommittedWrites){0};
	for (size_t i = known; i < request->count; i++)
		if (!slice_growth_add(cached->growth, config, &request->commits[i]))
			return false;
	cached->files = slice_growth_files(cached->growth);
	set_committed(cached, request->committed);
	return true;
}

FileSlices
table_cache_slices(TableCache *cache, MemPool *pool, const TableConfig *config,
				   SliceRequest request)
{
	/* Archiving changes no version, but a slice must then tell what its commit did. */
	if (cache->slices != NULL &&
		((cache->slices->committed.count == request.committed->count &&
		  committed_writes_equal(&cache->slices->committed, request.committed)) ||
		 follow_commits(cache->slices, config, &request)))
		return share_slices(pool, cache->slices);

	MemPool *own = pool_create(NULL);
	CachedSlices *slices = POOL_NEW(own, CachedSlices);

	slices->shared.pool = own;
	retain(pool, &slices->shared);
	request.earlier = cache->slices != NULL ? &cache->slices->files : NULL;
	slices->files = file_slices_after(own, config, &request);
	slices->growth = slice_growth_begin(own, slices->files);
	slices->committed_pool = pool_create(own);
	set_committed(slices, request.committed);
	cache->slices = NULL;
	pool_reset(cache->slices_holder);
	retain(cache->slices_holder, &slices->shared);
	cache->slices = slices;
	return share_slices(pool, slices);
}
