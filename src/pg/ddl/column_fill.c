/*
 * Giving the stored rows a value in columns that ALTER TABLE has added or changed.
 *
 * Spark reads a column that a file lacks as null, whatever default the schema has, so the values
 * are written into every row.
 */
#include "postgres.h"

#include "access/sysattr.h"
#include "access/table.h"
#include "access/xact.h"
#include "executor/executor.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parse_coerce.h"
#include "rewrite/rewriteHandler.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/typcache.h"

#include "pg/bridge.h"
#include "pg/ddl/column_fill.h"
#include "pg/scan/source.h"
#include "pg/transaction/writer.h"

typedef struct Fill
{
	const Codec *codec;
	ExprState *value;
	ByteBuf bytes;
} Fill;

typedef struct Filler
{
	MemPool *pool;
	EState *estate;
	RowSource source;
	uint32 statement;
	Fill *fills;
	ColumnList filled; /* in the same order */
	bool *is_read;     /* by attribute, for generated columns */
	Cell *row;
} Filler;

static List *
add_entry(List *fills, Node *value, AttrNumber number)
{
	return lappend(fills, makeTargetEntry((Expr *) value, number, NULL, false));
}

List *
fills_add_default(List *fills, Oid relid, AttrNumber number)
{
	Relation table = table_open(relid, NoLock);
	Form_pg_attribute attribute = TupleDescAttr(RelationGetDescr(table), number - 1);
	Node *value = build_column_default(table, number);
	int32 typmod = attribute->atttypmod;
	Oid base = getBaseTypeAndTypmod(attribute->atttypid, &typmod);

	if (value == NULL && DomainHasConstraints(attribute->atttypid))
		value = coerce_to_domain((Node *) makeNullConst(base, typmod, attribute->attcollation),
								 base, typmod, attribute->atttypid, COERCION_IMPLICIT,
								 COERCE_IMPLICIT_CAST, -1, false);
	table_close(table, NoLock);
	return value != NULL ? add_entry(fills, value, number) : fills;
}

static Node *
cast(Node *value, Oid type)
{
	return coerce_to_target_type(NULL, value, exprType(value), type, -1, COERCION_EXPLICIT,
								 COERCE_EXPLICIT_CAST, -1);
}

List *
fills_add_recast(List *fills, Form_pg_attribute attribute, Oid former_type)
{
	Var *column = makeVar(1, attribute->attnum, attribute->atttypid, attribute->atttypmod,
						  attribute->attcollation, 0);

	return add_entry(fills, cast(cast((Node *) column, former_type), attribute->atttypid),
					 attribute->attnum);
}

static void
add_fill(Filler *filler, AttrNumber number, Expr *value)
{
	const BoundAttribute *bound = &filler->source.binding->attributes[number - 1];
	Bitmapset *read = NULL;

	pull_varattnos((Node *) value, 1, &read);
	for (int member = -1; (member = bms_next_member(read, member)) >= 0;)
		if (member + FirstLowInvalidHeapAttributeNumber > 0)
			filler->is_read[member + FirstLowInvalidHeapAttributeNumber - 1] = true;
	filler->fills[filler->filled.count] =
		(Fill){&bound->codec, ExecPrepareExpr(value, filler->estate), buf_new(filler->pool)};
	filler->filled.columns[filler->filled.count++] = bound->column;
}

/* A generated column can read one that is filled before it. */
static void
fill_row(Filler *filler, ExprContext *context, RowId id)
{
	TupleTableSlot *slot = context->ecxt_scantuple;

	for (int i = 0; i < filler->filled.count; i++)
	{
		Fill *fill = &filler->fills[i];
		int column = filler->filled.columns[i];
		int index = filler->source.binding->attribute_of_column[column] - 1;

		slot->tts_values[index] = ExecEvalExpr(fill->value, context, &slot->tts_isnull[index]);
		fill->bytes.size = 0;
		if (!slot->tts_isnull[index])
			fill->codec->encode(fill->codec, slot->tts_values[index], &fill->bytes);
		filler->row[column] = (Cell){buf_slice(&fill->bytes), slot->tts_isnull[index]};
	}
	changes_update(filler->source.view.changes, filler->statement, id, &filler->filled,
				   filler->row);
}

static void
fill_rows(Filler *filler, Relation foreign_table)
{
	ExprContext *context = GetPerTupleExprContext(filler->estate);
	TupleTableSlot *slot =
		ExecInitNullTupleSlot(filler->estate, RelationGetDescr(foreign_table), &TTSOpsVirtual);
	ScanRequest request = {.columns =
							   source_columns(filler->pool, &filler->source, filler->is_read),
						   .with_row_ids = true,
						   .counters = POOL_NEW(filler->pool, ScanCounters)};
	ViewScan *scan = view_scan_open(filler->pool, &filler->source.view, &request);

	context->ecxt_scantuple = slot;
	slot->tts_tableOid = RelationGetRelid(foreign_table);
	for (const ScanBatch *batch; (batch = view_scan_next(scan)) != NULL;)
		for (uint32 row = 0; row < batch->count; row++)
		{
			MemoryContext caller = MemoryContextSwitchTo(context->ecxt_per_tuple_memory);

			source_decode_row(&filler->source, &request.columns, batch, row, slot->tts_values,
							  slot->tts_isnull);
			fill_row(filler, context, batch->row_ids[row]);
			MemoryContextSwitchTo(caller);
			ResetExprContext(context);
		}
}

void
columns_fill(Relation foreign_table, List *fills)
{
	ChangeSet *changes = writer_changes(foreign_table);
	TableVersion *base = changes_base(changes);
	CommandId command = GetCurrentCommandId(true);
	MemPool *pool = pool_create(pool_of_context(CurrentMemoryContext));
	Filler filler = {.pool = pool,
					 .estate = CreateExecutorState(),
					 .source = {.view = {base, changes, command},
								.binding = bind_table(foreign_table, base->keys)},
					 .statement = changes_begin_statement(changes, command),
					 .fills = POOL_ARRAY(pool, Fill, list_length(fills)),
					 .filled.columns = POOL_ARRAY(pool, int, list_length(fills)),
					 .is_read =
						 POOL_ARRAY(pool, bool, RelationGetNumberOfAttributes(foreign_table)),
					 .row = POOL_ARRAY(pool, Cell, base->schema->count)};
	ListCell *cell;

	foreach(cell, fills)
		add_fill(&filler, lfirst_node(TargetEntry, cell)->resno,
				 lfirst_node(TargetEntry, cell)->expr);
	fill_rows(&filler, foreign_table);
	ExecResetTupleTable(filler.estate->es_tupleTable, false);
	FreeExecutorState(filler.estate);
	pool_destroy(pool);

	CommandCounterIncrement();
}
