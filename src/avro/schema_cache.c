/* Parsed schemas of container files. The first few are kept for as long as the process lives. */
#include "avro/schema_cache.h"

#include <pthread.h>

#define MOST_KEPT 32
#define LONGEST_KEPT (16 * KILOBYTE)

typedef struct KeptSchema
{
	MemPool *pool;
	Slice json;
	const AvroSchema *schema;
} KeptSchema;

static KeptSchema kept[MOST_KEPT];
static size_t kept_count;
static pthread_mutex_t kept_mutex = PTHREAD_MUTEX_INITIALIZER;

static const AvroSchema *
find_kept(Slice json, bool *has_room)
{
	const AvroSchema *found = NULL;

	pthread_mutex_lock(&kept_mutex);
	for (size_t i = 0; found == NULL && i < kept_count; i++)
		if (slice_equal(kept[i].json, json))
			found = kept[i].schema;
	*has_room = kept_count < MOST_KEPT;
	pthread_mutex_unlock(&kept_mutex);
	return found;
}

static bool
keep(KeptSchema entry)
{
	pthread_mutex_lock(&kept_mutex);

	bool has_room = kept_count < MOST_KEPT;

	if (has_room)
		kept[kept_count++] = entry;
	pthread_mutex_unlock(&kept_mutex);
	return has_room;
}

static void
destroy_unless_kept(void *arg)
{
	MemPool **pool = arg;

	if (*pool != NULL)
		pool_destroy(*pool);
}

const AvroSchema *
avro_schema_recall(MemPool *pool, Slice json, const char *source)
{
	bool has_room;
	const AvroSchema *schema = find_kept(json, &has_room);

	if (schema != NULL)
		return schema;
	if (!has_room || json.size > LONGEST_KEPT)
		return avro_schema_parse(pool, json, source);

	MemPool **own = POOL_NEW(pool, MemPool *);

	pool_defer(pool, destroy_unless_kept, (void *) own);
	*own = pool_create(NULL);

	Slice copy = slice_of(pool_strndup(*own, json.data, json.size), json.size);

	schema = avro_schema_parse(*own, copy, source);
	if (keep((KeptSchema){*own, copy, schema}))
		*own = NULL;
	return schema;
}
