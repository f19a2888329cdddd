/* Turning a window's values into a slot's Datums. */
#include "postgres.h"

#include "utils/memutils.h"

#include "pg/bridge.h"
#include "pg/scan/row_maker.h"

/* In a larger dictionary, an entry is seldom met again while it is in the processor's cache. */
#define MOST_MADE_ENTRIES 4096
#define MOST_MADE_BYTES MEGABYTE

RowMaker *
row_maker_create(const RowSource *source, const ColumnList *columns, TupleTableSlot *slot)
{
	const TableBinding *binding = source->binding;
	RowMaker *maker = palloc(sizeof(RowMaker));

	*maker = (RowMaker){.slot = slot,
						.table_name = binding->name,
						.memory = CurrentMemoryContext,
						.columns = palloc0(columns->count * sizeof(MadeColumn)),
						.column_count = columns->count};
	for (int i = 0; i < columns->count; i++)
	{
		MadeColumn *column = &maker->columns[i];

		column->index = binding->attribute_of_column[columns->columns[i]] - 1;
		column->codec = &binding->attributes[column->index].codec;
		column->is_by_value = TupleDescAttr(slot->tts_tupleDescriptor, column->index)->attbyval;
	}
	return maker;
}

void
row_maker_turn(RowMaker *maker, ViewScan *scan)
{
	maker->scan = scan;
	for (int i = 0; i < maker->column_count; i++)
		maker->columns[i].is_loaded = false;
}

static Datum *
made_entries(const RowMaker *maker, MadeColumn *column)
{
	const ColumnRun *run = &column->run;

	if (column->is_by_value || run->indices == NULL || run->entries->count > MOST_MADE_ENTRIES ||
		run->entries->values.size > MOST_MADE_BYTES)
		return NULL;
	if (column->dictionary == run->dictionary)
		return column->entry_space;
	if (column->memory == NULL)
		column->memory =
			AllocSetContextCreate(maker->memory, "hudi_fdw dictionary", ALLOCSET_DEFAULT_SIZES);
	MemoryContextReset(column->memory);
	column->entry_space =
		MemoryContextAllocZero(column->memory, run->entries->count * sizeof(Datum));
	column->dictionary = run->dictionary;
	return column->entry_space;
}

static void
load_column(RowMaker *maker, int position)
{
	MadeColumn *column = &maker->columns[position];
	ErrorContextCallback frame;

	table_errors_begin(&frame, maker->table_name);
	column->run = view_scan_column(maker->scan, position);
	table_errors_end(&frame);
	column->entries = made_entries(maker, column);
	column->row = WINDOW_ROWS;
	column->is_loaded = true;
}

const ColumnRun *
row_maker_run(RowMaker *maker, int position)
{
	if (unlikely(!maker->columns[position].is_loaded))
		load_column(maker, position);
	return &maker->columns[position].run;
}

static inline Datum
make_value(const MadeColumn *column, uint32 row)
{
	const Codec *codec = column->codec;

	if (column->entries == NULL)
		return codec->decode(codec, run_value(&column->run, row));

	Datum *made = &column->entries[column->run.indices[row]];

	if (unlikely(*made == 0))
	{
		MemoryContext caller = MemoryContextSwitchTo(column->memory);

		*made = codec->decode(codec, run_value(&column->run, row));
		MemoryContextSwitchTo(caller);
	}
	return *made;
}

void
row_maker_set(RowMaker *maker, const ColumnList *positions, uint32 row)
{
	Datum *values = maker->slot->tts_values;
	bool *nulls = maker->slot->tts_isnull;
	ErrorContextCallback frame;

	for (int i = 0; i < positions->count; i++)
	{
		MadeColumn *column = &maker->columns[positions->columns[i]];
		bool is_null = row_maker_run(maker, positions->columns[i])->nulls[row] != 0;

		if (column->row == row)
			continue;
		column->row = row;
		nulls[column->index] = is_null;
		table_errors_begin(&frame, maker->table_name);
		if (!is_null)
			values[column->index] = make_value(column, row);
		else if (column->codec->domain != NULL)
			codec_check_null(column->codec);
		table_errors_end(&frame);
	}
}
