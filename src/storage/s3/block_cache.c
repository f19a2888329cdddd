/*
 * The file is a row of sets, and a block's name chooses its set. A set is a page of tags, and then
 * a slot for each tag. The file goes when the server restarts, and so needs no version.
 */
#include "storage/s3/block_cache.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/hash.h"

#define WAYS 8
#define TAGS_BYTES (4 * KILOBYTE)
#define SET_BYTES (TAGS_BYTES + WAYS * CACHED_BLOCK_BYTES)

typedef struct Tag
{
	uint64_t name; /* 0 if the slot is free */
	uint64_t checksum;
	int64_t put_at; /* the oldest of a set gives way */
} Tag;

/* Where a block is, or would go. */
typedef struct Place
{
	int descriptor;
	off_t tag;
	off_t slot;
	uint64_t name;
	uint64_t seed; /* the name's other half */
	bool is_found;
	uint64_t checksum; /* if it is */
} Place;

static char cache_path[PATH_MAX];
static uint64_t set_count;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static int cache_descriptor = -1;

void
block_cache_configure(const char *path, uint64_t bytes)
{
	(void) snprintf(cache_path, sizeof(cache_path), "%s", path);
	set_count = bytes / SET_BYTES;
}

bool
block_cache_is_on(void)
{
	return set_count > 0;
}

static void
make_parent(void)
{
	char parent[PATH_MAX];
	const char *slash = strrchr(cache_path, '/');

	(void) snprintf(parent, sizeof(parent), "%.*s", slash != NULL ? (int) (slash - cache_path) : 0,
					cache_path);
	(void) mkdir(parent, S_IRWXU);
}

/* A file that someone has removed is not used again, since no erasure could clear it. */
static int
open_cache(void)
{
	struct stat status;

	pthread_mutex_lock(&lock);
	if (cache_descriptor < 0)
	{
		make_parent();
		cache_descriptor = open(cache_path, O_RDWR | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR);
	}

	int descriptor = cache_descriptor;

	pthread_mutex_unlock(&lock);
	return descriptor >= 0 && fstat(descriptor, &status) == 0 && status.st_nlink > 0 ? descriptor
																					 : -1;
}

static bool
find_place(ObjectName object, uint64_t block, Place *place)
{
	uint64_t parts[] = {object.halves[0], object.halves[1], block};
	XXH128_hash_t hash = XXH3_128bits(parts, sizeof(parts));
	Tag tags[WAYS] = {0};

	*place = (Place){.descriptor = block_cache_is_on() ? open_cache() : -1,
					 .name = hash.low64 | 1,
					 .seed = hash.high64};
	if (place->descriptor < 0)
		return false;

	off_t set = (off_t) (hash.high64 % set_count * SET_BYTES);
	size_t way = 0;

	if (pread(place->descriptor, tags, sizeof(tags), set) < 0)
		return false;
	for (size_t i = 0; i < WAYS && tags[way].name != place->name; i++)
		if (tags[i].name == place->name || tags[i].put_at < tags[way].put_at)
			way = i;
	place->tag = set + (off_t) (way * sizeof(Tag));
	place->slot = set + (off_t) (TAGS_BYTES + way * CACHED_BLOCK_BYTES);
	place->is_found = tags[way].name == place->name;
	place->checksum = tags[way].checksum;
	return true;
}

bool
block_cache_may_have(ObjectName object, uint64_t block)
{
	Place place;

	return find_place(object, block, &place) && place.is_found;
}

bool
block_cache_get(ObjectName object, uint64_t block, uint8_t *to, size_t size)
{
	Place place;

	return find_place(object, block, &place) && place.is_found &&
		   pread(place.descriptor, to, size, place.slot) == (ssize_t) size &&
		   hash_slice(slice_of(to, size), place.seed) == place.checksum;
}

void
block_cache_put(ObjectName object, uint64_t block, Slice content)
{
	Place place;

	if (!find_place(object, block, &place) ||
		pwrite(place.descriptor, content.data, content.size, place.slot) != (ssize_t) content.size)
		return;

	Tag tag = {place.name, hash_slice(content, place.seed), milliseconds_on(CLOCK_REALTIME)};

	(void) !pwrite(place.descriptor, &tag, sizeof(tag), place.tag);
}

bool
block_cache_clear(void)
{
	return cache_path[0] == '\0' || truncate(cache_path, 0) == 0 || errno == ENOENT;
}
