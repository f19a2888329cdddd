/* Making and removing a table's folder, in step with the transaction. */
#include "postgres.h"

#include "access/xact.h"
#include "utils/memutils.h"

#include "base/scratch.h"
#include "pg/bridge.h"
#include "pg/catalog/object_store.h"
#include "pg/ddl/claim.h"
#include "pg/ddl/files.h"
#include "pg/services/yielding.h"
#include "pg/transaction/fence.h"
#include "pg/transaction/writer.h"
#include "storage/storage.h"

typedef struct Removal
{
	const char *location;
	bool at_commit;    /* else at abort */
	bool keeps_folder; /* which was there, empty, before the table */
	SubTransactionId made_in;
	const TableConfig *restored; /* if set, nothing goes but what was declared over this */
} Removal;

/* In TopTransactionContext, oldest first. */
static List *removals;

static Removal *
schedule_removal(const char *location, bool at_commit, bool keeps_folder)
{
	MemoryContext previous = MemoryContextSwitchTo(TopTransactionContext);
	Removal *removal = palloc(sizeof(Removal));

	*removal =
		(Removal){pstrdup(location), at_commit, keeps_folder, GetCurrentSubTransactionId(), NULL};
	removals = lappend(removals, removal);
	MemoryContextSwitchTo(previous);
	return removal;
}

static void
remove_with_pool(MemPool *pool, void *arg)
{
	const Removal *removal = arg;

	if (!removal->keeps_folder)
	{
		storage_remove_tree(removal->location);
		return;
	}

	FolderListing listing = storage_list(pool, removal->location);

	for (size_t i = 0; i < listing.count; i++)
		storage_remove_tree(pool_printf(pool, "%s/%s", removal->location, listing.entries[i].name));
}

static void
remove_files(void *arg)
{
	Removal *removal = arg;

	if (removal->restored != NULL)
		table_config_declare(removal->restored);
	else
		with_scratch_pool(remove_with_pool, removal);
}

/*
 * Settles what was scheduled in this subtransaction and its children, which have higher ids. The
 * outcome is already decided, so a failure can only be a warning.
 */
static void
settle_removals(SubTransactionId since, bool committed)
{
	while (removals != NIL && ((Removal *) llast(removals))->made_in >= since)
	{
		Removal *removal = llast(removals);
		Failure failure;

		removals = list_delete_last(removals);
		if (removal->at_commit == committed && !attempt(remove_files, removal, &failure))
			ereport(WARNING,
					errmsg("could not %s the Hudi table at \"%s\": %s",
						   removal->restored != NULL ? "restore the settings of" : "remove",
						   removal->location, failure.message));
	}
}

static void
on_transaction_event(XactEvent event, void *arg)
{
	if (event == XACT_EVENT_PRE_PREPARE && removals != NIL)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("cannot PREPARE a transaction that has created or dropped a Hudi table"));
	if (event == XACT_EVENT_COMMIT || event == XACT_EVENT_ABORT)
		settle_removals(TopSubTransactionId, event == XACT_EVENT_COMMIT);
}

static void
on_subtransaction_event(SubXactEvent event, SubTransactionId own, SubTransactionId parent,
						void *arg)
{
	if (event == SUBXACT_EVENT_ABORT_SUB)
		settle_removals(own, false);
}

void
files_init(void)
{
	RegisterXactCallback(on_transaction_event, NULL);
	RegisterSubXactCallback(on_subtransaction_event, NULL);
}

typedef struct OuterFolder
{
	const char *path;
	bool is_table;
} OuterFolder;

static void
look_for_table(void *arg)
{
	OuterFolder *folder = arg;

	folder->is_table = table_config_exists(folder->path);
}

/* The credentials of a table in a bucket may reach no further than its own folder. */
static bool
is_outer_table(const char *path, const char *location)
{
	OuterFolder folder = {path, false};
	Failure failure;

	if (!storage_is_remote(location))
		return table_config_exists(path);
	if (!storage_is_remote(path))
		return false;
	object_store_connect_like(path, location);
	if (!attempt(look_for_table, &folder, &failure) &&
		strcmp(failure.sqlstate, SQLSTATE_INSUFFICIENT_PRIVILEGE) != 0)
		fail_again(&failure);
	return folder.is_table;
}

/* The outer table would take the inner one for a partition, and a DROP would remove both. */
static void
refuse_nested_table(const char *location)
{
	char *folder = pstrdup(location);

	for (get_parent_directory(folder); strlen(folder) > 1; get_parent_directory(folder))
	{
		if (is_outer_table(folder, location))
			ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("folder \"%s\" is inside the Hudi table at \"%s\"", location, folder),
					errhint("Give each table a folder of its own."));
	}
}

void
files_create(MemPool *pool, const TableConfig *config, const TableSchema *schema)
{
	/* Checked here, so that the removal can never take anyone else's files. */
	if (storage_list_unsorted(pool, config->location).count > 0)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("folder \"%s\" is neither empty nor a Hudi table", config->location),
				errhint("Give the folder that holds .hoodie, or a new or empty one."));
	refuse_nested_table(config->location);
	schedule_removal(config->location, false, storage_exists(config->location));
	table_config_create(config, schema);
	fence_claim(config->location);
}

static void
write_settings(void *config)
{
	table_config_declare(config);
}

void
files_declare(const TableConfig *declared, bool is_needed)
{
	if (is_needed)
		fence_require_open(declared->location);
	else if (fence_cause(declared->location) != NULL)
		return;

	const TableConfig *before =
		table_config_read(pool_of_context(TopTransactionContext), declared->location);
	Removal *undoing = schedule_removal(declared->location, false, true);
	Failure failure;

	undoing->restored = before;
	if (attempt(write_settings, unconstify(TableConfig *, declared), &failure))
		return;

	bool is_read_only = strcmp(failure.sqlstate, SQLSTATE_INSUFFICIENT_PRIVILEGE) == 0;

	if (is_read_only)
		removals = list_delete_ptr(removals, undoing);
	if (is_needed || !is_read_only)
		fail_again(&failure);
}

void
files_drop(const char *location, Oid relid)
{
	if (!files_are_claimed_by(location, relid))
		return;

	const char *cause = fence_cause(location);

	if (cause != NULL)
	{
		ereport(NOTICE, errmsg("the files at \"%s\" are kept, because %s", location, cause));
		return;
	}
	workers_keep_out(location);
	writer_lock(location);
	writer_abandon(location);
	schedule_removal(location, true, false);

	/* Or a crash could bring the table back without its files. */
	ForceSyncCommit();
}

bool
files_are_doomed(const char *location)
{
	ListCell *cell;

	foreach(cell, removals)
	{
		const Removal *removal = lfirst(cell);

		if (removal->at_commit && strcmp(removal->location, location) == 0)
			return true;
	}
	return false;
}
