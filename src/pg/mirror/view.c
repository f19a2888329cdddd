/* The rows of hudi_mirrors. */
#include "postgres.h"

#include "access/xlog.h"
#include "catalog/pg_type.h"
#include "foreign/foreign.h"
#include "funcapi.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/pg_lsn.h"
#include "utils/timestamp.h"

#include "pg/mirror/processes.h"
#include "pg/mirror/source.h"

enum
{
	COLUMN_SOURCE,
	COLUMN_TARGET,
	COLUMN_STATE,
	COLUMN_LAG,
	COLUMN_LAG_BYTES,
	COLUMN_RETAINED_WAL,
	COLUMN_LAST_ERROR,
	COLUMN_REMEDY,
	COLUMN_LAST_ERROR_AT,
	COLUMN_LEFT_OUT,
	COLUMN_SERVER,
	COLUMN_PUBLICATION,
	COLUMN_SLOT,
	COLUMN_APPLIED,
	COLUMN_COUNT
};

typedef struct Row
{
	Datum values[COLUMN_COUNT];
	bool nulls[COLUMN_COUNT];
} Row;

static void
set(Row *row, int column, Datum value)
{
	row->values[column] = value;
	row->nulls[column] = false;
}

static void
set_text(Row *row, int column, const char *text)
{
	if (text != NULL)
		set(row, column, CStringGetTextDatum(text));
}

static void
set_distance(Row *row, int column, XLogRecPtr from, XLogRecPtr to)
{
	if (!XLogRecPtrIsInvalid(from) && !XLogRecPtrIsInvalid(to))
		set(row, column, Int64GetDatum(to > from ? (int64) (to - from) : 0));
}

static Datum
left_out_columns(const Definition *definition)
{
	ArrayBuildState *names = initArrayResult(TEXTOID, CurrentMemoryContext, false);
	ListCell *cell;

	foreach(cell, definition->columns)
		if (!definition_mirrors(definition, lfirst(cell)))
			names =
				accumArrayResult(names, CStringGetTextDatum(((SourceColumn *) lfirst(cell))->name),
								 false, TEXTOID, CurrentMemoryContext);
	return makeArrayResult(names, CurrentMemoryContext);
}

/* A mirror without changes is further than its row says. */
static void
set_progress(Row *row, const Mirror *mirror, StreamProgress progress)
{
	bool is_well = mirror->state == MIRROR_STREAMING && mirror->error == NULL;
	TimestampTz as_of = Max(mirror->applied_as_of, is_well ? progress.as_of : 0);

	if (!OidIsValid(mirror->server) && !RecoveryInProgress())
	{
		SlotState slot = local_slot_inspect(mirror->slot);

		progress.wal_end = slot.wal_end;
		progress.restart = slot.restart;
	}
	if (as_of != 0)
		set(row, COLUMN_LAG,
			DirectFunctionCall2(timestamp_mi,
								TimestampTzGetDatum(Max(GetCurrentTimestamp(), as_of)),
								TimestampTzGetDatum(as_of)));
	if (mirror_holds_wal(mirror))
	{
		set(row, COLUMN_APPLIED, LSNGetDatum(mirror->applied));
		set_distance(row, COLUMN_LAG_BYTES, Max(mirror->applied, is_well ? progress.position : 0),
					 progress.wal_end);
	}
	if (mirror_holds_wal(mirror) || mirror_is_running(mirror))
	{
		set_text(row, COLUMN_SLOT, mirror->slot);
		set_distance(row, COLUMN_RETAINED_WAL, progress.restart, progress.wal_end);
	}
}

static void
set_source(Row *row, const Mirror *mirror)
{
	Definition *definition = definition_parse(mirror->definition);
	const ForeignServer *server = GetForeignServerExtended(mirror->server, FSV_MISSING_OK);

	set_text(row, COLUMN_SOURCE, definition_table_name(definition));
	set(row, COLUMN_LEFT_OUT, left_out_columns(definition));
	set_text(row, COLUMN_SERVER, server != NULL ? server->servername : NULL);
	set_text(row, COLUMN_PUBLICATION, mirror->publication);
}

static void
fill_row(Row *row, Mirror *mirror)
{
	StreamProgress progress = streamer_progress(mirror->slot);

	memset(row->nulls, true, sizeof(row->nulls));
	set_source(row, mirror);
	set_progress(row, mirror, progress);
	if (mirror->error != NULL)
		set(row, COLUMN_LAST_ERROR_AT, TimestampTzGetDatum(mirror->error_at));
	else if (mirror_is_running(mirror) && progress.lacks_worker)
	{
		mirror->error = "there is no free background worker slot";
		mirror->remedy = "Increase max_worker_processes, and restart the server.";
	}
	set(row, COLUMN_TARGET, ObjectIdGetDatum(mirror->target));
	set_text(row, COLUMN_STATE,
			 mirror_is_running(mirror) && mirror->error != NULL ? "retrying"
																: mirror_state_name(mirror->state));
	set_text(row, COLUMN_LAST_ERROR, mirror_visible_error(mirror));
	set_text(row, COLUMN_REMEDY, mirror->remedy);
}

PG_FUNCTION_INFO_V1(hudi_mirror_states);

Datum
hudi_mirror_states(PG_FUNCTION_ARGS)
{
	ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;
	ListCell *cell;

	InitMaterializedSRF(fcinfo, 0);
	foreach(cell, mirrors_list(NULL))
	{
		Row row = {0};

		if (!mirror_is_visible(((Mirror *) lfirst(cell))->target))
			continue;
		fill_row(&row, lfirst(cell));
		tuplestore_putvalues(result->setResult, result->setDesc, row.values, row.nulls);
	}
	return (Datum) 0;
}
