/* Advisory locks on a table's folder. They span all databases, since relations can share one. */
#pragma once

#include "storage/lockdefs.h"

/* The numbers set them apart from those of pg_advisory_lock(), which use 1 and 2. */
typedef enum LocationRole
{
	LOCATION_MEMBER =
		0x486D, /* shared by transactions that write, unless one has the table alone */
	LOCATION_WRITER = 0x4875,    /* shared by commits, or else for such a one or a service's step */
	LOCATION_COMMITTER = 0x4863, /* the writer's, once it has begun to write files */

	/* The two places in the line of the commits that share the writer's lock. */
	LOCATION_GATE = 0x4867,
	LOCATION_TURN = 0x4874,
	LOCATION_LIVE_COMMIT = 0x486C, /* on commit_lock_name(), while its owner attends to it */

	LOCATION_CLEANER = 0x4843,  /* or the archiver */
	LOCATION_REWRITER = 0x4852, /* any other service */
	LOCATION_ERASER = 0x4865,   /* for the whole of hudi_erase, which takes the two above in turn */
	LOCATION_WORKERS = 0x4857,  /* shared by the workers, or by statements that keep them out */

	/* Signs to writers, which a rewriter puts up under the writer's lock. */
	LOCATION_INDEXING = 0x4849,
	LOCATION_ERASING = 0x4845
} LocationRole;

/* The number of the locks by which the waiters for a key form a line. */
#define KEY_LINE_LOCK 0x486B

/* Held until it is unlocked or the transaction ends. False if it is taken and we are not to wait.
 */
bool location_lock(const char *location, LocationRole role, bool waits);

/*
 * Waits such that a deadlock with the holder costs the caller. False once `milliseconds` have
 * passed, unless they are negative.
 */
bool location_lock_yielding(const char *location, LocationRole role, int milliseconds);

/* Waits for an exclusive holder. Held until the transaction ends. */
void location_share(const char *location, LocationRole role);

/* Without waiting, in a mode that others may share. Held until the transaction ends. */
bool location_try_lock_as(const char *location, LocationRole role, LOCKMODE mode);

/* Whether this process holds it, and whether another then waits for it. Neither can fail. */
bool location_is_held(const char *location, LocationRole role);
bool location_is_awaited(const char *location, LocationRole role);

void location_unlock(const char *location, LocationRole role);

/* For cleaning up after an error. Only a lock of the current subtransaction may be held. */
void location_unlock_if_held(const char *location, LocationRole role);

/* Whether another process holds it. */
bool location_is_taken(const char *location, LocationRole role);

/* Waits until nobody else holds it. */
void location_await(const char *location, LocationRole role);
