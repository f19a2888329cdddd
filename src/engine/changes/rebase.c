/* Carrying a transaction's changes over to a later version of the table. */
#include "engine/changes/rebase.h"

#include "engine/changes/evolve.h"
#include "engine/scan/row_bridge.h"

static _Noreturn void
fail_overtaken(const TableVersion *version, const char *cause)
{
	fail_with_hint(SQLSTATE_SERIALIZATION_FAILURE, "The transaction might succeed if retried.",
				   "could not go on writing to Hudi table \"%s\", because %s",
				   version->config->location, cause);
}

static void
require_same_layout(MemPool *pool, const TableVersion *base, const TableVersion *head)
{
	if (head->schema->count != base->schema->count || !schema_extends(head->schema, base->schema))
		fail_overtaken(head, "another writer has changed the schema");
	if (head->config->version != base->config->version ||
		strcmp(index_key_format(pool, head->keys), index_key_format(pool, base->keys)) != 0)
		fail_overtaken(head, "another writer has changed the table's version or key");
}

static bool
changed_rows_keep_ids(const ChangeSet *changes, const RowBridge *bridge)
{
	const TableVersion *base = changes_base(changes);

	for (uint32_t group = 0; group < base->group_count; group++)
	{
		if (!changes_may_touch_group(changes, group))
			continue;

		RowId first_log_only =
			row_id_of(group, record_index_info(base->index)->groups[group].ordinals);

		if (!row_bridge_keeps_row_ids(bridge, group) ||
			changes_may_touch(changes, first_log_only, row_id_of(group, MAX_ORDINALS - 1)))
			return false;
	}
	return true;
}

static RowId
cross(RowBridge *bridge, const TableVersion *head, RowId id, bool is_guarded)
{
	RowId crossed = row_bridge_cross(bridge, id);

	if (crossed == UNKNOWN_ROW)
		fail_overtaken(head, "its files were rewritten, and nothing tells a row from others");
	if (crossed == NO_ROW || (!is_guarded && !row_bridge_finds_row_unchanged(bridge, id, crossed)))
		fail_overtaken(head, "another writer has also changed one of the rows");
	return crossed;
}

static void
copy_changed_rows(MemPool *pool, ChangeSet *fork, const ChangeSet *changes, RowBridge *bridge,
				  bool is_guarded)
{
	ChangeCursor *cursor = change_cursor_create(pool, changes);
	ByteBuf ids = buf_new(pool);
	RowChange change;
	RowId id;

	/* A cursor cannot be read while the log grows. */
	for (uint32_t group = 0; group < changes_base(changes)->group_count; group++)
		for (change_cursor_seek_group(cursor, group); change_cursor_next(cursor, &id, &change);)
			buf_append(&ids, &id, sizeof(id));
	for (size_t at = 0; at < ids.size; at += sizeof(RowId))
	{
		check_cancel();
		id = load_u64(ids.data + at);

		RowId crossed = cross(bridge, changes_base(fork), id, is_guarded);

		if (changes_find(fork, crossed, ALL_COMMANDS, &change))
			fail_overtaken(changes_base(fork), "another writer has merged two of the rows");
		changes_copy_row(fork, crossed, changes, id);
	}
}

/* A rollback to a savepoint can bring back a pending row that is deleted now. */
static bool
read_pending_row(ChangeSet *changes, RowId id, Cell *row)
{
	RowChange change;

	if (!changes_find(changes, id, ALL_COMMANDS, &change) ||
		(change.kind == CHANGE_DELETE && !changes_find(changes, id, change.command, &change)))
		return false;
	changes_overlay(changes, &change, row);
	return true;
}

static void
require_key_free(ChangeSet *fork, Slice key, ByteBuf *copies)
{
	RowChange change;

	copies->size = 0;
	view_find_copies(&(TableView){.version = changes_base(fork)}, key, copies);
	for (size_t at = 0; at < copies->size; at += sizeof(RowId))
		if (!changes_find(fork, load_u64(copies->data + at), ALL_COMMANDS, &change) ||
			change.kind != CHANGE_DELETE)
			fail_overtaken(changes_base(fork),
						   "another writer has inserted a row with the same key");
}

static void
require_inserted_keys_free(MemPool *pool, ChangeSet *fork)
{
	const KeyLayout *keys = changes_base(fork)->keys;
	Cell *row = POOL_ARRAY(pool, Cell, keys->schema->count);
	ByteBuf key = buf_new(pool);
	ByteBuf copies = buf_new(pool);

	for (size_t run = 0; keys->unique.count > 0 && run < changes_pending_run_count(fork); run++)
	{
		PendingRows rows = changes_pending_run(fork, run);

		for (RowId id = rows.first; id < rows.first + rows.count; id++)
		{
			check_cancel();
			if (!read_pending_row(fork, id, row))
				continue;
			key.size = 0;
			index_key_append(keys, row, &key);
			require_key_free(fork, buf_slice(&key), &copies);
		}
	}
}

ChangeSet *
changes_rebase(MemPool *pool, ChangeSet *changes, TableVersion *head, bool is_guarded)
{
	TableVersion *base = changes_base(changes);
	MemPool *scratch = pool_create(pool);

	require_same_layout(scratch, base, head);

	RowBridge *bridge = row_bridge_create(scratch, base, head);
	ChangeSet *fork = change_set_fork(pool, changes, head);

	is_guarded &= row_bridge_succession(bridge) != BY_OTHER_MEANS;

	/* All or none, since a copied row must not land in a zone that the two sets share. */
	if (is_guarded && changed_rows_keep_ids(changes, bridge))
	{
		for (uint32_t group = 0; group < base->group_count; group++)
			if (changes_may_touch_group(changes, group))
				changes_share_group(fork, changes, group);
	}
	else
		copy_changed_rows(scratch, fork, changes, bridge, is_guarded);
	if (!is_guarded)
		require_inserted_keys_free(scratch, fork);
	pool_destroy(scratch);
	changes_freeze(changes);
	return fork;
}

RowId
rebase_locked_row(TableVersion *earlier, ChangeSet *changes, RowId id)
{
	if ((id & ROW_ID_PENDING) != 0)
		return id;
	return cross(row_bridge_to_base(earlier, changes), changes_base(changes), id, false);
}
