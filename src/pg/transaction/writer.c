/* A transaction's writes to Hudi tables. src/engine/README.md has the commit protocol. */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "engine/changes/evolve.h"
#include "engine/commit/commit.h"
#include "engine/commit/log_hazards.h"
#include "engine/commit/non_blocking.h"
#include "engine/keys/bucket_check.h"
#include "engine/keys/key_sample.h"

#include "pg/bridge.h"
#include "pg/mirror/mirror.h"
#include "pg/module.h"
#include "pg/services/table_events.h"
#include "pg/transaction/head_index.h"
#include "pg/transaction/intent.h"
#include "pg/transaction/location_lock.h"
#include "pg/transaction/recovery.h"
#include "pg/transaction/snapshot.h"
#include "pg/transaction/writer.h"

/* Where the statements of a subtransaction begin. */
typedef struct SavepointMark
{
	SubTransactionId subtransaction;
	uint32 first_statement;
} SavepointMark;

/* The changes to one table. TRUNCATE and a change of schema start a new one, and leave the old for
 * a rollback to find.
 */
typedef struct TableWrite
{
	struct TableWrite *older;
	MemPool *pool;
	int references; /* the transaction's, and those of scans */
	const char *location;
	const char *table_name;
	Oid relation;
	SubTransactionId begun_in;
	SubTransactionId abandoned_in;
	CommitRequest request;
	ChangeSet *changes;
	SavepointMark *marks;
	size_t mark_count;
	PendingCommit *pending;
} TableWrite;

/* The newest first. Only the newest for a location counts. */
static TableWrite *writes;

static TableWrite *
find_write(const char *location)
{
	TableWrite *write = writes;

	while (write != NULL && strcmp(write->location, location) != 0)
		write = write->older;
	return write;
}

static void
release_write(void *arg)
{
	TableWrite *write = arg;

	if (--write->references == 0)
		pool_destroy(write->pool);
}

static void
drop_newest_write(void)
{
	TableWrite *write = writes;

	writes = write->older;
	release_write(write);
}

static TableWrite *
push_write(const char *location, TableVersion *base, TableVersion *truncated)
{
	MemPool *pool = pool_create(NULL);
	TableWrite *write = POOL_NEW(pool, TableWrite);

	*write = (TableWrite){.older = writes,
						  .pool = pool,
						  .references = 1,
						  .location = pool_strdup(pool, location),
						  .begun_in = GetCurrentSubTransactionId()};

	/* From here on, the abort that follows any error frees it. */
	writes = write;
	version_retain(pool, base);
	if (truncated != NULL)
		version_retain(pool, truncated);
	write->request.truncated = truncated;
	write->request.changes = write->changes = change_set_create(pool, base);
	return write;
}

void
writer_lock(const char *location)
{
	(void) location_lock(location, LOCATION_WRITER, true);
}

void
writer_await_commit(const char *location)
{
	location_await(location, LOCATION_COMMITTER);
}

static TableVersion *
lock_head(MemPool *pool, const char *location)
{
	writer_lock(location);

	/* Marks the transaction as one that has written, as the first change to a heap would. */
	(void) GetTopTransactionId();
	recover_location(pool, location, ERROR);
	return snapshot_newest_version(pool, location, false);
}

static TableWrite *
begin_write(MemPool *pool, const TableOptions *options, bool truncate)
{
	const char *location = options->location;
	TableWrite *earlier = find_write(location);
	TableVersion *head =
		earlier != NULL ? changes_base(earlier->changes) : lock_head(pool, location);

	table_config_require_writable(head->config, options->drops_metadata_table);
	key_sample_settle(head, head);
	schema_require_writable(head->schema);
	buckets_require_writable(head);
	if (!truncate)
		return push_write(location, head_with_keys(pool, head, options), NULL);

	TableVersion *emptied = version_emptied(pool, head);
	bool was_truncated = earlier != NULL && earlier->request.truncated != NULL;

	key_sample_settle(emptied, head);
	version_choose_index(emptied, index_choice_of(options, emptied->config));

	TableWrite *write =
		push_write(location, emptied, was_truncated ? earlier->request.truncated : head);

	write->request.changes_schema = earlier != NULL && earlier->request.changes_schema;
	return write;
}

static NameList
copy_names(MemPool *pool, NameList names)
{
	NameList copy = {0};

	for (int i = 0; i < names.count; i++)
		*POOL_PUSH(pool, copy.names, copy.count) = pool_strdup(pool, names.names[i]);
	return copy;
}

static void
name_write(TableWrite *write, Relation foreign_table)
{
	write->table_name = pool_strdup(write->pool, RelationGetRelationName(foreign_table));
	write->relation = RelationGetRelid(foreign_table);
}

/* The last statement's options hold for the whole commit. */
static void
take_options(TableWrite *write, const TableOptions *options)
{
	CommitRequest *request = &write->request;

	request->options.compression = options->compression;
	request->options.page_rows = options->page_rows;
	request->options.max_file_size = options->max_file_size;
	request->options.allows_partial_records =
		options->has_partial_option ? options->writes_partial_updates
									: partial_records_suit(changes_base(write->changes)->config);
	request->options.bloom_columns = copy_names(write->pool, options->bloom_columns);
	request->options.is_non_blocking = options->is_non_blocking;
	request->drops_metadata_table = options->drops_metadata_table;
	request->lock_folder =
		options->lock_folder == NULL ? NULL : pool_strdup(write->pool, options->lock_folder);
	non_blocking_require_possible(request);
}

static TableWrite *
use_write(Relation foreign_table, bool truncate)
{
	const TableOptions *options = table_options_of(RelationGetRelid(foreign_table), true);
	TableWrite *write = truncate ? NULL : find_write(options->location);
	SubTransactionId subtransaction = GetCurrentSubTransactionId();

	if (write == NULL)
	{
		MemPool *scratch = pool_create(pool_of_context(CurrentMemoryContext));
		ErrorContextCallback frame;

		mirror_guard_target(user_table_of(RelationGetRelid(foreign_table)), "change");
		table_errors_begin(&frame, RelationGetRelationName(foreign_table));
		write = begin_write(scratch, options, truncate);
		name_write(write, foreign_table);
		table_errors_end(&frame);
		pool_destroy(scratch);
	}
	take_options(write, options);
	if (write->mark_count == 0 ||
		write->marks[write->mark_count - 1].subtransaction != subtransaction)
		*POOL_PUSH(write->pool, write->marks, write->mark_count) =
			(SavepointMark){subtransaction, changes_statement_count(write->changes)};
	return write;
}

ChangeSet *
writer_changes(Relation foreign_table)
{
	return use_write(foreign_table, false)->changes;
}

void
writer_truncate(Relation foreign_table)
{
	(void) use_write(foreign_table, true);
}

/* From here on the transaction reads the head itself, which must not give it a later snapshot. */
static void
require_head_in_snapshot(MemPool *pool, const TableWrite *write)
{
	if (!IsolationUsesXactSnapshot())
		return;

	const TableVersion *head = changes_base(write->changes);
	const TableVersion *seen =
		snapshot_view(pool, write->location, GetTransactionSnapshot()).version;

	if (seen != head && version_succession(head, seen) != BY_SERVICES)
		ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
				errmsg("could not serialize access due to concurrent update"));
}

void
writer_change_schema(Relation foreign_table, const TableSchema *schema, const int *origins)
{
	const TableWrite *earlier = use_write(foreign_table, false);
	TableVersion *base = changes_base(earlier->changes);
	MemPool *scratch = pool_create(pool_of_context(CurrentMemoryContext));

	version_require_evolvable(base);
	require_head_in_snapshot(scratch, earlier);

	TableWrite *write =
		push_write(earlier->location, version_evolved(scratch, base, schema, origins),
				   earlier->request.truncated);
	NameList *evolved = &write->request.options.evolved_columns;

	name_write(write, foreign_table);
	write->request.changes_schema = true;
	*evolved = copy_names(write->pool, earlier->request.options.evolved_columns);
	evolved_columns_add(write->pool, evolved, base->schema, schema, origins);
	changes_carry_over(scratch, earlier->changes, use_write(foreign_table, false)->changes, origins,
					   GetCurrentCommandId(true));
	CommandCounterIncrement();
	pool_destroy(scratch);
}

ChangeSet *
writer_changes_if_any(MemPool *pool, const char *location, bool *is_own_version)
{
	TableWrite *write = find_write(location);

	*is_own_version =
		write != NULL && (write->request.truncated != NULL || write->request.changes_schema);
	if (write == NULL)
		return NULL;
	pool_defer(pool, release_write, write);
	write->references++;
	return write->changes;
}

void
writer_abandon(const char *location)
{
	TableWrite *write = find_write(location);

	if (write != NULL && write->abandoned_in == InvalidSubTransactionId)
		write->abandoned_in = GetCurrentSubTransactionId();
}

static bool
is_to_commit(const TableWrite *write)
{
	return write == find_write(write->location) && write->abandoned_in == InvalidSubTransactionId;
}

/* Writes the files of each commit, and lists those that have come to something. */
static List *
stage_commits(void)
{
	List *staged = NIL;

	for (TableWrite *write = writes; write != NULL; write = write->older)
	{
		ErrorContextCallback frame;

		if (!is_to_commit(write))
			continue;
		(void) location_lock(write->location, LOCATION_COMMITTER, true);
		table_errors_begin(&frame, write->table_name);
		write->request.owner = current_commit_owner();
		write->request.options.afresh = location_is_taken(write->location, LOCATION_ERASING);
		commit_stage(write->pool, &write->request, &write->pending);
		table_errors_end(&frame);
		if (write->pending == NULL)
			continue;
		staged = lappend(staged, write);
		workers_hear_of_commit(write->location);
	}
	return staged;
}

static int
compare_locks(const ListCell *left, const ListCell *right)
{
	const TableWrite *a = lfirst(left);
	const TableWrite *b = lfirst(right);

	return strcmp(commit_lock_path(a->pool, &a->request), commit_lock_path(b->pool, &b->request));
}

/* Hudi's locks are taken in one order, and only once no file is left to write. */
static void
prepare_commits(void)
{
	List *staged = stage_commits();
	ListCell *cell;

	list_sort(staged, compare_locks);
	foreach(cell, staged)
	{
		TableWrite *write = lfirst(cell);
		ErrorContextCallback frame;

		table_errors_begin(&frame, write->table_name);
		commit_seal(write->pool, &write->request, write->pending);
		intent_record(write->location, write->relation, write->pending->time);
		table_errors_end(&frame);
	}
}

static void
publish(void *arg)
{
	TableWrite *write = arg;

	pending_publish(write->pool, write->pending);
}

static void
roll_back(void *arg)
{
	TableWrite *write = arg;

	pending_roll_back(write->pool, write->pending);
}

/* The transaction's fate is settled, so no error may be raised. The writer's lock is still held. */
static void
end_writes(bool committed)
{
	if (writes == NULL)
		return;
	for (; writes != NULL; drop_newest_write())
	{
		Failure failure;

		if (writes->pending != NULL && !attempt(committed ? publish : roll_back, writes, &failure))
			ereport(
				WARNING,
				errmsg(committed
						   ? "commit %s of Hudi table \"%s\" is durable, but other engines cannot "
							 "see it yet"
						   : "could not remove the files of aborted commit %s of Hudi table \"%s\"",
					   writes->pending->time.text, writes->table_name),
				errdetail_internal("%s", failure.message),
				errhint("The next write to the table, or a restart of the server, tries again."));
	}
	pool_return_free_memory();
}

static void
on_transaction_event(XactEvent event, void *arg)
{
	switch (event)
	{
		case XACT_EVENT_PRE_COMMIT:
			prepare_commits();
			break;
		case XACT_EVENT_PRE_PREPARE:
			if (writes != NULL)
				ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
						errmsg("cannot PREPARE a transaction that has written to a Hudi table"));
			break;
		case XACT_EVENT_COMMIT:
		case XACT_EVENT_ABORT:
			end_writes(event == XACT_EVENT_COMMIT);
			break;
		default:
			break;
	}
}

/* Ids only rise, so those from the aborted one's on are its own and its children's. */
static void
on_subtransaction_event(SubXactEvent event, SubTransactionId aborted, SubTransactionId parent,
						void *arg)
{
	if (event != SUBXACT_EVENT_ABORT_SUB)
		return;
	while (writes != NULL && writes->begun_in >= aborted)
		drop_newest_write();
	for (TableWrite *write = writes; write != NULL; write = write->older)
	{
		size_t kept = write->mark_count;

		while (kept > 0 && write->marks[kept - 1].subtransaction >= aborted)
			kept--;
		if (kept < write->mark_count)
			changes_undo_from(write->changes, write->marks[kept].first_statement);
		write->mark_count = kept;
		if (write->abandoned_in >= aborted)
			write->abandoned_in = InvalidSubTransactionId;
	}
}

void
transaction_init(void)
{
	RegisterXactCallback(on_transaction_event, NULL);
	RegisterSubXactCallback(on_subtransaction_event, NULL);
}
