/* What joins the lower layers to PostgreSQL. */
#include "postgres.h"

#include "lib/stringinfo.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "storage/procsignal.h"
#include "utils/builtins.h"

#include "pg/bridge.h"
#include "pg/compat.h"

static _Thread_local bool is_servers_thread;
static void (*before_cancel_check)(void);

bool
is_main_thread(void)
{
	return is_servers_thread;
}

bool
host_wants_cancel(void)
{
	/* DROP DATABASE waits until every process has done this. Other threads only read flags. */
	if (ProcSignalBarrierPending && is_main_thread() && INTERRUPTS_CAN_BE_PROCESSED())
		ProcessProcSignalBarrier();
	return InterruptHoldoffCount == 0 && (ProcDiePending || TRANSACTION_HAS_TIMED_OUT ||
										  (QueryCancelPending && QueryCancelHoldoffCount == 0));
}

void
bridge_on_cancel_check(void (*call)(void))
{
	before_cancel_check = call;
}

static bool
cancel_requested(void)
{
	if (before_cancel_check != NULL)
		before_cancel_check();
	return host_wants_cancel();
}

/* A message may quote a damaged file, or be cut short within a character. */
static char *
as_valid_text(const char *bytes)
{
	char *text = pstrdup(bytes);
	int length = (int) strlen(text);

	for (int at = 0;
		 (at += pg_encoding_verifymbstr(GetDatabaseEncoding(), text + at, length - at)) < length;)
		text[at] = '?';
	return text;
}

Datum
text_from_disk(const char *bytes)
{
	int length = (int) strlen(bytes);
	StringInfoData text;

	if (pg_verify_mbstr(PG_UTF8, bytes, length, true))
		return CStringGetTextDatum(pg_any_to_server(bytes, length, PG_UTF8));
	initStringInfo(&text);
	for (const char *byte = bytes; *byte != '\0'; byte++)
		if (IS_HIGHBIT_SET(*byte))
			appendStringInfo(&text, "\\x%02x", (unsigned char) *byte);
		else
			appendStringInfoChar(&text, *byte);
	return CStringGetTextDatum(text.data);
}

static void
raise_failure(const Failure *failure)
{
	const char *state = failure->sqlstate;

	/* PostgreSQL knows whether it was a timeout, a user's request or a shutdown. */
	if (strcmp(state, SQLSTATE_CANCELED) == 0)
		CHECK_FOR_INTERRUPTS();
	ereport(ERROR, errcode(MAKE_SQLSTATE(state[0], state[1], state[2], state[3], state[4])),
			errmsg_internal("%s", as_valid_text(failure->message)),
			failure->hint[0] != '\0' ? errhint("%s", failure->hint) : 0);
}

void
bridge_install(void)
{
	is_servers_thread = true;
	failure_set_host(raise_failure, cancel_requested);
}

static void
destroy_pool(void *pool)
{
	pool_destroy(pool);
}

MemPool *
pool_of_context(MemoryContext context)
{
	MemoryContextCallback *callback = MemoryContextAllocZero(context, sizeof(*callback));

	callback->func = destroy_pool;
	callback->arg = pool_create(NULL);
	MemoryContextRegisterResetCallback(context, callback);
	return callback->arg;
}

void
table_error_context(void *table_name)
{
	errcontext("Hudi table \"%s\"", (const char *) table_name);
}
