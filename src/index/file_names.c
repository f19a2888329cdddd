/* The names of the index's files. */
#include "index/file_names.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/hash.h"
#include "index/record_index.h"
#include "storage/storage.h"

const char *
index_folder(MemPool *pool, const char *location)
{
	return pool_printf(pool, "%s/" OWN_FOLDER "/index", location);
}

const char *
index_file_path(MemPool *pool, const char *location, FileStem stem, const char *suffix)
{
	return pool_printf(pool, "%s/%s.%016" PRIx64 ".%s", index_folder(pool, location),
					   stem.time.text, stem.random, suffix);
}

const char *
manifest_path(MemPool *pool, const char *location, InstantTime time)
{
	return pool_printf(pool, "%s/%s" MANIFEST_SUFFIX, index_folder(pool, location), time.text);
}

uint64_t
index_file_identity(FileStem stem, const char *suffix)
{
	return hash_slice(slice_of_text(suffix), stem.random);
}

bool
index_file_parse(const char *name, FileStem *stem, bool *is_manifest)
{
	size_t length = strcspn(name, ".");

	if (name[length] == '\0' || !instant_parse(slice_of(name, length), &stem->time))
		return false;
	*is_manifest = strcmp(name + length, MANIFEST_SUFFIX) == 0;
	stem->random = *is_manifest ? 0 : strtoull(name + length + 1, NULL, 16);
	return true;
}

InstantTime *
record_index_list(MemPool *pool, const char *location, size_t *count)
{
	FolderListing listing = storage_list(pool, index_folder(pool, location));
	InstantTime *names = POOL_ARRAY(pool, InstantTime, listing.count);

	*count = 0;
	for (size_t i = 0; i < listing.count; i++)
	{
		FileStem stem = {0};
		bool is_manifest;

		if (index_file_parse(listing.entries[i].name, &stem, &is_manifest) && is_manifest)
			names[(*count)++] = stem.time;
	}
	return names;
}
