/* What the server's processes tell each other of record indexes. */
#include "postgres.h"

#include "miscadmin.h"
#include "port/atomics.h"
#include "storage/ipc.h"
#include "storage/lwlock.h"
#include "storage/shmem.h"

#include "base/hash.h"
#include "index/damage.h"
#include "index/manifest.h"
#include "pg/bridge.h"
#include "pg/module.h"
#include "pg/services/index_news.h"

/* Damage that is pushed out of its slot, or forgotten in a restart, is simply met again. */
#define DAMAGE_SLOTS 64

typedef struct IndexNews
{
	pg_atomic_uint64 replacements;
	pg_atomic_uint64 damaged[DAMAGE_SLOTS]; /* hashes of folders */
} IndexNews;

static IndexNews *news;
static shmem_request_hook_type next_request_hook;
static shmem_startup_hook_type next_startup_hook;

uint64
index_news_replacements(void)
{
	return pg_atomic_read_u64(&news->replacements);
}

void
index_news_note_replacement(void)
{
	(void) pg_atomic_fetch_add_u64(&news->replacements, 1);
}

static void
note_damage(const char *path)
{
	const char *slash = strrchr(path, '/');
	uint64 folder = hash_slice(slice_of(path, slash != NULL ? (size_t) (slash - path) : 0), 0);

	pg_atomic_write_u64(&news->damaged[folder % DAMAGE_SLOTS], folder);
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

	return pg_atomic_read_u64(&news->damaged[folder % DAMAGE_SLOTS]) == folder;
}

void
index_news_clear_damage(const char *location)
{
	uint64 folder = folder_of(location);

	(void) pg_atomic_compare_exchange_u64(&news->damaged[folder % DAMAGE_SLOTS], &folder, 0);
}

static void
request_memory(void)
{
	if (next_request_hook != NULL)
		next_request_hook();
	RequestAddinShmemSpace(sizeof(IndexNews));
}

static void
attach_memory(void)
{
	bool exists;

	if (next_startup_hook != NULL)
		next_startup_hook();
	LWLockAcquire(AddinShmemInitLock, LW_EXCLUSIVE);
	news = ShmemInitStruct("hudi_fdw index news", sizeof(IndexNews), &exists);
	if (!exists)
		pg_atomic_init_u64(&news->replacements, 0);
	for (int i = 0; i < DAMAGE_SLOTS && !exists; i++)
		pg_atomic_init_u64(&news->damaged[i], 0);
	LWLockRelease(AddinShmemInitLock);
}

void
index_news_init(void)
{
	next_request_hook = shmem_request_hook;
	shmem_request_hook = request_memory;
	next_startup_hook = shmem_startup_hook;
	shmem_startup_hook = attach_memory;
	index_damage_set_listener(note_damage);
}
