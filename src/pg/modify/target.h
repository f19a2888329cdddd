/* The table that a statement writes to: tuples going into its change set, and coming back out. */
#pragma once

#include "nodes/execnodes.h"

#include "engine/scan/row_prefetch.h"
#include "pg/catalog/binding.h"
#include "pg/catalog/hudi_table.h"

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
	TableView latest;         /* the table's head, with all changes */
	TableView seen;           /* as the statement's snapshot has it */
	uint32 statement;
	AttributeList all;      /* without dropped attributes */
	AttributeList writable; /* and without meta columns */
	AttributeList key;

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

	uint64 probes;
	uint64 inserted;
	uint64 updated;
	uint64 deleted;
} Target;

/* Waits to be the table's only writer. Lasts as long as the current memory context. */
Target *target_open(Relation relation, Snapshot snapshot, CommandId command,
					MemoryContext row_memory);

/* `attributes` holds plain attribute numbers. */
AttributeList target_attribute_list(const Target *target, const Bitmapset *attributes);

/* The live row with the tuple's key, which has no nulls. Always false for a table without a key. */
bool target_find_key(Target *target, TupleTableSlot *tuple, RowId *id);

/* Appends a deformed tuple's index key, or a null if it has none that can be stored. */
void target_append_key(Target *target, const TupleTableSlot *tuple, Vector *keys);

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
