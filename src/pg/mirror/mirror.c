/* Where mirrors meet the rest of the extension. */
#include "postgres.h"

#include "access/xact.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "pg/mirror/mirror.h"
#include "pg/mirror/processes.h"
#include "pg/mirror/session.h"
#include "pg/mirror/slot_records.h"
#include "pg/mirror/store.h"
#include "pg/module.h"

/* In TopTransactionContext. A streamer that is told in vain only looks. */
static List *slots_to_notify;

void
mirror_guard_target(Oid table, const char *what)
{
	if (!session_is_mirror_worker() && mirror_exists(table))
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("cannot %s Hudi table \"%s\", which is a mirror", what, get_rel_name(table)),
				errhint("Change its source, or end the mirror with hudi_mirror_drop."));
}

void
mirror_forget_target(Oid table)
{
	const char *slot = mirror_delete(table);

	if (slot != NULL)
		mirror_notify_at_commit(slot);
}

void
mirror_notify_at_commit(const char *slot)
{
	MemoryContext caller = MemoryContextSwitchTo(TopTransactionContext);

	slots_to_notify = lappend(slots_to_notify, pstrdup(slot));
	MemoryContextSwitchTo(caller);
}

void
mirrors_notify_all_at_commit(void)
{
	ListCell *cell;

	foreach(cell, mirrors_list(NULL))
		mirror_notify_at_commit(((Mirror *) lfirst(cell))->slot);
}

static void
on_transaction_event(XactEvent event, void *arg)
{
	ListCell *cell;

	if (event == XACT_EVENT_PRE_PREPARE && slots_to_notify != NIL)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("cannot PREPARE a transaction that has changed a mirror"));
	foreach(cell, event == XACT_EVENT_COMMIT ? slots_to_notify : NIL)
		streamer_notify(lfirst(cell));
	if (event == XACT_EVENT_COMMIT || event == XACT_EVENT_ABORT)
		slots_to_notify = NIL;
}

void
mirrors_want_recorded(void)
{
	ListCell *cell;

	foreach(cell, slot_records_list())
		process_want(lfirst(cell), ROLE_STREAMER);
}

void
mirrors_want_in_database(void)
{
	ListCell *cell;

	foreach(cell, mirrors_list(NULL))
		if (mirror_is_running(lfirst(cell)) || mirror_holds_wal(lfirst(cell)))
			process_want(((Mirror *) lfirst(cell))->slot, ROLE_STREAMER);
}

void
mirrors_init(void)
{
	mirror_settings_init();
	mirror_processes_init();
	RegisterXactCallback(on_transaction_event, NULL);
}
