/* How this process reaches each folder of a bucket. */
#include "storage/s3/store.h"

#include <pthread.h>
#include <stdatomic.h>
#include <sys/queue.h>

typedef struct KnownStore
{
	S3Store store;
	atomic_bool is_trusted;
	LIST_ENTRY(KnownStore) link;
} KnownStore;

/* Open files point to them, so they stay. Nothing that can fail is done under the lock. */
static LIST_HEAD(, KnownStore) newest_first;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static const size_t text_offsets[] = {
	offsetof(S3Store, folder),        offsetof(S3Store, endpoint),
	offsetof(S3Store, region),        offsetof(S3Store, ca_file),
	offsetof(S3Store, access_key_id), offsetof(S3Store, secret_access_key),
	offsetof(S3Store, session_token), offsetof(S3Store, refusal),
	offsetof(S3Store, refusal_hint)};

static const char **
text_of(const S3Store *store, size_t number)
{
	return (const char **) ((const char *) store + text_offsets[number]);
}

static bool
stores_are_equal(const S3Store *a, const S3Store *b)
{
	for (size_t i = 0; i < COUNT_OF(text_offsets); i++)
		if (strcmp(*text_of(a, i), *text_of(b, i)) != 0)
			return false;
	return a->has_bucket_in_host == b->has_bucket_in_host && a->is_google == b->is_google;
}

Slice
s3_bucket_of(const char *path)
{
	const char *bucket = path + strlen(S3_SCHEME);

	return slice_of(bucket, strcspn(bucket, "/"));
}

const char *
s3_key_of(const char *path)
{
	Slice bucket = s3_bucket_of(path);
	const char *rest = (const char *) bucket.data + bucket.size;

	return rest + (*rest == '/');
}

static KnownStore *
copy_store(const S3Store *store)
{
	static MemPool *pool;

	if (pool == NULL)
		pool = pool_create(NULL);

	KnownStore *known = POOL_NEW(pool, KnownStore);

	known->store = *store;
	for (size_t i = 0; i < COUNT_OF(text_offsets); i++)
		*text_of(&known->store, i) = pool_strdup(pool, *text_of(store, i));
	return known;
}

/* Only the host's thread changes the list, and so may read it without the lock. */
void
s3_store_add(const S3Store *store)
{
	KnownStore *found = LIST_FIRST(&newest_first);

	while (found != NULL && !stores_are_equal(&found->store, store))
		found = LIST_NEXT(found, link);

	KnownStore *first = found != NULL ? found : copy_store(store);

	pthread_mutex_lock(&lock);
	if (found != NULL)
		LIST_REMOVE(found, link);
	LIST_INSERT_HEAD(&newest_first, first, link);
	pthread_mutex_unlock(&lock);
}

const S3Store *
s3_store_of(const char *path)
{
	pthread_mutex_lock(&lock);

	const KnownStore *found = NULL;

	for (const KnownStore *at = LIST_FIRST(&newest_first); at != NULL; at = LIST_NEXT(at, link))
		if (path_is_within(at->store.folder, path) &&
			(found == NULL || strlen(at->store.folder) > strlen(found->store.folder)))
			found = at;
	pthread_mutex_unlock(&lock);
	if (found == NULL)
		fail(SQLSTATE_WRONG_STATE, "no server leads to \"%s\"", path);
	if (found->store.refusal[0] != '\0')
		fail_with_hint(SQLSTATE_INSUFFICIENT_PRIVILEGE, found->store.refusal_hint,
					   "cannot reach \"%s\": %s", found->store.folder, found->store.refusal);
	return &found->store;
}

bool
s3_store_is_trusted(const S3Store *store)
{
	return ((const KnownStore *) store)->is_trusted;
}

void
s3_store_trust(const S3Store *store)
{
	((KnownStore *) store)->is_trusted = true;
}
