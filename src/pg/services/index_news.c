/* What the server's processes tell each other of record indexes. */
#include "postgres.h"

#include "port/atomics.h"

#include "base/hash.h"
#include "index/damage.h"
#include "index/manifest.h"
#include "pg/bridge.h"
#include "pg/module.h"
#include "pg/services/index_news.h"
#include "pg/shared_area.h"

/* Damage that is pushed out of its slot, or forgotten in a restart, is simply met again. */
#define DAMAGE_SLOTS 64

typedef struct IndexNews
{
	pg_atomic_uint64 replacements;
	pg_atomic_uint64 damaged[DAMAGE_SLOTS]; /* hashes of folders */
} IndexNews;

static void
initialize(void *item)
{
	IndexNews *all = item;

	pg_atomic_init_u64(&all->replacements, 0);
	for (int i = 0; i < DAMAGE_SLOTS; i++)
		pg_atomic_init_u64(&all->damaged[i], 0);
}

static SharedArea area = {"hudi_fdw index news", sizeof(IndexNews), false,
						  .initialize = initialize};

static IndexNews *
news(void)
{
	return area.memory;
}

uint64
index_news_replacements(void)
{
	return pg_atomic_read_u64(&news()->replacements);
}

void
index_news_note_replacement(void)
{
	(void) pg_atomic_fetch_add_u64(&news()->replacements, 1);
}

static void
note_damage(const char *path)
{
	const char *slash = strrchr(path, '/');
	uint64 folder = hash_slice(slice_of(path, slash != NULL ? (size_t) (slash - path) : 0), 0);

	pg_atomic_write_u64(&news()->damaged[folder % DAMAGE_SLOTS], folder);
}

static uint64
folder_of(const char *location)
{
	return hash_slice(slice_of_text(index_folder(pool_of_context(CurrentMemoryContext), location)),
					  0);
}

bool
index_news_has_damage(const char *location)
{
	uint64 folder = folder_of(location);

	return pg_atomic_read_u64(&news()->damaged[folder % DAMAGE_SLOTS]) == folder;
}

void
index_news_clear_damage(const char *location)
{
	uint64 folder = folder_of(location);

	(void) pg_atomic_compare_exchange_u64(&news()->damaged[folder % DAMAGE_SLOTS], &folder, 0);
}

void
index_news_init(void)
{
	shared_area_request(&area);
	index_damage_set_listener(note_damage);
}
