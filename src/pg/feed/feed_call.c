/* What the functions that return a table's changes or its old rows have in common. */
#include "postgres.h"

#include "access/table.h"
#include "catalog/namespace.h"
#include "catalog/pg_type.h"
#include "funcapi.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/typcache.h"
#include "utils/varlena.h"

#include "pg/bridge.h"
#include "pg/catalog/hudi_table.h"
#include "pg/feed/bound_argument.h"
#include "pg/feed/feed_call.h"
#include "pg/services/pins.h"
#include "pg/transaction/schema_skew.h"
#include "pg/transaction/snapshot.h"

enum
{
	CHANGE_OP,
	CHANGE_INSTANT,
	CHANGE_COMMITTED_AT,
	CHANGE_RECORD_KEY,
	CHANGE_BEFORE,
	CHANGE_AFTER,
	CHANGE_COLUMNS
};

typedef struct Output
{
	FeedCall *call;
	FeedRequest request;
	ReturnSetInfo *result;
	MemoryContext row_context;
	TupleDesc row_type;
	Datum *values;
	bool *nulls;
	FmgrInfo to_jsonb;

	/* Of the last change. */
	InstantTime position;
	TimestampTz committed_at;
} Output;

static Oid
declared_table_type(FunctionCallInfo fcinfo)
{
	Oid *types;
	int count;

	(void) get_func_signature(fcinfo->flinfo->fn_oid, &types, &count);
	return types[0];
}

Oid
feed_table_argument(FunctionCallInfo fcinfo)
{
	Oid declared = declared_table_type(fcinfo);

	if (declared == ANYELEMENTOID)
	{
		Oid type = get_fn_expr_argtype(fcinfo->flinfo, 0);

		if (!OidIsValid(get_typ_typrelid(type)))
			ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
					errmsg("type %s is not the row type of a table", format_type_be(type)),
					errhint("Give the table as NULL::name."));
		return get_typ_typrelid(type);
	}
	if (PG_ARGISNULL(0))
		ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
				errmsg("the table must not be null"));
	if (declared == REGCLASSOID)
		return PG_GETARG_OID(0);
	return RangeVarGetRelid(makeRangeVarFromNameList(textToQualifiedNameList(PG_GETARG_TEXT_PP(0))),
							NoLock, false);
}

FeedCall *
feed_call_begin(FunctionCallInfo fcinfo)
{
	FeedCall *call = palloc0(sizeof(FeedCall));

	call->fcinfo = fcinfo;
	call->is_typed = declared_table_type(fcinfo) == ANYELEMENTOID;
	call->user_relid = feed_table_argument(fcinfo);
	call->foreign_table = hudi_table_open(call->user_relid, AccessShareLock, ACL_SELECT);
	call->filter = row_filter_begin(user_table_of(RelationGetRelid(call->foreign_table)));
	call->pool = pool_create(pool_of_context(CurrentMemoryContext));
	InitMaterializedSRF(fcinfo, 0);
	table_errors_begin(&call->errors, source_name(RelationGetRelid(call->foreign_table)));
	/* Only the columns come from here. The window goes by the statement's own snapshot. */
	PushActiveSnapshot(snapshot_for_columns(call->pool, call->foreign_table, GetActiveSnapshot()));
	call->source = source_open(call->pool, call->foreign_table, GetActiveSnapshot());
	PopActiveSnapshot();
	return call;
}

CommitOrder
feed_call_order(const FeedCall *call, Snapshot snapshot)
{
	const TableConfig *config = call->source.view.version->config;

	return commit_order_of(call->pool, config, snapshot_history(call->pool, config, snapshot));
}

static Output
output_begin(FeedCall *call, FeedWindow window, FeedMode mode)
{
	Oid type = get_rel_type_id(call->user_relid);
	Output output = {
		.call = call,
		.request = {.window = window,
					.mode = mode,
					.table = call->source.view.version,
					.columns = source_columns(call->pool, &call->source, NULL)},
		.result = (ReturnSetInfo *) call->fcinfo->resultinfo,
		.row_context = AllocSetContextCreate(CurrentMemoryContext, "hudi_fdw feed row",
											 ALLOCSET_DEFAULT_SIZES),
		.row_type = lookup_rowtype_tupdesc_copy(type, -1),
	};

	output.values = palloc0((output.row_type->natts + 1) * sizeof(Datum));
	output.nulls = palloc((output.row_type->natts + 1) * sizeof(bool));
	memset(output.nulls, true, output.row_type->natts);
	fmgr_info(F_TO_JSONB, &output.to_jsonb);
	fmgr_info_set_expr((Node *) makeFuncExpr(F_TO_JSONB, JSONBOID,
											 list_make1(makeNullConst(type, -1, InvalidOid)),
											 InvalidOid, InvalidOid, COERCE_EXPLICIT_CALL),
					   &output.to_jsonb);
	return output;
}

/*
 * NULL if there is no row, or the user may not see it. A column added later is null, whatever its
 * type.
 */
static HeapTuple
visible_row(const Output *output, const Cell *cells)
{
	const ColumnList *columns = &output->request.columns;
	const FeedCall *call = output->call;

	if (cells == NULL)
		return NULL;
	memset(output->nulls, true, output->row_type->natts);
	for (const int *column = columns->columns; column < columns->columns + columns->count; column++)
		if (!cells[*column].is_null)
			source_decode_cell(&call->source, *column, cells[*column], output->values,
							   output->nulls);

	HeapTuple row = heap_form_tuple(output->row_type, output->values, output->nulls);

	row->t_tableOid = RelationGetRelid(call->foreign_table);
	return call->filter == NULL || row_filter_passes(call->filter, row) ? row : NULL;
}

static Datum
image_of(Output *output, HeapTuple row)
{
	if (row == NULL)
		return (Datum) 0;
	return output->call->is_typed ? HeapTupleGetDatum(row)
								  : FunctionCall1(&output->to_jsonb, HeapTupleGetDatum(row));
}

static Datum
text_of_key(Cell key)
{
	const char *bytes = (const char *) key.bytes.data;

	if (key.is_null)
		return (Datum) 0;
	return CStringGetTextDatum(
		pg_any_to_server(pnstrdup(bytes, key.bytes.size), (int) key.bytes.size, PG_UTF8));
}

static void
put_images(Output *output, const FeedChange *change, HeapTuple before, HeapTuple after)
{
	if (instant_compare(change->position, output->position) != 0)
	{
		output->position = change->position;
		output->committed_at =
			timestamp_of_instant(output->request.table->config, change->position);
	}

	const char *op = after == NULL ? "d" : "u";
	Datum values[CHANGE_COLUMNS] = {
		[CHANGE_OP] = CStringGetTextDatum(before == NULL ? "i" : op),
		[CHANGE_INSTANT] = CStringGetTextDatum(change->instant.text),
		[CHANGE_COMMITTED_AT] = TimestampTzGetDatum(output->committed_at),
		[CHANGE_RECORD_KEY] = text_of_key(change->rows->record_key),
		[CHANGE_BEFORE] = image_of(output, before),
		[CHANGE_AFTER] = image_of(output, after),
	};
	bool nulls[CHANGE_COLUMNS] = {[CHANGE_RECORD_KEY] = change->rows->record_key.is_null,
								  [CHANGE_BEFORE] = before == NULL,
								  [CHANGE_AFTER] = after == NULL};

	tuplestore_putvalues(output->result->setResult, output->result->setDesc, values, nulls);
}

/* To a user whom row security restricts, a row that comes into view is inserted. */
static void
put_change(void *arg, const FeedChange *change)
{
	Output *output = arg;
	MemoryContext caller = MemoryContextSwitchTo(output->row_context);
	HeapTuple before = visible_row(output, change->rows->before);
	HeapTuple after = visible_row(output, change->rows->after);

	if (after != NULL || (before != NULL && !output->request.omits_deletes))
		put_images(output, change, before, after);
	MemoryContextSwitchTo(caller);
	MemoryContextReset(output->row_context);
	CHECK_FOR_INTERRUPTS();
}

static void
put_row(void *arg, const FeedChange *change)
{
	Output *output = arg;
	MemoryContext caller = MemoryContextSwitchTo(output->row_context);
	HeapTuple row = visible_row(output, change->rows->after);

	if (row != NULL)
		tuplestore_puttuple(output->result->setResult, row);
	MemoryContextSwitchTo(caller);
	MemoryContextReset(output->row_context);
	CHECK_FOR_INTERRUPTS();
}

/* A window from the beginning reads only its last version, unless every change is wanted. */
static void
output_read(Output *output, FeedSink sink)
{
	const FeedRequest *request = &output->request;
	bool reads_start = request->window.start.count > 0 || request->mode == FEED_CDC;

	pins_add(request->table->config->location,
			 reads_start ? &request->window.start : &request->window.end);
	feed_read(output->call->pool, request, sink, output);
	MemoryContextDelete(output->row_context);
}

void
feed_call_return_changes(FeedCall *call, FeedWindow window, FeedMode mode, bool omits_deletes)
{
	Output output = output_begin(call, window, mode);

	output.request.omits_deletes = omits_deletes;
	output_read(&output, put_change);
}

void
feed_call_return_rows(FeedCall *call, FeedWindow window)
{
	Output output = output_begin(call, window, FEED_LATEST_STATE);

	output.request.window.start = (CommittedWrites){0};
	output_read(&output, put_row);
}

void
feed_call_end(FeedCall *call)
{
	table_errors_end(&call->errors);
	if (call->filter != NULL)
		row_filter_end(call->filter);
	pool_destroy(call->pool);
	table_close(call->foreign_table, NoLock);
}
