/* Reviewing mirrors against their slot. */
#include "postgres.h"

#include "utils/syscache.h"
#include "utils/timestamp.h"

#include "base/bytes.h"
#include "pg/mirror/faults.h"
#include "pg/mirror/review.h"
#include "pg/mirror/session.h"
#include "pg/services/work_queue.h"

#define WARNING_MILLISECONDS (5 * 60 * 1000)

static bool
holds_more_than(XLogRecPtr held_from, const SlotState *slot, uint64 bytes)
{
	return mirror_settings.max_wal_megabytes >= 0 && slot->wal_end > held_from + bytes;
}

bool
is_over_wal_limit(XLogRecPtr held_from, const SlotState *slot)
{
	return holds_more_than(held_from, slot, (uint64) mirror_settings.max_wal_megabytes * MEGABYTE);
}

void
warn_of_held_wal(const char *name, const SlotState *slot)
{
	static TimestampTz quiet_until;

	if (!slot->is_usable || GetCurrentTimestamp() < quiet_until ||
		!holds_more_than(slot->restart, slot,
						 (uint64) mirror_settings.max_wal_megabytes * MEGABYTE / 2))
		return;
	quiet_until = time_after(WARNING_MILLISECONDS);
	ereport(WARNING,
			errmsg("replication slot \"%s\" holds %llu MB of WAL for mirrors", name,
				   (unsigned long long) ((slot->wal_end - slot->restart) / MEGABYTE)),
			errhint("Look in hudi_mirrors for one that is behind, and at the source for a "
					"transaction that has long been open."));
}

static bool
has_lost_local_source(const Mirror *mirror)
{
	if (OidIsValid(mirror->server))
		return false;
	transaction_begin();

	bool exists =
		SearchSysCacheExists1(RELOID, ObjectIdGetDatum(definition_parse(mirror->definition)->id));

	transaction_commit();
	return !exists;
}

/* NULL if the mirror is to stay attached. */
static const char *
cause_to_detach(const Mirror *mirror, const SlotState *slot)
{
	if (!slot->is_usable)
		return psprintf("replication slot \"%s\" is lost, and with it the changes after %X/%X",
						mirror->slot, LSN_FORMAT_ARGS(mirror->applied));
	if (slot->confirmed > mirror->applied)
		return psprintf("replication slot \"%s\" has passed the changes from %X/%X to %X/%X",
						mirror->slot, LSN_FORMAT_ARGS(mirror->applied),
						LSN_FORMAT_ARGS(slot->confirmed));
	if (slot->wal_end < mirror->applied)
		return psprintf("the source's log ends at %X/%X, before the mirror's position %X/%X",
						LSN_FORMAT_ARGS(slot->wal_end), LSN_FORMAT_ARGS(mirror->applied));
	if (mirror->state == MIRROR_STREAMING && mirror->error == NULL)
		return NULL;
	if (is_over_wal_limit(mirror->applied, slot))
		return psprintf("it held more WAL than hudi_fdw.mirror_max_wal allows, while it was %s%s%s",
						mirror_is_running(mirror) ? "retrying" : mirror_state_name(mirror->state),
						mirror->error != NULL ? ": " : "",
						mirror->error != NULL ? mirror->error : "");
	return !mirror_is_running(mirror) && has_lost_local_source(mirror)
			   ? "its source has been dropped"
			   : NULL;
}

bool
detach_all(const List *mirrors, const char *cause, const char *hint)
{
	bool has_any = false;
	ListCell *cell;

	foreach(cell, mirrors)
		if (mirror_holds_wal(lfirst(cell)) || mirror_is_running(lfirst(cell)))
			has_any |= fault_record(lfirst(cell), (Fault){FAULT_DETACHES, cause, hint});
	return has_any;
}

bool
review_mirrors(const List *mirrors, const SlotState *slot)
{
	bool has_any = false;
	ListCell *cell;

	if (slot->lacks_publication)
		return detach_all(mirrors, "its publication has been dropped", "Create it again.");
	foreach(cell, mirrors)
	{
		const char *cause =
			mirror_holds_wal(lfirst(cell)) ? cause_to_detach(lfirst(cell), slot) : NULL;

		if (cause != NULL)
			has_any |= fault_record(lfirst(cell), (Fault){FAULT_DETACHES, cause, NULL});
	}
	return has_any;
}
