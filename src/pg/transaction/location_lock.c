/* Advisory locks on a table's folder. */
#include "postgres.h"

#include "storage/lock.h"

#include "base/hash.h"
#include "pg/transaction/location_lock.h"

static LOCKTAG
tag_of(const char *location, LocationRole role)
{
	uint64 hash = hash_slice(slice_of_text(location), 0);
	LOCKTAG tag;

	SET_LOCKTAG_ADVISORY(tag, InvalidOid, (uint32) (hash >> 32), (uint32) hash, role);
	return tag;
}

bool
location_lock(const char *location, LocationRole role, bool waits)
{
	LOCKTAG tag = tag_of(location, role);

	return LockAcquire(&tag, ExclusiveLock, false, !waits) != LOCKACQUIRE_NOT_AVAIL;
}

void
location_unlock(const char *location, LocationRole role)
{
	LOCKTAG tag = tag_of(location, role);

	(void) LockRelease(&tag, ExclusiveLock, false);
}

void
location_await(const char *location, LocationRole role)
{
	LOCKTAG tag = tag_of(location, role);

	(void) LockAcquire(&tag, ShareLock, false, false);
	(void) LockRelease(&tag, ShareLock, false);
}
