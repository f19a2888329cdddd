/* Where this process has found foreign tables in the last few seconds. */
#include "postgres.h"

#include "utils/hsearch.h"
#include "utils/timestamp.h"

#include "base/hash.h"
#include "pg/catalog/recent_locations.h"

#define LIFE_MILLISECONDS 5000

typedef struct RecentLocation
{
	Oid relid;
	uint64 hash;
} RecentLocation;

static HTAB *recent;
static TimestampTz created_at;

void
recent_locations_expire(void)
{
	TimestampTz now = GetCurrentTimestamp();

	if (recent != NULL && now >= created_at &&
		!TimestampDifferenceExceeds(created_at, now, LIFE_MILLISECONDS))
		return;
	hash_destroy(recent);
	recent = NULL;
	recent = hash_create("hudi_fdw recent locations", 64,
						 &(HASHCTL){.keysize = sizeof(Oid), .entrysize = sizeof(RecentLocation)},
						 HASH_ELEM | HASH_BLOBS);
	created_at = now;
}

void
recent_location_note(Oid foreign_relid, const char *location)
{
	RecentLocation *entry = hash_search(recent, &foreign_relid, HASH_ENTER, NULL);

	entry->hash = hash_slice(slice_of_text(location), 0);
}

bool
recent_location_differs(Oid foreign_relid, const char *location)
{
	const RecentLocation *entry = hash_search(recent, &foreign_relid, HASH_FIND, NULL);

	return entry != NULL && entry->hash != hash_slice(slice_of_text(location), 0);
}
