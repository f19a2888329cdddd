/* The table that a statement writes to: tuples going into its change set, and coming back out. */
#pragma once

#include "nodes/execnodes.h"

#include "engine/scan/row_prefetch.h"
#include "pg/catalog/binding.h"
#include "pg/modify/tuple_encoder.h"
#include "pg/transaction/writer.h"

/* Attributes, and the stored columns that they are bound to, in the same order. */
typedef struct AttributeList
{
	AttrNumber *attributes;
	ColumnList columns;
	bool has_identity; /* one of them is part of the key or of the partition */
} AttributeList;

typedef struct Target
{
	Relation relation;
	TableBinding *binding;
	TableOptions *options;
	MemPool *pool;
	MemoryContext row_memory; /* the owner resets it between rows */
	TableWrite *write;
	MemPool *latest_pool;
	TableView latest; /* the writer's base, with all changes */
	uint64 moves;     /* how often that has followed the changes */
	TableView seen;   /* as the statement's snapshot has it */
	uint32 statement;
	AttributeList all;      /* without dropped attributes */
	AttributeList writable; /* and without meta columns */
	AttributeList key;
	AttributeList identity; /* those of the record key and of the partition too */
	TupleEncoder *insert_encoder;

	RowPrefetch *prefetch;
	uint32 position; /* of the present row in the prefetched batch */
	RowReader *seen_reader;
	Cell probed_key; /* the present tuple's, if reading ahead has looked it up; else null */
	RowId probed_row;
	ColumnList with_key; /* an update's columns, and the record key's */

	Cell *new_cells;
	Cell *old_cells;
	ByteBuf *buffers; /* behind new_cells */
	ByteBuf encoded_key;
	bool has_taken_key; /* in the last search for one */

	uint64 probes;
	uint64 inserted;
	uint64 updated;
	uint64 deleted;
} Target;

/* Lasts as long as the current memory context. */
Target *target_open(Relation relation, Snapshot snapshot, CommandId command,
					MemoryContext row_memory);

/*
 * Waiting for a key, and any statement that user code runs, can move the transaction's changes on
 * to a later base. `latest` follows only in this call, and in those that take or give a RowId of it
 * for the last time or by address. `id`, unless NULL, is a locked row's, and follows too.
 */
void target_keep_up(Target *target, RowId *id);

/* `attributes` holds plain attribute numbers. */
AttributeList target_attribute_list(const Target *target, const Bitmapset *attributes);

/* Locks a row that the snapshot sees. */
void target_lock_row(Target *target, RowId seen_id);

/* Without locking or waiting, gives `latest` what has been committed to such a row. */
void target_catch_up_on_row(Target *target, RowId seen_id);

/*
 * Locks the tuple's key, which has no nulls, and finds the live row that has it. Always false for a
 * table without a key.
 */
bool target_find_key(Target *target, TupleTableSlot *tuple, RowId *id);

/* Right after either, for a row that is left alone: frees the key, unless it was locked before. */
void target_forgo_key(Target *target);

/* Appends a deformed tuple's index key, or a null if it has none that can be stored. */
void target_append_key(Target *target, const TupleTableSlot *tuple, Vector *keys);

/* tuple_encode(), in the row's memory. */
Slice target_encode(Target *target, TupleEncoder *encoder, const TupleTableSlot *tuple);

/* Inserts the tuple unless its key is taken. Quicker than finding the key first. */
bool target_try_insert(Target *target, TupleTableSlot *tuple);

/* Each sets the tuple's ctid. An insert follows a target_find_key() that found nothing. */
void target_insert(Target *target, TupleTableSlot *tuple);
void target_update(Target *target, RowId id, TupleTableSlot *tuple, const AttributeList *changed);
void target_delete(Target *target, RowId id);

_Noreturn void target_report_duplicate(const Target *target, TupleTableSlot *tuple);

/* Fills a virtual slot with the listed attributes of a row in `view`, and the others with nulls. */
void target_read(Target *target, const TableView *view, RowId id, const AttributeList *list,
				 TupleTableSlot *slot);

/* One stored column of a row in the head. It lasts until the next read. */
Cell target_read_cell(Target *target, RowId id, int column);
