/*
 * This database as a source. The worker decodes the log itself, between its own transactions.
 *
 * A decoding context is always made within a transaction. Otherwise PostgreSQL would mark the
 * process as one that never writes, and leave its transactions out of all snapshots.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "access/xlog_internal.h"
#include "access/xlogutils.h"
#include "miscadmin.h"
#include "replication/decode.h"
#include "replication/logical.h"
#include "replication/slot.h"
#include "replication/snapbuild.h"
#include "storage/proc.h"
#include "utils/inval.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "pg/compat.h"
#include "pg/mirror/decoder.h"
#include "pg/mirror/local_table.h"
#include "pg/mirror/session.h"
#include "pg/mirror/slot_records.h"
#include "pg/mirror/source.h"
#include "pg/services/worker_slots.h"

#define RECORDS_AT_A_TIME 256

/* Nothing tells a worker that the log has grown. */
#define POLL_MILLISECONDS 50

typedef struct LocalSource
{
	Source source;
	LogicalDecodingContext *decoding;
	bool caches_are_historic;
} LocalSource;

SlotState
local_slot_inspect(const char *name)
{
	SlotState state = {.wal_end = GetFlushRecPtr(NULL)};

	LWLockAcquire(ReplicationSlotControlLock, LW_SHARED);

	ReplicationSlot *slot = SearchNamedReplicationSlot(name, false);

	if (slot != NULL)
	{
		SpinLockAcquire(&slot->mutex);
		state.confirmed = slot->data.confirmed_flush;
		state.restart = slot->data.restart_lsn;
		state.is_usable = slot->data.persistency == RS_PERSISTENT &&
						  slot->data.database == MyDatabaseId && !slot_is_invalidated(slot) &&
						  !XLogRecPtrIsInvalid(state.restart);
		SpinLockRelease(&slot->mutex);
		state.is_usable &= strcmp(NameStr(slot->data.plugin), OUTPUT_PLUGIN) == 0;
	}
	LWLockRelease(ReplicationSlotControlLock);
	return state;
}

static SlotState
inspect(Source *source)
{
	return local_slot_inspect(source->slot);
}

void
local_slot_drop(const char *name)
{
	if (max_replication_slots > 0 && SearchNamedReplicationSlot(name, true) != NULL)
		ReplicationSlotDrop(name, false);
}

/* The start of a record can be flushed long before its end, if no commit follows it. */
static int
read_page(XLogReaderState *reader, XLogRecPtr page, int size, XLogRecPtr record, char *to)
{
	XLogFlush(page + (XLogRecPtr) size);
	return read_local_xlog_page(reader, page, size, record, to);
}

/* The slot goes when it is released, unless it is made to persist. */
static LogicalDecodingContext *
start_slot(const char *name, bool needs_snapshot)
{
	CheckLogicalDecodingRequirements();
	decoder_begin(NIL);
	ReplicationSlotCreate(name, true, RS_EPHEMERAL, false, false, false);

	LogicalDecodingContext *decoding = CreateInitDecodingContext(
		OUTPUT_PLUGIN, NIL, needs_snapshot, InvalidXLogRecPtr,
		XL_ROUTINE(.page_read = read_local_xlog_page, .segment_open = wal_segment_open,
				   .segment_close = wal_segment_close),
		NULL, NULL, NULL);

	DecodingContextFindStartpoint(decoding);
	return decoding;
}

static void
end_decoding(LogicalDecodingContext *decoding)
{
	FreeDecodingContext(decoding);
	ReplicationSlotRelease();
	decoder_end();
}

static void
create_slot(Source *source)
{
	slot_record_write(source->slot, NULL);
	local_slot_drop(source->slot);
	transaction_begin_without_snapshot();

	LogicalDecodingContext *decoding = start_slot(source->slot, false);

	ReplicationSlotPersist();
	end_decoding(decoding);
	transaction_commit();
}

static void
open_stream(Source *source, List *followers, XLogRecPtr start)
{
	LocalSource *local = (LocalSource *) source;

	transaction_begin_without_snapshot();
	CheckLogicalDecodingRequirements();
	decoder_begin(followers);
	ReplicationSlotAcquire(source->slot, true, true);
	local->decoding =
		CreateDecodingContext(start, NIL, false,
							  XL_ROUTINE(.page_read = read_page, .segment_open = wal_segment_open,
										 .segment_close = wal_segment_close),
							  NULL, NULL, NULL);
	transaction_commit();
	XLogBeginRead(local->decoding->reader, MyReplicationSlot->data.restart_lsn);
	source->position = start;
}

static void
close_stream(Source *source)
{
	end_decoding(((LocalSource *) source)->decoding);
	((LocalSource *) source)->decoding = NULL;
}

/* Neither the present catalog nor a past one may be seen through what the other has cached. */
static void
switch_caches(LocalSource *local, bool are_historic)
{
	if (local->caches_are_historic != are_historic)
		InvalidateSystemCaches();
	local->caches_are_historic = are_historic;
}

static bool
read_records(Source *source)
{
	LocalSource *local = (LocalSource *) source;
	XLogReaderState *reader = local->decoding->reader;
	XLogRecPtr flushed = GetFlushRecPtr(NULL);
	MemoryContext caller = CurrentMemoryContext;

	if (reader->EndRecPtr >= flushed)
		return false;
	switch_caches(local, true);
	for (int i = 0; i < RECORDS_AT_A_TIME && reader->EndRecPtr < flushed; i++)
	{
		char *problem = NULL;

		/* The reader and the snapshot builder keep some of what they allocate. */
		MemoryContextSwitchTo(local->decoding->context);
		if (XLogReadRecord(reader, &problem) == NULL)
			ereport(ERROR, errcode(ERRCODE_DATA_CORRUPTED),
					errmsg("could not read the write-ahead log: %s",
						   problem != NULL ? problem : "no record"));
		LogicalDecodingProcessRecord(local->decoding, reader);
	}
	MemoryContextSwitchTo(caller);
	source->position = Max(source->position, reader->EndRecPtr);
	source->last_commit_time = decoder_last_commit_time();
	return true;
}

static void
await_records(Source *source, long milliseconds)
{
	sleep_until(time_after(Min(milliseconds, POLL_MILLISECONDS)));
}

static void
stop_reading(Source *source)
{
	switch_caches((LocalSource *) source, false);
}

static void
confirm(Source *source, XLogRecPtr position)
{
	LogicalConfirmReceivedLocation(position);
	ReplicationSlotMarkDirty();
}

static XLogRecPtr
mark(Source *source)
{
	XLogRecPtr end = GetXLogInsertRecPtr();

	/* No record ends just after a page's header. */
	if (XLogSegmentOffset(end, wal_segment_size) == SizeOfXLogLongPHD)
		end -= SizeOfXLogLongPHD;
	else if (end % XLOG_BLCKSZ == SizeOfXLogShortPHD)
		end -= SizeOfXLogShortPHD;
	XLogFlush(end);
	return end;
}

/*
 * The table is locked only after the wait for open transactions, since one of those may want to
 * alter it. What is then found must be what was there before.
 */
static Definition *
begin_copy(Source *source, const Definition *last)
{
	transaction_begin();

	const char *before = definition_format(local_table_find(last));

	transaction_commit();
	transaction_begin_without_snapshot();
	XactIsoLevel = XACT_REPEATABLE_READ;

	LogicalDecodingContext *decoding = start_slot(psprintf("hudi_fdw_copy_%d", MyProcPid), true);

	InvalidateCatalogSnapshot();
	RestoreTransactionSnapshot(SnapBuildInitialSnapshot(decoding->snapshot_builder), MyProc);
	source->position = MyReplicationSlot->data.confirmed_flush;
	end_decoding(decoding);
	PushActiveSnapshot(GetTransactionSnapshot());

	Definition *definition = local_table_find(last);

	return strcmp(definition_format(definition), before) == 0 ? definition : NULL;
}

static void
copy_leaf(Oid id, const List *columns, StringInfo block, CopyTaker take, void *arg)
{
	Relation leaf = table_open(id, AccessShareLock);
	AttributeMap *map = attribute_map_create(RelationGetDescr(leaf), columns);
	TupleTableSlot *row = table_slot_create(leaf, NULL);

	/* From the start, since the order of insertion is often that of some column. */
	TableScanDesc scan =
		table_beginscan_strat(leaf, GetTransactionSnapshot(), 0, NULL, true, false);

	while (table_scan_getnextslot(scan, ForwardScanDirection, row))
	{
		int start = message_begin(block, MESSAGE_INSERT);

		slot_getallattrs(row);
		tuple_add(block, TUPLE_NEW, RelationGetDescr(leaf), map, row->tts_values, row->tts_isnull,
				  false);
		message_end(block, start);
		if (block->len >= BLOCK_BYTES)
		{
			take(arg, block);
			resetStringInfo(block);
		}
	}
	table_endscan(scan);
	ExecDropSingleTupleTableSlot(row);
	table_close(leaf, NoLock);
}

static void
copy_rows(Source *source, const Definition *definition, CopyTaker take, void *arg)
{
	List *columns = definition_mirrored_columns(definition);
	StringInfo block = makeStringInfo();
	ListCell *cell;

	foreach(cell, definition->parts)
		if (OidIsValid(((SourcePart *) lfirst(cell))->file))
			copy_leaf(((SourcePart *) lfirst(cell))->id, columns, block, take, arg);
	take(arg, block);
}

Source *
local_source_create(const char *slot)
{
	static const SourceMethods methods = {.inspect = inspect,
										  .create_slot = create_slot,
										  .open = open_stream,
										  .close = close_stream,
										  .read = read_records,
										  .await = await_records,
										  .stop_reading = stop_reading,
										  .confirm = confirm,
										  .mark = mark,
										  .begin_copy = begin_copy,
										  .copy_rows = copy_rows};
	LocalSource *local = palloc0(sizeof(LocalSource));

	local->source = (Source){.methods = &methods, .slot = pstrdup(slot)};
	return &local->source;
}
