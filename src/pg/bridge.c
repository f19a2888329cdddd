/* What joins the lower layers to PostgreSQL. */
#include "postgres.h"

#include "mb/pg_wchar.h"
#include "miscadmin.h"

#include "pg/bridge.h"

/* Only reads flags, since worker threads call it too. */
static bool
cancel_requested(void)
{
	return InterruptHoldoffCount == 0 &&
		   (ProcDiePending || (QueryCancelPending && QueryCancelHoldoffCount == 0));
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
