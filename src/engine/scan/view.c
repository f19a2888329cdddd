/* A table as one statement sees it, and access to its rows one at a time. */
#include "engine/scan/view.h"

#include "engine/keys/key_search.h"
#include "engine/scan/key_notes.h"
#include "engine/scan/logged_keys.h"
#include "engine/scan/row_bridge.h"

static inline bool
is_deleted(const TableView *view, RowId stored)
{
	RowChange change;

	return view_find_change(view, stored, &change) && change.kind == CHANGE_DELETE;
}

bool
view_may_repeat_keys(const TableView *view)
{
	const TableVersion *version = view->version;

	if (logs_met_duplicates(version))
		return true;
	return version->key_search != NULL ? key_search_met_duplicates(version->key_search)
									   : record_index_info(version->index)->has_duplicates;
}

void
version_find_base_copies(TableVersion *version, Slice key, ByteBuf *ids)
{
	if (version->key_search != NULL)
		key_search_find_copies(version->key_search, key, ids);
	else
		record_index_probe_copies(version->index, key, ids);
}

static void
find_stored_copies(TableVersion *version, Slice key, ByteBuf *ids)
{
	size_t start = ids->size;

	version_find_base_copies(version, key, ids);
	if (!logs_leave_keys_alone(version))
		logs_correct_copies(version, key, ids, start);
}

/* From the index's answer to one that holds with the logs merged. */
static RowId
correct_by_logs(TableVersion *version, Slice key, RowId found)
{
	if (logs_confirm(version, found))
		return found;

	ByteBuf ids = buf_new(version->pool);

	find_stored_copies(version, key, &ids);
	found = ids.size > 0 ? load_u64(ids.data) : NO_ROW;
	buf_release(&ids);
	return found;
}

void
view_find_copies(const TableView *view, Slice key, ByteBuf *ids)
{
	size_t start = ids->size;
	RowId pending;

	/* A key is inserted only when it is free. */
	if (view->changes != NULL && changes_find_key(view->changes, key, view->command, &pending))
	{
		buf_append(ids, &pending, sizeof(pending));
		return;
	}
	find_stored_copies(view->version, key, ids);

	size_t end = ids->size;

	ids->size = start;
	for (size_t at = start; at < end; at += sizeof(RowId))
	{
		RowId id = load_u64(ids->data + at);

		if (!is_deleted(view, id))
			buf_append(ids, &id, sizeof(id));
	}
}

static RowId
find_another_copy(const TableView *view, Slice key)
{
	ByteBuf ids = buf_new(view->version->pool);

	view_find_copies(view, key, &ids);

	RowId id = ids.size > 0 ? load_u64(ids.data) : NO_ROW;

	buf_release(&ids);
	return id;
}

RowId
view_resolve_key(const TableView *view, Slice key, RowId stored)
{
	RowId pending;

	if (view->changes != NULL && changes_find_key(view->changes, key, view->command, &pending))
		return pending;
	if (stored != NO_ROW && is_deleted(view, stored))
		return view_may_repeat_keys(view) ? find_another_copy(view, key) : NO_ROW;
	return stored;
}

bool
view_find_key(const TableView *view, Slice key, RowId *id)
{
	if (view->version->key_search != NULL)
		*id = key_search_find(view->version->key_search, key);
	else if (!record_index_probe(view->version->index, key, id))
		*id = NO_ROW;
	if (!logs_leave_keys_alone(view->version))
		*id = correct_by_logs(view->version, key, *id);
	version_note_key(view->version, key, *id);
	*id = view_resolve_key(view, key, *id);
	return *id != NO_ROW;
}

void
view_find_stored_keys(const TableView *view, const Vector *keys, RowId *ids)
{
	KeySearch *search = view->version->key_search;

	if (search == NULL)
		record_index_probe_all(view->version->index, keys, ids);
	else
		for (uint32_t i = 0; i < keys->count; i++)
			ids[i] =
				vector_is_null(keys, i) ? NO_ROW : key_search_find(search, vector_value(keys, i));
	if (!logs_leave_keys_alone(view->version))
		for (uint32_t i = 0; i < keys->count; i++)
			if (!vector_is_null(keys, i))
				ids[i] = correct_by_logs(view->version, vector_value(keys, i), ids[i]);
	version_note_keys(view->version, keys, ids);
}

void
view_find_keys(const TableView *view, const Vector *keys, RowId *ids)
{
	view_find_stored_keys(view, keys, ids);
	if (view->changes == NULL)
		return;
	for (uint32_t i = 0; i < keys->count; i++)
		changes_prefetch(view->changes, ids[i]);
	for (uint32_t i = 0; i < keys->count; i++)
		if (!vector_is_null(keys, i))
			ids[i] = view_resolve_key(view, vector_value(keys, i), ids[i]);
}

void
view_read_row(const TableView *view, RowReader *reader, RowId id, const ColumnList *columns,
			  Cell *row)
{
	RowChange change;

	if ((id & ROW_ID_PENDING) != 0)
	{
		if (!changes_find(view->changes, id, view->command, &change))
			fail(SQLSTATE_INTERNAL, "a pending row is not in the change set");
		for (int column = 0; column < META_COLUMN_COUNT; column++)
			row[column] = (Cell){.is_null = true};
	}
	else if (!row_reader_fetch(reader, id, columns, row))
		fail(SQLSTATE_INTERNAL, "a stored row is not in the table's version");
	else if (!view_find_change(view, id, &change))
		return;
	changes_overlay(view->changes, &change, row);
}
