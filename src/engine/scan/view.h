/* A table as one statement sees it, and access to its rows one at a time. */
#pragma once

#include "engine/changes/change_set.h"
#include "engine/scan/row_reader.h"

typedef struct TableView
{
	TableVersion *version;
	ChangeSet *changes; /* NULL if the transaction has none */
	uint32_t command;   /* changes by earlier commands are seen */
} TableView;

/* A row with this index_key_append() key. The version must find keys. */
bool view_find_key(const TableView *view, Slice key, RowId *id);

/* The same, given a stored row with the key, or NO_ROW. Returns NO_ROW for none. */
RowId view_resolve_key(const TableView *view, Slice key, RowId stored);

/* For many keys, which is much quicker. One that is null or absent gets NO_ROW. */
void view_find_keys(const TableView *view, const Vector *keys, RowId *ids);

/* The same without regard to the view's changes. */
void view_find_stored_keys(const TableView *view, const Vector *keys, RowId *ids);

/* False if each key that has been found so far has one row. Other engines can store more. */
bool view_may_repeat_keys(const TableView *view);

/* Appends the RowIds of the base files' rows with the key, which logs may have deleted. */
void version_find_base_copies(TableVersion *version, Slice key, ByteBuf *ids);

/* Appends the RowIds of all rows with the key. */
void view_find_copies(const TableView *view, Slice key, ByteBuf *ids);

/*
 * row_reader_fetch() for a row that the view sees, with its changes; other cells may be overwritten
 * too. Cells last until the next call on the reader or the change set. A pending row's meta columns
 * are null.
 */
void view_read_row(const TableView *view, RowReader *reader, RowId id, const ColumnList *columns,
				   Cell *row);
