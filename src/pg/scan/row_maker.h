/* Turning a window's values into a slot's Datums, a column at a time and only on demand. */
#pragma once

#include "executor/tuptable.h"

#include "pg/scan/source.h"

typedef struct MadeColumn
{
	const Codec *codec;
	int index; /* in the slot */
	bool is_loaded;
	ColumnRun run;
	uint32 row; /* whose value the slot has */

	/* Values that need memory are made once for each entry of a small dictionary. */
	MemoryContext memory; /* NULL until then */
	bool is_by_value;
	uint64 dictionary;
	Datum *entries; /* 0 where none is made yet; NULL for a page that does not qualify */
	Datum *entry_space;
} MadeColumn;

typedef struct RowMaker
{
	TupleTableSlot *slot;
	const char *table_name;
	MemoryContext memory;
	ViewScan *scan;
	MadeColumn *columns; /* in the order of the scan's request */
	int column_count;
} RowMaker;

/* In the current memory context. */
RowMaker *row_maker_create(const RowSource *source, const ColumnList *columns,
						   TupleTableSlot *slot);

/* Call it for each new window of the scan. */
void row_maker_turn(RowMaker *maker, ViewScan *scan);

const ColumnRun *row_maker_run(RowMaker *maker, int position);

/* Sets the attributes of those columns, which last while the row and the current context do. */
void row_maker_set(RowMaker *maker, const ColumnList *positions, uint32 row);
