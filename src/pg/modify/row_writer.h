/*
 * Writing one row with all that a heap would do around it: triggers, generated columns, row
 * security and constraints. PostgreSQL skips the last two for a foreign table.
 *
 * To spare reading columns, `old` and `new` hold only the attributes that someone has asked for,
 * and those that are assigned. The others are null.
 */
#pragma once

#include "commands/trigger.h"

#include "pg/modify/target.h"

/* The SET list of an update. */
typedef struct Assignments
{
	List *attributes; /* in the order of their values */
	AttributeList changed;
	AttributeList not_null; /* among those */
} Assignments;

typedef struct RowWriter
{
	EState *estate;
	ResultRelInfo *result;
	ExprContext *context; /* its per-tuple memory is the target's row memory */
	Target *target;
	TupleTableSlot *old;
	TupleTableSlot *new;
	CmdType last_action; /* on those two. The short ways, which return nothing, leave it alone */

	Bitmapset *needed_attributes;
	AttributeList needed;
	List *checks; /* ExprStates of the CHECK constraints */
	Bitmapset *not_null_attributes;
	AttributeList not_null;
	bool checks_partition;
	bool changes_any_attribute; /* an update can change more than it assigns */
	AttributeList changed_by_update;

	/* Set for a front whose triggers have transition tables. */
	ResultRelInfo *capture_result;
	TransitionCaptureState *capture;
	TransitionCaptureState *update_capture;
} RowWriter;

RowWriter *row_writer_create(EState *estate, ResultRelInfo *result, Snapshot snapshot,
							 CommandId command);

/* Sends rows to the transition tables of a front's triggers. Either state may be NULL. */
void row_writer_capture(RowWriter *writer, const ResultRelInfo *front,
						TransitionCaptureState *capture, TransitionCaptureState *update_capture);

/* Asks for the old values that an expression reads from the range table entry. */
void row_writer_need(RowWriter *writer, Node *expression);
void row_writer_need_attribute(RowWriter *writer, AttrNumber attribute);

/* Asks for what the checks and triggers of an update, or of a delete, need. */
Assignments row_writer_prepare_update(RowWriter *writer, List *attributes);
void row_writer_prepare_delete(RowWriter *writer);

/* After preparing an update: whether no trigger, policy or CHECK constraint has a say in it. */
bool row_writer_updates_blindly(const RowWriter *writer);

/* Call it after the last of those. */
void row_writer_finish_setup(RowWriter *writer);

void row_writer_read_old(RowWriter *writer, const TableView *view, RowId id);

/* Fills a virtual slot from a deformed tuple of the same type, without copying what it points to.
 */
static inline void
share_slot_values(TupleTableSlot *slot, const TupleTableSlot *tuple)
{
	size_t count = (size_t) slot->tts_tupleDescriptor->natts;

	ExecClearTuple(slot);
	memcpy(slot->tts_values, tuple->tts_values, count * sizeof(Datum));
	memcpy(slot->tts_isnull, tuple->tts_isnull, count * sizeof(bool));
	ExecStoreVirtualTuple(slot);
}

/* Overwrites the listed attributes of a virtual slot. */
static inline void
set_slot_values(TupleTableSlot *slot, const List *attributes, const Datum *values,
				const bool *nulls)
{
	Datum *slot_values = slot->tts_values;
	bool *slot_nulls = slot->tts_isnull;
	const ListCell *cells = list_head(attributes);

	for (int i = 0, count = list_length(attributes); i < count; i++)
	{
		int index = lfirst_int(&cells[i]) - 1;

		slot_values[index] = values[i];
		slot_nulls[index] = nulls[i];
	}
}

/* Makes `new` share the values of a tuple of the table's type. */
void row_writer_load_new(RowWriter *writer, TupleTableSlot *tuple);

/* Whether triggers or generated columns can change a row before it is inserted. */
bool row_writer_alters_inserts(const RowWriter *writer);

/* The steps of inserting `new`. The first is false if a trigger skips the row. */
bool row_writer_before_insert(RowWriter *writer);
void row_writer_check_insert(RowWriter *writer);
void row_writer_after_insert(RowWriter *writer);
void row_writer_capture_insert(RowWriter *writer); /* a part of the last */

/* Changes the row in `old`; `values` has those of the assignments. False if a trigger skips it. */
bool row_writer_update(RowWriter *writer, RowId id, const Assignments *assignments,
					   const Datum *values, const bool *nulls);
bool row_writer_delete(RowWriter *writer, RowId id);

/* Whether this command has changed the row already. Fails if a command that it set off has. */
bool row_writer_changed_already(RowWriter *writer, RowId *id, const char *verb);
