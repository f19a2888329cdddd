/* The functions behind the view hudi_tables. */
#include "postgres.h"

#include "access/xact.h"
#include "access/xlog.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/resowner.h"
#include "utils/rls.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "engine/feed/bounds.h"
#include "engine/feed/retained.h"
#include "engine/services/cluster_planner.h"
#include "pg/bridge.h"
#include "pg/catalog/listing.h"
#include "pg/module.h"
#include "pg/services/keeper.h"
#include "pg/services/service_errors.h"
#include "pg/services/worker_settings.h"
#include "pg/transaction/fence.h"
#include "pg/transaction/snapshot.h"
#include "storage/storage.h"

PG_FUNCTION_INFO_V1(hudi_readable_tables);
PG_FUNCTION_INFO_V1(hudi_table_state);

typedef enum StateColumn
{
	STATE_LOCATION,
	STATE_TABLE_TYPE,
	STATE_TABLE_VERSION,
	STATE_BYTES,
	STATE_BASE_FILES,
	STATE_SMALL_FILES,
	STATE_LOG_FILES,
	STATE_LOG_BYTES,
	STATE_INSTANTS,
	STATE_PENDING_INSTANTS,
	STATE_EARLIEST_INSTANT,
	STATE_SERVICES,
	STATE_SERVICES_OFF_REASON,
	STATE_LAST_ERROR,
	STATE_LAST_ERROR_SERVICE,
	STATE_LAST_ERROR_AT,
	STATE_RETRY_AT,
	STATE_READ_ERROR,
	STATE_COLUMNS
} StateColumn;

typedef struct StateRow
{
	Oid table;
	Datum values[STATE_COLUMNS];
	bool nulls[STATE_COLUMNS];
} StateRow;

static void
set_value(StateRow *row, StateColumn column, Datum value)
{
	row->values[column] = value;
	row->nulls[column] = false;
}

static void
set_text(StateRow *row, StateColumn column, const char *text)
{
	if (text != NULL)
		set_value(row, column, CStringGetTextDatum(text));
}

/* A message can spell out the partition values and keys of rows that a policy hides. */
static void
set_message(StateRow *row, StateColumn column, const char *message)
{
	set_text(row, column,
			 check_enable_rls(row->table, InvalidOid, true) == RLS_ENABLED
				 ? "<insufficient privilege>"
				 : message);
}

/* Only the commits on the timeline record sizes. */
static uint64
log_size(MemPool *scratch, const LogFile *log)
{
	pool_reset(scratch);
	return log->bytes > 0 ? log->bytes : input_size(storage_open(scratch, log->path));
}

static void
describe_files(StateRow *row, MemPool *pool, const TableVersion *version, uint64 max_file_size)
{
	MemPool *scratch = pool_create(pool);
	uint64 sums[STATE_COLUMNS] = {0};

	for (const FileSlice *slice = version->groups; slice < version->groups + version->group_count;
		 slice++)
	{
		if (slice->path != NULL)
		{
			sums[STATE_BYTES] += slice->bytes;
			sums[STATE_BASE_FILES]++;
			sums[STATE_SMALL_FILES] += slice->bytes < max_file_size / SMALL_FILE_DIVISOR;
		}
		sums[STATE_LOG_FILES] += slice->log_count;
		for (size_t i = 0; i < slice->log_count; i++)
			sums[STATE_LOG_BYTES] += log_size(scratch, &slice->logs[i]);
	}
	sums[STATE_BYTES] += sums[STATE_LOG_BYTES];
	for (int column = STATE_BYTES; column <= STATE_LOG_BYTES; column++)
		set_value(row, column, UInt64GetDatum(sums[column]));
}

static void
describe_history(StateRow *row, MemPool *pool, const TableConfig *config)
{
	CommitOrder order =
		commit_order_of(pool, config, snapshot_history(pool, config, GetActiveSnapshot()));
	const Timeline *timeline = &order.history.timeline;
	size_t pending = 0;

	for (size_t i = 0; i < timeline->count; i++)
		pending += timeline->instants[i].state != INSTANT_COMPLETED;
	set_value(row, STATE_INSTANTS, UInt64GetDatum(timeline->count));
	set_value(row, STATE_PENDING_INSTANTS, UInt64GetDatum(pending));

	size_t gone = earliest_retained(pool, &order);

	set_text(row, STATE_EARLIEST_INSTANT,
			 gone > 0 ? order.commits[gone - 1]->time.text : INSTANT_BEFORE_ALL);
}

static void
describe_services(StateRow *row, const char *location)
{
	const char *reason = RecoveryInProgress() ? "this server is a standby"
											  : services_off_reason(row->table, location);
	ServiceError error;

	if (reason == NULL && services_are_paused(MyDatabaseId))
		reason = SETTING_SERVICES " is off";
	set_value(row, STATE_SERVICES, BoolGetDatum(reason == NULL));
	set_text(row, STATE_SERVICES_OFF_REASON, reason);
	if (!service_error_find(row->table, NULL, &error))
		return;
	set_message(row, STATE_LAST_ERROR, error.message);
	set_text(row, STATE_LAST_ERROR_SERVICE, error.service);
	set_value(row, STATE_LAST_ERROR_AT, TimestampTzGetDatum(error.failed_at));
	set_value(row, STATE_RETRY_AT, TimestampTzGetDatum(error.retry_at));
}

static void
describe_table(StateRow *row, MemPool *pool, Oid foreign_relid)
{
	const char *location = table_location_of(foreign_relid);

	describe_services(row, location);

	const TableOptions *options = table_options_of(foreign_relid, false);

	set_value(row, STATE_LOCATION, text_from_disk(location));

	const TableVersion *version = snapshot_view(pool, location, GetActiveSnapshot()).version;

	set_text(row, STATE_TABLE_TYPE, version->config->merge_on_read ? "mor" : "cow");
	set_value(row, STATE_TABLE_VERSION, Int32GetDatum(version->config->version));
	describe_files(row, pool, version, options->max_file_size);
	describe_history(row, pool, version->config);

	const char *cause = RecoveryInProgress() ? NULL : fence_cause(location);

	if (cause != NULL)
	{
		set_value(row, STATE_SERVICES, BoolGetDatum(false));
		set_text(row, STATE_SERVICES_OFF_REASON, cause);
	}
}

/* What is known by the time of an error stays in the row. */
static void
try_to_describe(StateRow *row, Oid foreign_relid)
{
	MemoryContext context = CurrentMemoryContext;
	ResourceOwner owner = CurrentResourceOwner;
	MemPool *pool = pool_create(pool_of_context(context));

	BeginInternalSubTransaction(NULL);
	MemoryContextSwitchTo(context);
	PG_TRY();
	{
		describe_table(row, pool, foreign_relid);
		ReleaseCurrentSubTransaction();
	}
	PG_CATCH();
	{
		MemoryContextSwitchTo(context);

		ErrorData *error = CopyErrorData();

		FlushErrorState();
		RollbackAndReleaseCurrentSubTransaction();
		MemoryContextSwitchTo(context);
		if (error->sqlerrcode == ERRCODE_QUERY_CANCELED)
			ReThrowError(error);
		set_message(row, STATE_READ_ERROR, error->message);
	}
	PG_END_TRY();
	MemoryContextSwitchTo(context);
	CurrentResourceOwner = owner;
	pool_destroy(pool);
}

/* False for a table that has just been dropped. */
static bool
may_read(Oid table)
{
	bool is_missing = false;

	return pg_class_aclcheck_ext(table, GetUserId(), ACL_SELECT, &is_missing) == ACLCHECK_OK;
}

Datum
hudi_table_state(PG_FUNCTION_ARGS)
{
	ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;
	StateRow row = {.table = PG_GETARG_OID(0)};

	InitMaterializedSRF(fcinfo, 0);
	if (!may_read(row.table))
		return (Datum) 0;

	/* Only for the moment, since the view may list any number of tables. */
	LockRelationOid(row.table, AccessShareLock);

	Oid foreign_relid = hudi_foreign_table_of(row.table);

	if (OidIsValid(foreign_relid))
	{
		memset(row.nulls, true, sizeof(row.nulls));
		try_to_describe(&row, foreign_relid);
		tuplestore_putvalues(result->setResult, result->setDesc, row.values, row.nulls);
	}
	UnlockRelationOid(row.table, AccessShareLock);
	return (Datum) 0;
}

Datum
hudi_readable_tables(PG_FUNCTION_ARGS)
{
	ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;
	List *tables = hudi_tables_of_database();
	ListCell *cell;

	InitMaterializedSRF(fcinfo, MAT_SRF_USE_EXPECTED_DESC);
	foreach(cell, tables)
		if (may_read(lfirst_oid(cell)))
			tuplestore_putvalues(result->setResult, result->setDesc,
								 &(Datum){ObjectIdGetDatum(lfirst_oid(cell))}, &(bool){false});
	return (Datum) 0;
}
