/* Reading a version's stored rows one at a time, as its logs have left them. */
#pragma once

#include "engine/version/version.h"

/*
 * Keeps a bounded number of files open and of pages decoded. Rising RowIds are fastest. Threads
 * can each have their own, for groups that the index has loaded.
 */
typedef struct RowReader RowReader;

RowReader *row_reader_create(MemPool *pool, TableVersion *version);

/* Fills the given columns' cells. They last until the next call. False if there is no such row. */
bool row_reader_fetch(RowReader *reader, RowId id, const ColumnList *columns, Cell *row);

/* The same for a row of a base file, without regard to the logs. */
void row_reader_fetch_base(RowReader *reader, RowId id, const ColumnList *columns, Cell *row);
