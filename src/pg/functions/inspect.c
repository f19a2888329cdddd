/* The functions that look inside a table: hudi_timeline, hudi_files and hudi_check. */
#include "postgres.h"

#include "access/table.h"
#include "funcapi.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/rls.h"
#include "utils/snapmgr.h"

#include "engine/check.h"
#include "engine/commit/commit_summary.h"
#include "pg/bridge.h"
#include "pg/catalog/hudi_table.h"
#include "pg/transaction/snapshot.h"

PG_FUNCTION_INFO_V1(hudi_timeline);
PG_FUNCTION_INFO_V1(hudi_files);
PG_FUNCTION_INFO_V1(hudi_check);

enum
{
	TIMELINE_INSTANT,
	TIMELINE_ACTION,
	TIMELINE_STATE,
	TIMELINE_ROWS_INSERTED,
	TIMELINE_ROWS_UPDATED,
	TIMELINE_ROWS_DELETED,
	TIMELINE_PAGES_COPIED,
	TIMELINE_PAGES_REWRITTEN,
	TIMELINE_BYTES_WRITTEN,
	TIMELINE_BYTES_CHANGED,
	TIMELINE_WRITE_AMPLIFICATION,
	TIMELINE_COLUMNS
};

typedef void (*RowLister)(MemPool *pool, const char *location, ReturnSetInfo *result);

/* Paths and problems can spell out the partition values and keys of rows that a policy hides. */
static void
refuse_row_security(Oid relid)
{
	if (check_enable_rls(relid, InvalidOid, true) == RLS_ENABLED)
		ereport(
			ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
			errmsg("permission denied to inspect the files of table \"%s\"", get_rel_name(relid)),
			errdetail("Row-level security applies to the current user."));
}

static Datum
inspect_table(FunctionCallInfo fcinfo, RowLister list_rows, bool may_show_values)
{
	Relation table = hudi_table_open(PG_GETARG_OID(0), AccessShareLock, ACL_SELECT);
	Oid user_relid = user_table_of(RelationGetRelid(table));
	ErrorContextCallback frame;

	if (may_show_values)
		refuse_row_security(user_relid);
	InitMaterializedSRF(fcinfo, 0);

	MemPool *pool = pool_create(pool_of_context(CurrentMemoryContext));

	table_errors_begin(&frame, get_rel_name(user_relid));
	list_rows(pool, table_options_of(RelationGetRelid(table), false)->location,
			  (ReturnSetInfo *) fcinfo->resultinfo);
	table_errors_end(&frame);
	pool_destroy(pool);
	table_close(table, NoLock);
	return (Datum) 0;
}

/* False if the commit does not record the number. */
static bool
read_extra_count(const CommitMetadata *metadata, const char *key, Datum *value)
{
	const char *text = commit_extra(metadata, key);
	char *end;

	if (text == NULL)
		return false;
	errno = 0;
	*value = Int64GetDatum(strtoi64(text, &end, 10));
	return errno == 0 && end != text && *end == '\0';
}

static void
describe_commit(const CommitMetadata *metadata, Datum *values, bool *nulls)
{
	WriteStat sum = {0};
	Datum dropped;

	if (read_extra_count(metadata, EXTRA_ROWS_DROPPED, &dropped))
		sum.deletes = DatumGetUInt64(dropped);

	for (size_t i = 0; i < metadata->stat_count; i++)
	{
		sum.inserts += metadata->stats[i].inserts;
		sum.updates += metadata->stats[i].updates;
		sum.deletes += metadata->stats[i].deletes;
		sum.bytes += metadata->stats[i].bytes;
	}
	memset(nulls, false, TIMELINE_COLUMNS * sizeof(bool));
	values[TIMELINE_ROWS_INSERTED] = UInt64GetDatum(sum.inserts);
	values[TIMELINE_ROWS_UPDATED] = UInt64GetDatum(sum.updates);
	values[TIMELINE_ROWS_DELETED] = UInt64GetDatum(sum.deletes);
	values[TIMELINE_BYTES_WRITTEN] = UInt64GetDatum(sum.bytes);
	nulls[TIMELINE_PAGES_COPIED] =
		!read_extra_count(metadata, EXTRA_PAGES_COPIED, &values[TIMELINE_PAGES_COPIED]);
	nulls[TIMELINE_PAGES_REWRITTEN] =
		!read_extra_count(metadata, EXTRA_PAGES_REWRITTEN, &values[TIMELINE_PAGES_REWRITTEN]);
	nulls[TIMELINE_BYTES_CHANGED] =
		!read_extra_count(metadata, EXTRA_BYTES_CHANGED, &values[TIMELINE_BYTES_CHANGED]);

	int64 changed =
		nulls[TIMELINE_BYTES_CHANGED] ? 0 : DatumGetInt64(values[TIMELINE_BYTES_CHANGED]);

	nulls[TIMELINE_WRITE_AMPLIFICATION] = changed <= 0;
	if (changed > 0)
		values[TIMELINE_WRITE_AMPLIFICATION] =
			Float8GetDatum((double) sum.bytes / (double) changed);
}

/* `commit` is NULL unless the instant is a commit that the snapshot sees. */
static void
put_instant(const Instant *instant, const Commit *commit, ReturnSetInfo *result)
{
	static const char *const states[] = {
		[INSTANT_REQUESTED] = "requested",
		[INSTANT_INFLIGHT] = "inflight",
		[INSTANT_COMPLETED] = "completed",
	};
	Datum values[TIMELINE_COLUMNS] = {
		[TIMELINE_INSTANT] = CStringGetTextDatum(instant->time.text),
		[TIMELINE_ACTION] = text_from_disk(instant->action),
		[TIMELINE_STATE] =
			CStringGetTextDatum(states[commit != NULL ? INSTANT_COMPLETED : instant->state]),
	};
	bool nulls[TIMELINE_COLUMNS];

	for (int i = 0; i < TIMELINE_COLUMNS; i++)
		nulls[i] = i > TIMELINE_STATE;
	if (commit != NULL)
		describe_commit(commit->metadata, values, nulls);
	tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
}

static void
list_instants(MemPool *pool, const char *location, ReturnSetInfo *result)
{
	History history =
		snapshot_history(pool, table_config_read(pool, location), GetActiveSnapshot());
	size_t next_commit = 0;

	for (size_t i = 0; i < history.timeline.count; i++)
	{
		const Instant *instant = &history.timeline.instants[i];

		if (instant_is_commit(instant) && next_commit < history.count &&
			instant_compare(history.commits[next_commit].time, instant->time) == 0)
			put_instant(instant, &history.commits[next_commit++], result);
		else if (!instant_is_commit(instant) || instant->state != INSTANT_COMPLETED)
			put_instant(instant, NULL, result);
	}
}

/* A negative number stands for one that is not known. */
static void
put_file(const FileSlice *slice, const char *path, const char *kind, int64 rows, int64 bytes,
		 ReturnSetInfo *result)
{
	Datum values[] = {
		text_from_disk(path),           CStringGetTextDatum(kind), text_from_disk(slice->partition),
		text_from_disk(slice->file_id), Int64GetDatum(rows),       Int64GetDatum(bytes),
	};
	bool nulls[lengthof(values)] = {false, false, false, false, rows < 0, bytes < 0};

	tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
}

static void
list_files(MemPool *pool, const char *location, ReturnSetInfo *result)
{
	const TableVersion *version = snapshot_view(pool, location, GetActiveSnapshot()).version;

	for (uint32_t group = 0; group < version->group_count; group++)
	{
		const FileSlice *slice = &version->groups[group];

		if (slice->path != NULL)
			put_file(slice, slice->path, "base", (int64) slice->rows, (int64) slice->bytes, result);
		for (const LogFile *log = slice->logs; log < slice->logs + slice->log_count; log++)
			put_file(slice, log->path, "log", -1, log->bytes > 0 ? (int64) log->bytes : -1, result);
	}
}

static void
list_problems(MemPool *pool, const char *location, ReturnSetInfo *result)
{
	CheckReport report = {.pool = pool};
	const TableConfig *config = check_metadata(&report, location);

	if (config != NULL)
	{
		History history = snapshot_history(pool, config, GetActiveSnapshot());

		check_contents(&report, config, &history);
	}
	for (size_t i = 0; i < report.count; i++)
	{
		Datum values[] = {text_from_disk(report.problems[i].path),
						  text_from_disk(report.problems[i].description)};
		bool nulls[lengthof(values)] = {false};

		tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
	}
}

Datum
hudi_timeline(PG_FUNCTION_ARGS)
{
	return inspect_table(fcinfo, list_instants, false);
}

Datum
hudi_files(PG_FUNCTION_ARGS)
{
	return inspect_table(fcinfo, list_files, true);
}

Datum
hudi_check(PG_FUNCTION_ARGS)
{
	return inspect_table(fcinfo, list_problems, true);
}
