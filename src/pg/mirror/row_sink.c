/* Writing row changes. They are taken some at a time, so that their keys are looked up together. */
#include "postgres.h"

#include "access/table.h"
#include "access/xact.h"
#include "executor/tuptable.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "pg/bridge.h"
#include "pg/mirror/obstacles.h"
#include "pg/mirror/row_sink.h"
#include "pg/modify/target.h"
#include "pg/tuple_batch.h"

/* Where updates must read a partition column, more at a time spare decoding its pages again. */
#define MOST_WAITING 2048

#define PREFETCH_DISTANCE 4

typedef struct SinkColumn
{
	Form_pg_attribute attribute; /* NULL for a value to pass over */
	bool is_key;
	FmgrInfo input;
	Oid input_parameter;
} SinkColumn;

typedef struct WaitingChange
{
	MessageKind kind;
	StringInfoData body;
	XLogRecPtr transaction;
} WaitingChange;

struct RowSink
{
	MemoryContext memory;
	const Definition *definition;
	Target *target;
	TupleTableSlot *row;
	bool takes_text;
	XLogRecPtr *at_work;

	int width;
	SinkColumn *columns;
	SentValue *old_values;
	SentValue *new_values;
	Datum *absent_values; /* by attribute: for columns that are newer than the layout */
	bool *absent_nulls;
	AttributeList changed;
	bool reads_partitions;

	uint32 waiting_count;
	WaitingChange waiting[MOST_WAITING];
	RowId stored_rows[MOST_WAITING];
	Vector keys;
};

static SinkColumn
sink_column(const RowSink *sink, const SourceColumn *source)
{
	Relation relation = sink->target->relation;
	AttrNumber number = get_attnum(RelationGetRelid(relation), source->name);
	Oid input;

	if (number <= 0 ||
		TupleDescAttr(RelationGetDescr(relation), number - 1)->atttypid != source->type)
		report_obstacle(sink->definition,
						psprintf("the target lacks its column \"%s\"", source->name));

	SinkColumn column = {.attribute = TupleDescAttr(RelationGetDescr(relation), number - 1),
						 .is_key = source->is_key};

	getTypeInputInfo(source->type, &input, &column.input_parameter);
	fmgr_info(input, &column.input);
	return column;
}

static Datum
parse_text(SinkColumn *column, char *text)
{
	return InputFunctionCall(&column->input, text, column->input_parameter,
							 column->attribute->atttypmod);
}

static int
stored_column(const RowSink *sink, const SinkColumn *column)
{
	return sink->target->binding->attributes[column->attribute->attnum - 1].column;
}

static bool
is_identity(const RowSink *sink, const SinkColumn *column)
{
	return is_identity_column(sink->target->latest.version->keys, stored_column(sink, column));
}

static void
prepare_columns(RowSink *sink, const List *layout)
{
	size_t attributes = (size_t) RelationGetNumberOfAttributes(sink->target->relation);
	ListCell *cell;

	sink->width = list_length(layout);
	sink->columns = palloc0((size_t) sink->width * sizeof(SinkColumn));
	sink->old_values = palloc((size_t) sink->width * sizeof(SentValue));
	sink->new_values = palloc((size_t) sink->width * sizeof(SentValue));
	sink->changed.attributes = palloc((size_t) sink->width * sizeof(AttrNumber));
	sink->changed.columns.columns = palloc((size_t) sink->width * sizeof(int));
	sink->absent_values = palloc0(attributes * sizeof(Datum));
	sink->absent_nulls = memset(palloc(attributes), true, attributes);
	foreach(cell, layout)
		if (lfirst(cell) != NULL)
			sink->columns[foreach_current_index(cell)] = sink_column(sink, lfirst(cell));
	foreach(cell, definition_mirrored_columns(sink->definition))
	{
		const SourceColumn *source = lfirst(cell);
		SinkColumn column = sink_column(sink, source);
		int index = column.attribute->attnum - 1;

		sink->reads_partitions |= !column.is_key && is_identity(sink, &column);
		if (list_member_ptr(layout, source) || source->missing == NULL)
			continue;
		sink->absent_values[index] = parse_text(&column, source->missing);
		sink->absent_nulls[index] = false;
	}
}

RowSink *
row_sink_open(Oid target, const Definition *definition, const List *layout, XLogRecPtr *at_work)
{
	MemoryContext memory =
		AllocSetContextCreate(CurrentMemoryContext, "hudi_fdw sink", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(memory);
	RowSink *sink = palloc0(sizeof(RowSink));
	Relation relation = table_open(hudi_foreign_table_of(target), RowExclusiveLock);

	sink->memory = memory;
	sink->definition = definition;
	sink->takes_text = definition->publishing != NULL;
	sink->at_work = at_work;

	/* Nobody else writes to a mirror, so its keys need no locks. */
	(void) writer_changes(relation);
	PushCopiedSnapshot(GetTransactionSnapshot());
	UpdateActiveSnapshotCommandId();
	sink->target =
		target_open(relation, GetActiveSnapshot(), GetCurrentCommandId(true),
					AllocSetContextCreate(memory, "hudi_fdw row", ALLOCSET_DEFAULT_SIZES));
	sink->row = MakeSingleTupleTableSlot(RelationGetDescr(relation), &TTSOpsVirtual);
	sink->keys = vector_new(sink->target->pool, 0);
	prepare_columns(sink, layout);
	MemoryContextSwitchTo(caller);
	return sink;
}

void
row_sink_close(RowSink *sink)
{
	Relation relation = sink->target->relation;

	row_sink_flush(sink);
	ExecDropSingleTupleTableSlot(sink->row);
	MemoryContextDelete(sink->memory);
	table_close(relation, NoLock);
	PopActiveSnapshot();
	CommandCounterIncrement();
}

static Datum
datum_of(const RowSink *sink, SinkColumn *column, const SentValue *value)
{
	Datum datum;

	if (value->kind != (sink->takes_text ? SENT_TEXT : SENT_DATUM))
		report_obstacle(sink->definition, psprintf("a change lacks the value of column \"%s\"",
												   NameStr(column->attribute->attname)));
	if (!sink->takes_text && column->attribute->attbyval)
	{
		memcpy(&datum, value->data, sizeof(datum));
		return datum;
	}

	/* The copy is aligned, and ends as a C string does. */
	char *copy = memcpy(palloc((size_t) value->size + 1), value->data, (size_t) value->size);

	copy[value->size] = '\0';
	if (!sink->takes_text)
		return PointerGetDatum(copy);
	(void) pg_verifymbstr(copy, value->size, false);
	return parse_text(column, copy);
}

static void
set_value(RowSink *sink, int place, const SentValue *values)
{
	SinkColumn *column = &sink->columns[place];
	int index = column->attribute->attnum - 1;

	sink->row->tts_isnull[index] = values[place].kind == SENT_NULL && !column->is_key;
	if (!sink->row->tts_isnull[index])
		sink->row->tts_values[index] = datum_of(sink, column, &values[place]);
}

static void
set_key(RowSink *sink, const SentValue *values)
{
	for (int place = 0; place < sink->width; place++)
		if (sink->columns[place].is_key)
			set_value(sink, place, values);
}

/* Returns the tuple by which the row is found. */
static const SentValue *
read_tuples(RowSink *sink, const WaitingChange *change)
{
	StringInfoData body = change->body;
	bool has_old = body.len > 0 && body.data[0] != TUPLE_NEW && change->kind != MESSAGE_INSERT;

	*sink->at_work = change->transaction;
	if (has_old)
		(void) tuple_read(&body, sink->old_values, sink->width);
	if (!has_old || change->kind == MESSAGE_UPDATE)
		(void) tuple_read(&body, sink->new_values, sink->width);
	return has_old ? sink->old_values : sink->new_values;
}

static void
insert_row(RowSink *sink)
{
	size_t attributes = (size_t) sink->row->tts_tupleDescriptor->natts;

	memcpy(sink->row->tts_values, sink->absent_values, attributes * sizeof(Datum));
	memcpy(sink->row->tts_isnull, sink->absent_nulls, attributes);
	for (int place = 0; place < sink->width; place++)
		if (sink->columns[place].attribute != NULL)
			set_value(sink, place, sink->new_values);
	target_insert(sink->target, sink->row);
}

static bool
values_equal(const SentValue *left, const SentValue *right)
{
	return left->kind == right->kind && slice_equal(slice_of(left->data, (size_t) left->size),
													slice_of(right->data, (size_t) right->size));
}

static void
update_row(RowSink *sink, RowId id, const SentValue *found_by)
{
	AttributeList *changed = &sink->changed;

	changed->columns.count = 0;
	changed->has_identity = false;
	for (int place = 0; place < sink->width; place++)
	{
		const SinkColumn *column = &sink->columns[place];
		const SentValue *value = &sink->new_values[place];

		if (column->attribute == NULL || value->kind == SENT_UNCHANGED ||
			(column->is_key && values_equal(value, &found_by[place])))
			continue;
		set_value(sink, place, sink->new_values);
		changed->attributes[changed->columns.count] = column->attribute->attnum;
		changed->columns.columns[changed->columns.count++] = stored_column(sink, column);
		changed->has_identity |= is_identity(sink, column);
	}
	if (changed->columns.count > 0)
		target_update(sink->target, id, sink->row, changed);
}

static void
write_change(RowSink *sink, const WaitingChange *change)
{
	const SentValue *found_by = read_tuples(sink, change);
	RowId id;

	/* A key that cannot be stored has not been looked up, and now gives its error. */
	if (sink->target->probed_key.is_null)
		set_key(sink, found_by);
	if (target_find_key(sink->target, sink->row, &id) == (change->kind == MESSAGE_INSERT))
		report_obstacle(sink->definition,
						change->kind == MESSAGE_INSERT
							? "the target already has a row that the source has inserted"
							: "the target lacks a row that the source has changed");
	if (change->kind == MESSAGE_INSERT)
		insert_row(sink);
	else if (change->kind == MESSAGE_UPDATE)
		update_row(sink, id, found_by);
	else
		target_delete(sink->target, id);
}

static void
look_up_keys(RowSink *sink)
{
	Target *target = sink->target;

	vector_clear(&sink->keys);
	for (uint32 i = 0; i < sink->waiting_count; i++)
	{
		set_key(sink, read_tuples(sink, &sink->waiting[i]));
		target_append_key(target, sink->row, &sink->keys);
		MemoryContextReset(target->row_memory);
	}
	view_find_stored_keys(&target->latest, &sink->keys, sink->stored_rows);
	if (sink->reads_partitions)
		row_prefetch_expect(target->prefetch, sink->stored_rows, sink->waiting_count);
}

void
row_sink_flush(RowSink *sink)
{
	Target *target = sink->target;

	if (sink->waiting_count == 0)
		return;

	MemoryContext caller = MemoryContextSwitchTo(target->row_memory);

	CHECK_FOR_INTERRUPTS();
	look_up_keys(sink);
	for (uint32 i = 0; i < sink->waiting_count; i++)
	{
		if (i + PREFETCH_DISTANCE < sink->waiting_count)
			changes_prefetch(target->latest.changes, sink->stored_rows[i + PREFETCH_DISTANCE]);
		target->position = i;
		target->probed_key = vector_cell(&sink->keys, i);
		target->probed_row = sink->stored_rows[i];
		write_change(sink, &sink->waiting[i]);
		MemoryContextReset(target->row_memory);
	}
	row_prefetch_expect(target->prefetch, NULL, 0);
	sink->waiting_count = 0;
	MemoryContextSwitchTo(caller);
}

void
row_sink_add(RowSink *sink, MessageKind kind, const StringInfoData *body, XLogRecPtr transaction)
{
	sink->waiting[sink->waiting_count++] = (WaitingChange){kind, *body, transaction};
	if (sink->waiting_count == (sink->reads_partitions ? MOST_WAITING : PROBE_BATCH_ROWS))
		row_sink_flush(sink);
}
