/* hudi_mirror_pause, resume, resync, drop and wait. */
#include "postgres.h"

#include "access/xact.h"
#include "access/xlog.h"
#include "catalog/objectaddress.h"
#include "miscadmin.h"
#include "tcop/utility.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "pg/compat.h"
#include "pg/mirror/local_table.h"
#include "pg/mirror/mirror.h"
#include "pg/mirror/mirror_options.h"
#include "pg/mirror/obstacles.h"
#include "pg/mirror/processes.h"
#include "pg/mirror/remote_table.h"
#include "pg/mirror/store.h"
#include "pg/services/worker_slots.h"

#define POLL_MILLISECONDS 5

static Mirror *
require_mirror(Oid target)
{
	Mirror *mirror = mirror_find(target);
	const char *name = get_rel_name(target);

	if (name == NULL)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
				errmsg("relation with OID %u does not exist", target));
	if (mirror == NULL)
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("\"%s\" is not the target of a mirror", name),
				errhint("The view hudi_mirrors lists those."));
	return mirror;
}

/* The target is not locked, since its worker may be about to alter it. */
static Mirror *
lock_own_mirror(FunctionCallInfo fcinfo)
{
	Oid target = PG_GETARG_OID(0);

	require_argument(fcinfo, 0, "target");
	PreventCommandIfReadOnly(psprintf("%s()", get_func_name(fcinfo->flinfo->fn_oid)));
	(void) require_mirror(target);
	if (!object_ownercheck(RelationRelationId, target, GetUserId()))
		aclcheck_error(ACLCHECK_NOT_OWNER, OBJECT_TABLE, get_rel_name(target));
	(void) mirror_lock(target, true);
	return require_mirror(target);
}

static void
change_state(Mirror *mirror, MirrorState state)
{
	mirror_change_state(mirror, state);
	mirror_save(mirror);
	mirror_notify_at_commit(mirror->slot);
}

static _Noreturn void
report_state(const Mirror *mirror)
{
	ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("mirror \"%s\" is %s", get_rel_name(mirror->target),
				   mirror_state_name(mirror->state)),
			mirror->error != NULL ? errdetail_internal("%s", mirror_visible_error(mirror)) : 0,
			errhint("%s", mirror->remedy != NULL ? mirror->remedy : "Call hudi_mirror_resume."));
}

PG_FUNCTION_INFO_V1(hudi_mirror_pause);

Datum
hudi_mirror_pause(PG_FUNCTION_ARGS)
{
	Mirror *mirror = lock_own_mirror(fcinfo);

	if (mirror->state == MIRROR_DETACHED)
		report_state(mirror);
	if (mirror_is_running(mirror))
		change_state(mirror, MIRROR_PAUSED);
	PG_RETURN_VOID();
}

PG_FUNCTION_INFO_V1(hudi_mirror_resume);

Datum
hudi_mirror_resume(PG_FUNCTION_ARGS)
{
	Mirror *mirror = lock_own_mirror(fcinfo);

	if (mirror->state == MIRROR_DETACHED)
		report_state(mirror);
	if (!mirror_is_running(mirror) || mirror->error != NULL)
		change_state(mirror, mirror_holds_wal(mirror) ? MIRROR_STREAMING : MIRROR_COPYING);
	PG_RETURN_VOID();
}

static Definition *
describe_now(const Mirror *mirror)
{
	Definition *last = definition_parse(mirror->definition);

	if (!OidIsValid(mirror->server))
		return local_table_find(last);

	/* Whoever has been given the target has not been given that role's password. */
	if (!has_privs_of_role(GetUserId(), mirror->connects_as))
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("must be a member of the role that created mirror \"%s\"",
					   get_rel_name(mirror->target)));

	Connection *connection =
		connection_open(address_of_server(mirror->server, mirror->connects_as), false);
	List *described = remote_tables_describe(connection, mirror->publication, list_make1(last));

	connection_close(connection);
	return remote_table_among(described, last, true);
}

PG_FUNCTION_INFO_V1(hudi_mirror_resync);

Datum
hudi_mirror_resync(PG_FUNCTION_ARGS)
{
	MirrorOptions options = mirror_options_argument(fcinfo, 1);
	Mirror *mirror = lock_own_mirror(fcinfo);

	if (options.table != NIL)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("hudi_mirror_resync takes no option but exclude_columns"),
				errhint("Change the target's options with ALTER TABLE."));

	Definition *definition = describe_now(mirror);

	if (options.has_exclude)
		mirror_options_exclude(&options, list_make1(definition));
	require_mirrorable(definition);
	mirror->definition = definition_format(definition);
	change_state(mirror, MIRROR_COPYING);
	PG_RETURN_VOID();
}

PG_FUNCTION_INFO_V1(hudi_mirror_drop);

Datum
hudi_mirror_drop(PG_FUNCTION_ARGS)
{
	mirror_forget_target(lock_own_mirror(fcinfo)->target);
	PG_RETURN_VOID();
}

/* No slot can be made while a transaction that has written is open, and no commit past its lock. */
static void
require_worker_can_go_on(const Mirror *mirror)
{
	if (!mirror_is_running(mirror))
		report_state(mirror);
	if (mirror_is_locked_here(mirror->target) ||
		(mirror->state == MIRROR_COPYING && TransactionIdIsValid(GetTopTransactionIdIfAny())))
		ereport(ERROR, errcode(ERRCODE_ACTIVE_SQL_TRANSACTION),
				errmsg("mirror \"%s\" cannot go on until this transaction has ended",
					   get_rel_name(mirror->target)),
				errhint("Commit first."));
}

static TimestampTz
deadline_argument(FunctionCallInfo fcinfo)
{
	if (PG_ARGISNULL(1))
		return DT_NOEND;
	return DatumGetTimestampTz(DirectFunctionCall2(
		timestamptz_pl_interval, TimestampTzGetDatum(GetCurrentTimestamp()), PG_GETARG_DATUM(1)));
}

PG_FUNCTION_INFO_V1(hudi_mirror_wait);

Datum
hudi_mirror_wait(PG_FUNCTION_ARGS)
{
	require_argument(fcinfo, 0, "target");
	PreventCommandDuringRecovery("hudi_mirror_wait()");

	Oid target = PG_GETARG_OID(0);
	TimestampTz deadline = deadline_argument(fcinfo);
	XLogRecPtr mark = InvalidXLogRecPtr;
	uint64 ticket = 0;

	(void) require_mirror(target);
	if (!mirror_is_visible(target))
		aclcheck_error(ACLCHECK_NO_PRIV, OBJECT_TABLE, get_rel_name(target));

	MemoryContext memory =
		AllocSetContextCreate(CurrentMemoryContext, "hudi_fdw wait", ALLOCSET_SMALL_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(memory);

	for (;; MemoryContextReset(memory))
	{
		const Mirror *mirror = require_mirror(target);

		require_worker_can_go_on(mirror);
		if (mirror->state == MIRROR_STREAMING && XLogRecPtrIsInvalid(mark))
			mark = streamer_ask_for_mark(mirror->slot, &ticket);
		if (!XLogRecPtrIsInvalid(mark) && mirror->applied >= mark)
			break;
		if (GetCurrentTimestamp() >= deadline)
			ereport(ERROR, errcode(ERRCODE_QUERY_CANCELED),
					errmsg("mirror \"%s\" has not caught up in time", get_rel_name(target)),
					mirror->error != NULL ? errdetail_internal("%s", mirror_visible_error(mirror))
										  : 0);
		sleep_until(time_after(POLL_MILLISECONDS));
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(memory);
	PG_RETURN_VOID();
}
