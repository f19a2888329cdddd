/* What a PostgreSQL snapshot sees of a Hudi table. */
#include "postgres.h"

#include "access/parallel.h"
#include "access/transam.h"
#include "access/xact.h"
#include "access/xlog.h"
#include "lib/ilist.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "pg/bridge.h"
#include "pg/services/index_news.h"
#include "pg/services/pins.h"
#include "pg/transaction/intent.h"
#include "pg/transaction/snapshot.h"
#include "pg/transaction/writer.h"

/* A version holds open files and cached blocks, so only those of recent tables are kept. */
#define VERSIONS_KEPT 8

typedef struct HeldVersion
{
	MemPool *holder;
	TableVersion *version; /* or NULL */
} HeldVersion;

/* What this transaction has read of one table. */
typedef struct TableMemory
{
	const char *location;
	HeldVersion recent;
	TimestampTz read_in_statement;
	uint64 index_replacements; /* that `recent` is sure to know of */

	/* Other engines' commits obey no snapshot, so its first answer has to stand. */
	SnapshotMark mark;
	HeldVersion answer;
	MemPool *answer_pool;
	CommittedWrites answer_writes; /* to read it again, if it has not been kept */
} TableMemory;

/* The version whose ctids a statement that writes gets from its scans, whenever they begin. */
typedef struct FixedVersion
{
	dlist_node link;
	const char *location;
	SnapshotMark mark;
	TableVersion *version;
} FixedVersion;

static dlist_head fixed_versions = DLIST_STATIC_INIT(fixed_versions);
static MemPool *transaction_pool;
static List *tables; /* of TableMemory, the most recently used first */

static void
forget_tables(void *arg)
{
	transaction_pool = NULL;
	tables = NIL;
}

static void
hold_version(HeldVersion *held, TableVersion *version)
{
	if (held->version == version)
		return;
	held->version = NULL;
	pool_reset(held->holder);
	if (version != NULL)
		version_retain(held->holder, version);
	held->version = version;
}

static void
remember_version(TableMemory *table, TableVersion *version)
{
	hold_version(&table->recent, version);
	table->read_in_statement = GetCurrentStatementStartTimestamp();

	/* A later reading of the same commits may have a newer index. */
	if (table->answer.version != NULL && versions_have_same_commits(table->answer.version, version))
		hold_version(&table->answer, version);
}

static TableMemory *
table_memory(const char *location)
{
	TableMemory *table = NULL;
	ListCell *cell;

	if (transaction_pool == NULL)
	{
		transaction_pool = pool_of_context(TopTransactionContext);
		pool_defer(transaction_pool, forget_tables, NULL);
	}
	foreach(cell, tables)
		if (strcmp(((TableMemory *) lfirst(cell))->location, location) == 0)
			table = lfirst(cell);
	if (table == NULL)
	{
		table = POOL_NEW(transaction_pool, TableMemory);
		table->location = pool_strdup(transaction_pool, location);
		table->index_replacements = index_news_replacements();
		table->recent.holder = pool_create(transaction_pool);
		table->answer.holder = pool_create(transaction_pool);
		table->answer_pool = pool_create(transaction_pool);
	}
	else if (table == linitial(tables))
		return table;

	MemoryContext caller = MemoryContextSwitchTo(TopTransactionContext);

	tables = lcons(table, list_delete_ptr(tables, table));
	MemoryContextSwitchTo(caller);
	if (list_length(tables) > VERSIONS_KEPT)
	{
		TableMemory *oldest = list_nth(tables, VERSIONS_KEPT);

		hold_version(&oldest->recent, NULL);
		hold_version(&oldest->answer, NULL);
	}
	return table;
}

bool
snapshot_sees(void *arg, const CommitOwner *owner, InstantTime time, bool published)
{
	Snapshot snapshot = arg;

	if (!published)
		return owner_is_this_database(owner) && intent_is_visible(owner, time, snapshot);
	if (!owner_is_this_cluster(owner) || !IsMVCCSnapshot(snapshot))
		return true;

	uint64 next = U64FromFullTransactionId(ReadNextFullTransactionId());

	/* A standby will get there. Anything else is a clone, to which the commit is another engine's.
	 */
	if (owner->transaction >= next)
		return !RecoveryInProgress();

	/* A published commit has committed, so only its time is in question. */
	return next - owner->transaction > PG_INT32_MAX ||
		   !XidInMVCCSnapshot((TransactionId) owner->transaction, snapshot) ||
		   commit_is_of_copy(owner, time);
}

SnapshotMark
snapshot_mark(Snapshot snapshot)
{
	/* With xmax fixed, the running transactions can only become fewer, so their count tells. */
	return (SnapshotMark){snapshot->xmin, snapshot->xmax,
						  snapshot->takenDuringRecovery ? (uint64) snapshot->subxcnt
														: snapshot->xcnt,
						  IsolationUsesXactSnapshot() ? 0 : GetCurrentStatementStartTimestamp()};
}

bool
snapshot_mark_covers(const SnapshotMark *a, const SnapshotMark *b)
{
	return a->statement == b->statement &&
		   (a->xmax == b->xmax ? a->running <= b->running : TransactionIdFollows(a->xmax, b->xmax));
}

static bool
has_mark(Snapshot snapshot, const SnapshotMark *mark)
{
	SnapshotMark own = snapshot_mark(snapshot);

	return IsMVCCSnapshot(snapshot) && memcmp(&own, mark, sizeof(own)) == 0;
}

static void
remember_answer(TableMemory *table, Snapshot snapshot, TableVersion *version)
{
	table->mark = (SnapshotMark){0};
	pool_reset(table->answer_pool);
	table->answer_writes = committed_writes_copy(table->answer_pool, &version->committed);
	hold_version(&table->answer, version);
	table->mark = snapshot_mark(snapshot);
}

/* The database knows of our commits even where the timeline no longer does. */
static void
require_intents_agree(const TableVersion *version, Snapshot snapshot)
{
	const char *location = version->config->location;

	intent_require_found(location, instant_later(version->time, version->last_undo), snapshot);
	if (version->has_archive && IsMVCCSnapshot(snapshot) &&
		intent_is_hidden_among(location, &version->committed, snapshot))
		fail_version_gone(version->config,
						  "another engine has archived the commits that followed it");
}

static TableVersion *
open_pinned(MemPool *pool, const char *location, const Visibility *visibility, TableVersion *known)
{
	pins_begin_read(location);

	TableVersion *version = version_open(pool, location, visibility, known);

	pins_add(location, &version->committed);
	return version;
}

static TableVersion *
version_for_snapshot(MemPool *pool, const char *location, Snapshot snapshot,
					 TableVersion *writer_base)
{
	TableMemory *table = table_memory(location);
	bool is_marked = has_mark(snapshot, &table->mark);
	Visibility visibility = {.sees = snapshot_sees, .arg = snapshot};

	/* Under READ COMMITTED, what the writer has found since outranks an earlier answer. */
	if (is_marked && writer_base != NULL && !IsolationUsesXactSnapshot())
		is_marked = committed_writes_equal(&table->answer_writes, &writer_base->committed);
	if (is_marked && table->answer.version != NULL && table->answer.version->commit_count > 0)
	{
		version_retain(pool, table->answer.version);
		return table->answer.version;
	}
	if (is_marked)
		visibility.pinned = &table->answer_writes;
	else if (writer_base != NULL)
		visibility.pinned = &writer_base->committed;

	TableVersion *version = open_pinned(pool, location, &visibility,
										writer_base != NULL ? writer_base : table->recent.version);

	require_intents_agree(version, snapshot);
	remember_version(table, version);
	if (IsMVCCSnapshot(snapshot))
		remember_answer(table, snapshot, version);
	return version;
}

static TableVersion *
find_fixed_version(const char *location, Snapshot snapshot)
{
	dlist_iter at;

	dlist_foreach(at, &fixed_versions)
	{
		const FixedVersion *fixed = dlist_container(FixedVersion, link, at.cur);

		if (has_mark(snapshot, &fixed->mark) && strcmp(fixed->location, location) == 0)
			return fixed->version;
	}
	return NULL;
}

/* Under READ COMMITTED a snapshot can see commits that have followed the writer's base. */
static bool
sees_just_base(const char *location, Snapshot snapshot)
{
	TableWrite *write = writer_find(location);

	return write != NULL && !IsolationUsesXactSnapshot() && IsMVCCSnapshot(snapshot) &&
		   write_catch_up_with(write, snapshot);
}

TableView
snapshot_view(MemPool *pool, const char *location, Snapshot snapshot)
{
	if (IsParallelWorker() && TransactionIdIsValid(GetTopTransactionIdIfAny()))
		ereport(
			ERROR, errcode(ERRCODE_INVALID_TRANSACTION_STATE),
			errmsg(
				"cannot read a Hudi table in a parallel worker of a transaction that has written"),
			errhint("Mark the function that reads it PARALLEL RESTRICTED."));

	TableVersion *fixed = find_fixed_version(location, snapshot);
	bool sees_base = fixed == NULL && sees_just_base(location, snapshot);
	bool is_own_version;
	ChangeSet *changes = writer_changes_if_any(pool, location, &is_own_version);
	TableVersion *base = changes != NULL ? changes_base(changes) : NULL;
	TableView view = {base, changes, IsMVCCSnapshot(snapshot) ? snapshot->curcid : ALL_COMMANDS};

	if (is_own_version)
		return view;
	if (fixed != NULL)
		version_retain(pool, view.version = fixed);
	else if (sees_base && base != NULL)
		require_intents_agree(base, snapshot);
	else
	{
		TableVersion *seen = version_for_snapshot(pool, location, snapshot, base);

		/* The writer's copy of the same commit may have a newer index. */
		if (base == NULL || !versions_have_same_commits(base, seen))
			view.version = seen;
	}
	return view;
}

static void
unfix_version(void *arg)
{
	dlist_delete(&((FixedVersion *) arg)->link);
}

TableView
snapshot_view_for_writing(MemPool *pool, const char *location, Snapshot snapshot)
{
	TableView view = snapshot_view(pool, location, snapshot);
	FixedVersion *fixed = POOL_NEW(pool, FixedVersion);

	*fixed = (FixedVersion){.location = pool_strdup(pool, location),
							.mark = snapshot_mark(snapshot),
							.version = view.version};
	pool_defer(pool, unfix_version, fixed);
	dlist_push_head(&fixed_versions, &fixed->link);
	return view;
}

TableVersion *
snapshot_head_version(MemPool *pool, const char *location, const Visibility *visibility,
					  TableVersion *known, bool needs_new_index)
{
	TableMemory *table = table_memory(location);
	uint64 replacements = index_news_replacements();

	/* A writer that built on a state which has been replaced would bring it back. */
	if (known == NULL && replacements == table->index_replacements)
		known = table->recent.version;

	TableVersion *version = open_pinned(pool, location, visibility, needs_new_index ? NULL : known);

	remember_version(table, version);
	table->index_replacements = replacements;
	return version;
}

TableVersion *
snapshot_newest_version(MemPool *pool, const char *location, bool needs_new_index)
{
	return snapshot_head_version(pool, location, &published_commits, NULL, needs_new_index);
}

TableVersion *
snapshot_recent_version(MemPool *pool, const char *location)
{
	bool is_truncated;
	ChangeSet *changes = writer_changes_if_any(pool, location, &is_truncated);

	if (changes != NULL)
		return changes_base(changes);

	TableMemory *table = table_memory(location);

	if (table->recent.version == NULL || table->recent.version->commit_count == 0 ||
		table->read_in_statement != GetCurrentStatementStartTimestamp())
		return snapshot_newest_version(pool, location, false);
	version_retain(pool, table->recent.version);
	return table->recent.version;
}

History
snapshot_history(MemPool *pool, const TableConfig *config, Snapshot snapshot)
{
	TableMemory *table = table_memory(config->location);

	pins_begin_read(config->location);

	History history = history_read(
		pool, config,
		&(Visibility){.sees = snapshot_sees,
					  .arg = snapshot,
					  .pinned = has_mark(snapshot, &table->mark) ? &table->answer_writes : NULL});

	pins_add(config->location, &history.committed);
	return history;
}
