/* A hash table of entries, and a list of them by their last use. */
#include "base/cache.h"

#include <pthread.h>
#include <stdatomic.h>
#include <sys/queue.h>

#include "base/hash.h"

#define BUCKETS 1024

typedef struct CacheEntry
{
	MemPool *pool;
	atomic_int references; /* the cache's, and one for each user */
	CacheMaker maker;
	Slice key;
	const void *content;
	size_t size;
	LIST_ENTRY(CacheEntry) in_bucket;
	TAILQ_ENTRY(CacheEntry) by_use;
} CacheEntry;

static _Atomic size_t limit = DEFAULT_CACHE_BYTES;

/* Nothing that can fail is done under the lock. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(Bucket, CacheEntry) buckets[BUCKETS];
static TAILQ_HEAD(, CacheEntry) oldest_first = TAILQ_HEAD_INITIALIZER(oldest_first);
static size_t total_size;

static void
release(void *holder)
{
	CacheEntry *entry = *(CacheEntry **) holder;

	if (entry != NULL && --entry->references == 0)
		pool_destroy(entry->pool);
}

static void
shrink_to(size_t size)
{
	pthread_mutex_lock(&lock);
	for (CacheEntry *oldest; total_size > size && (oldest = TAILQ_FIRST(&oldest_first)) != NULL;)
	{
		LIST_REMOVE(oldest, in_bucket);
		TAILQ_REMOVE(&oldest_first, oldest, by_use);
		total_size -= oldest->size;
		release((void *) &oldest);
	}
	pthread_mutex_unlock(&lock);
}

/* With a reference, or NULL. */
static CacheEntry *
find(const struct Bucket *bucket, Slice key, CacheMaker maker)
{
	pthread_mutex_lock(&lock);

	CacheEntry *entry = LIST_FIRST(bucket);

	while (entry != NULL && (entry->maker != maker || !slice_equal(entry->key, key)))
		entry = LIST_NEXT(entry, in_bucket);
	if (entry != NULL)
	{
		entry->references++;
		TAILQ_REMOVE(&oldest_first, entry, by_use);
		TAILQ_INSERT_TAIL(&oldest_first, entry, by_use);
	}
	pthread_mutex_unlock(&lock);
	return entry;
}

static void
add(struct Bucket *bucket, CacheEntry *entry)
{
	entry->size = pool_size(entry->pool);
	if (entry->size > limit)
		return;
	pthread_mutex_lock(&lock);
	entry->references++;
	total_size += entry->size;
	LIST_INSERT_HEAD(bucket, entry, in_bucket);
	TAILQ_INSERT_TAIL(&oldest_first, entry, by_use);
	pthread_mutex_unlock(&lock);
	shrink_to(limit);
}

const void *
cache_get(MemPool *pool, Slice key, CacheMaker make, void *arg)
{
	struct Bucket *bucket = &buckets[hash_slice(key, 0) % BUCKETS];
	CacheEntry **held = POOL_NEW(pool, CacheEntry *);

	pool_defer(pool, release, (void *) held);
	*held = find(bucket, key, make);
	if (*held != NULL)
		return (*held)->content;

	MemPool *own = pool_create(NULL);
	CacheEntry *entry = *held = POOL_NEW(own, CacheEntry);

	/* It is held from the start, so that a failure frees it. */
	*entry = (CacheEntry){.pool = own, .references = 1, .maker = make};
	entry->key = slice_copy(own, key);
	entry->content = make(own, arg);
	add(bucket, entry);
	return entry->content;
}

void
cache_set_limit(size_t bytes)
{
	limit = bytes;
	shrink_to(bytes);
}

bool
cache_is_on(void)
{
	return limit > 0;
}

void
cache_clear(void)
{
	shrink_to(0);
}
