/* Footers by their files' stamps. Those used least recently go when memory is short. */
#include "engine/version/footer_cache.h"

#include <pthread.h>
#include <stdatomic.h>
#include <sys/queue.h>

#include "engine/settings.h"

#define BUCKETS 1024

typedef struct Footer
{
	MemPool *pool;
	atomic_int references; /* the cache's, and one for each reader */
	FileStamp stamp;
	size_t size;
	const ParquetReader *reader; /* whose file is closed */
	LIST_ENTRY(Footer) in_bucket;
	TAILQ_ENTRY(Footer) by_use;
} Footer;

/* Nothing that can fail is done under the lock. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(Bucket, Footer) buckets[BUCKETS];
static TAILQ_HEAD(, Footer) oldest_first = TAILQ_HEAD_INITIALIZER(oldest_first);
static size_t total_size;

static void
release(void *arg)
{
	Footer *footer = *(Footer **) arg;

	if (footer != NULL && --footer->references == 0)
		pool_destroy(footer->pool);
}

static void
shrink_to(size_t size)
{
	for (Footer *oldest; total_size > size && (oldest = TAILQ_FIRST(&oldest_first)) != NULL;)
	{
		LIST_REMOVE(oldest, in_bucket);
		TAILQ_REMOVE(&oldest_first, oldest, by_use);
		total_size -= oldest->size;
		release(&oldest);
	}
}

static struct Bucket *
bucket_of(FileStamp stamp)
{
	return &buckets[stamp.hash[0] % BUCKETS];
}

/* With a reference, or NULL. */
static Footer *
find(FileStamp stamp)
{
	Footer *footer;

	pthread_mutex_lock(&lock);
	shrink_to(engine_settings.cache_memory);
	LIST_FOREACH(footer, bucket_of(stamp), in_bucket)
	if (memcmp(&footer->stamp, &stamp, sizeof(stamp)) == 0)
		break;
	if (footer != NULL)
	{
		footer->references++;
		TAILQ_REMOVE(&oldest_first, footer, by_use);
		TAILQ_INSERT_TAIL(&oldest_first, footer, by_use);
	}
	pthread_mutex_unlock(&lock);
	return footer;
}

static void
add(Footer *footer)
{
	pthread_mutex_lock(&lock);
	footer->references++;
	total_size += footer->size;
	LIST_INSERT_HEAD(bucket_of(footer->stamp), footer, in_bucket);
	TAILQ_INSERT_TAIL(&oldest_first, footer, by_use);
	shrink_to(engine_settings.cache_memory);
	pthread_mutex_unlock(&lock);
}

/* `held` has it from the start, so that a failure frees it. */
static void
read_footer(InputFile *file, FileStamp stamp, Footer **held)
{
	MemPool *own = pool_create(NULL);
	Footer *footer = POOL_NEW(own, Footer);

	*footer = (Footer){.pool = own, .references = 1, .stamp = stamp};
	*held = footer;
	footer->reader = parquet_open(own, file);
	footer->size = pool_size(own);
	add(footer);
}

ParquetReader *
footer_cache_open(MemPool *pool, InputFile *file)
{
	FileStamp stamp;

	if (!input_stamp(file, &stamp))
		return parquet_open(pool, file);

	Footer **held = POOL_NEW(pool, Footer *);

	pool_defer(pool, release, (void *) held);
	*held = find(stamp);
	if (*held == NULL)
		read_footer(file, stamp, held);
	return parquet_reopen(pool, (*held)->reader, file);
}

void
footer_cache_clear(void)
{
	pthread_mutex_lock(&lock);
	shrink_to(0);
	pthread_mutex_unlock(&lock);
}
