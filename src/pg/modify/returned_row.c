/* The row that RETURNING sees: a virtual slot that also answers for system columns. */
#include "postgres.h"

#include "access/sysattr.h"
#include "access/xact.h"
#include "executor/executor.h"

#include "pg/modify/returned_row.h"
#include "pg/modify/row_writer.h"

typedef struct ReturnedRow
{
	VirtualTupleTableSlot slot;
	CommandId command;
	bool is_marked;
} ReturnedRow;

static TupleTableSlotOps returned_row_operations;

static Datum
system_column(TupleTableSlot *slot, int attribute, bool *is_null)
{
	const ReturnedRow *row = (const ReturnedRow *) slot;

	*is_null = false;
	if (attribute == MinCommandIdAttributeNumber || attribute == MaxCommandIdAttributeNumber)
		return CommandIdGetDatum(row->command);
	return TransactionIdGetDatum(attribute == MinTransactionIdAttributeNumber || row->is_marked
									 ? GetTopTransactionId()
									 : InvalidTransactionId);
}

TupleTableSlot *
returned_row_create(EState *estate, TupleDesc type)
{
	returned_row_operations = TTSOpsVirtual;
	returned_row_operations.base_slot_size = sizeof(ReturnedRow);
	returned_row_operations.getsysattr = system_column;

	ReturnedRow *row =
		(ReturnedRow *) ExecInitExtraTupleSlot(estate, type, &returned_row_operations);

	row->command = estate->es_output_cid;
	return &row->slot.base;
}

void
returned_row_set(TupleTableSlot *returned, const TupleTableSlot *row, bool is_marked)
{
	share_slot_values(returned, row);
	returned->tts_tid = row->tts_tid;
	((ReturnedRow *) returned)->is_marked = is_marked;
}
