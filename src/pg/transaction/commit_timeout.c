/* statement_timeout for the work that a commit does. */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "storage/proc.h"
#include "utils/timeout.h"
#include "utils/timestamp.h"

#include "pg/transaction/commit_timeout.h"

/* After an error PostgreSQL stops every clock itself, and the next commit sets this anew. */
static bool is_resumed;

void
commit_timeout_resume(void)
{
	is_resumed = false;

	/* The clock is still running when a procedure commits. */
	if (MyBackendType != B_BACKEND || StatementTimeout <= 0 ||
		get_timeout_active(STATEMENT_TIMEOUT))
		return;

	TimestampTz start = get_timeout_start_time(STATEMENT_TIMEOUT);
	TimestampTz deadline = get_timeout_finish_time(STATEMENT_TIMEOUT);

	/* Otherwise the setting has changed since the statement began, and does not apply to it. */
	if (start < GetCurrentTransactionStartTimestamp() ||
		deadline != TimestampTzPlusMilliseconds(start, StatementTimeout))
		return;
	is_resumed = true;
	enable_timeout_at(STATEMENT_TIMEOUT, deadline);
}

void
commit_timeout_stop(void)
{
	if (is_resumed)
		disable_timeout(STATEMENT_TIMEOUT, true);
	is_resumed = false;
	CHECK_FOR_INTERRUPTS();
}
