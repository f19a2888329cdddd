/* The notes of our services' unfinished instants. */
#include "engine/version/service_notes.h"

#include <inttypes.h>

#include "storage/storage.h"

/* A note is an empty file named <format>.<cluster>.<instant>.<action>. */
#define NOTE_FORMAT "v1"

static const char *
notes_folder(MemPool *pool, const char *location)
{
	return pool_printf(pool, "%s/" OWN_FOLDER "/services", location);
}

const char *
service_note_prefix(MemPool *pool, uint64_t cluster)
{
	return pool_printf(pool, NOTE_FORMAT ".%" PRIu64 ".", cluster);
}

const char *
service_note_path(MemPool *pool, const char *location, uint64_t cluster, Instant instant)
{
	return pool_printf(pool, "%s/%s%s.%s", notes_folder(pool, location),
					   service_note_prefix(pool, cluster), instant.time.text, instant.action);
}

void
service_note_write(MemPool *pool, const char *location, uint64_t cluster, Instant instant)
{
	const char *folder = notes_folder(pool, location);

	storage_make_folder(folder);
	storage_write_file(service_note_path(pool, location, cluster, instant), slice_of_text(""));
	storage_sync_folder(folder);
}

Timeline
service_notes_list(MemPool *pool, const char *location, uint64_t cluster)
{
	FolderListing listing = storage_list(pool, notes_folder(pool, location));
	const char *prefix = service_note_prefix(pool, cluster);
	Timeline noted = {0};

	for (size_t i = 0; i < listing.count; i++)
	{
		if (strncmp(listing.entries[i].name, prefix, strlen(prefix)) != 0)
			continue;

		const char *rest = listing.entries[i].name + strlen(prefix);
		size_t length = strcspn(rest, ".");
		Instant instant = {.action = rest + length + 1};

		if (rest[length] == '.' && instant_parse(slice_of(rest, length), &instant.time))
			*POOL_PUSH(pool, noted.instants, noted.count) = instant;
	}
	return noted;
}

bool
service_commits_exist(MemPool *pool, const char *location, uint64_t cluster)
{
	return service_notes_list(pool, location, cluster).count > 0;
}

bool
service_commit_is_noted(MemPool *pool, const char *location, InstantTime time)
{
	FolderListing listing = storage_list(pool, notes_folder(pool, location));
	const char *middle = pool_printf(pool, ".%s.", time.text);

	for (size_t i = 0; i < listing.count; i++)
		if (strstr(listing.entries[i].name, middle) != NULL)
			return true;
	return false;
}
