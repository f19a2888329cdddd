/* How a transaction keeps other writers away: from the keys that it writes, or from the table. */
#include "postgres.h"

#include "access/xact.h"
#include "utils/guc.h"

#include "pg/transaction/key_locks.h"
#include "pg/transaction/location_lock.h"
#include "pg/transaction/recovery.h"
#include "pg/transaction/table_write.h"

#define DEFAULT_KEY_LOCKS 8192
#define MOST_KEY_LOCKS 65536

/* Past the limit, a transaction looks this often whether the other writers have gone. */
#define KEYS_BETWEEN_LOOKS 4096

static int max_key_locks;

void
writer_lock(const char *location)
{
	(void) location_lock(location, LOCATION_MEMBER, true);
	(void) location_lock(location, LOCATION_WRITER, true);
}

bool
write_is_alone(const TableWrite *write)
{
	return write->alone_since != InvalidSubTransactionId;
}

void
write_take_table(TableWrite *write)
{
	if (write_is_alone(write))
		return;

	MemPool *scratch = pool_create(write->pool);

	writer_lock(write->location);
	(void) recover_location(scratch, write->location, ERROR);
	pool_destroy(scratch);
	if (write->footing != NULL)
		write_advance(write);
	write->alone_since = GetCurrentSubTransactionId();
}

bool
write_try_take_table(TableWrite *write)
{
	if (!write_is_alone(write) && location_lock(write->location, LOCATION_MEMBER, false))
		write_take_table(write);
	return write_is_alone(write);
}

void
write_share_table(TableWrite *write)
{
	if (max_key_locks == 0 || location_is_held(write->location, LOCATION_MEMBER))
		write_take_table(write);
	else
		location_share(write->location, LOCATION_MEMBER);
}

/*
 * Waiting for the other writers to end would deadlock with any that escalates too, or that waits
 * for one of our keys. So they keep the keys that they have, and we take the rest.
 */
static void
escalate(TableWrite *write)
{
	if (!write_try_take_table(write) && !key_lock_rest(write->key_space))
		write_take_table(write);
}

bool
write_lock_key(TableWrite *write, Slice key)
{
	uint64 changed_at = 0;
	KeyLockResult result = KEY_NO_ROOM;

	if (write->keys_locked >= (uint64) max_key_locks &&
		write->keys_past_limit++ % KEYS_BETWEEN_LOOKS == 0)
		escalate(write);
	while (!write_is_alone(write) &&
		   (result = key_lock(write->key_space, key, &changed_at)) == KEY_NO_ROOM)
		escalate(write);
	if (write_is_alone(write))
		return false;
	write->keys_locked += result == KEY_TAKEN;
	if (changed_at > write->commit_count)
		write_advance(write);
	return result == KEY_TAKEN;
}

void
write_catch_up_on_key(TableWrite *write, Slice key)
{
	if (key_changed_at(write->key_space, key) > write->commit_count)
		write_advance(write);
}

void
write_unlock_last_key(TableWrite *write)
{
	key_unlock_last();
	write->keys_locked--;
}

void
write_locks_init(void)
{
	DefineCustomIntVariable("hudi_fdw.max_key_locks",
							"Sets how many keys of one Hudi table a transaction locks singly, "
							"before it locks them all.",
							"With 0, the writers of a table queue for whole transactions.",
							&max_key_locks, DEFAULT_KEY_LOCKS, 0, MOST_KEY_LOCKS, PGC_USERSET, 0,
							NULL, NULL, NULL);
	key_locks_init();
}
