/* The session of a mirror's worker. */
#include "postgres.h"

#include <limits.h>

#include "access/xact.h"
#include "miscadmin.h"
#include "postmaster/bgworker.h"
#include "postmaster/interrupt.h"
#include "pg/compat.h"
#include "storage/proc.h"
#include "tcop/tcopprot.h"
#include "utils/guc.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "pg/mirror/session.h"

MirrorSettings mirror_settings;

static bool is_worker;

void
mirror_settings_init(void)
{
	DefineCustomIntVariable("hudi_fdw.mirror_batch_time",
							"Sets how long a mirror gathers changes for one commit.", NULL,
							&mirror_settings.batch_milliseconds, 1000, 10, 3600 * 1000, PGC_SIGHUP,
							GUC_UNIT_MS, NULL, NULL, NULL);
	DefineCustomIntVariable("hudi_fdw.mirror_batch_size",
							"Sets the size of changes at which mirrors commit sooner.", NULL,
							&mirror_settings.batch_kilobytes, 64 * 1024, 1, INT_MAX, PGC_SIGHUP,
							GUC_UNIT_KB, NULL, NULL, NULL);
	DefineCustomIntVariable(
		"hudi_fdw.mirror_max_wal", "Sets how much WAL a mirror that is not running may hold.",
		"Past this it is detached. -1 means no limit.", &mirror_settings.max_wal_megabytes,
		10 * 1024, -1, INT_MAX, PGC_SIGHUP, GUC_UNIT_MB, NULL, NULL, NULL);
}

void
session_override_if_known(const char *setting, const char *value)
{
	if (GetConfigOption(setting, true, false) != NULL)
		SetConfigOption(setting, value, PGC_SUSET, PGC_S_OVERRIDE);
}

void
session_connect(Oid database)
{
	/* What a database's settings ask of sessions is not meant for mirrors. */
	static const char *const fixed[][2] = {{"search_path", "pg_catalog, pg_temp"},
										   {"session_replication_role", "replica"},
										   {"default_transaction_isolation", "read committed"},
										   {"default_transaction_read_only", "off"},
										   {"lock_timeout", "0"},
										   {"row_security", "on"},
										   {"standard_conforming_strings", "on"},
										   {"array_nulls", "on"},
										   {"xmloption", "content"},
										   {"DateStyle", "ISO, MDY"},
										   {"IntervalStyle", "postgres"},
										   {"TimeZone", "UTC"},
										   {"extra_float_digits", "3"},
										   {"bytea_output", "hex"},
										   {"lc_monetary", "C"},
										   {"quote_all_identifiers", "off"}};

	pqsignal(SIGHUP, SignalHandlerForConfigReload);
	pqsignal(SIGTERM, die);
	BackgroundWorkerUnblockSignals();
	BackgroundWorkerInitializeConnectionByOid(database, InvalidOid, BGWORKER_BYPASS_ALLOWCONN);
	is_worker = true;
	for (size_t i = 0; i < lengthof(fixed); i++)
		SetConfigOption(fixed[i][0], fixed[i][1], PGC_SUSET, PGC_S_OVERRIDE);
	transaction_timeout_turn_off();
}

void
session_follow_settings(void)
{
	if (!ConfigReloadPending)
		return;
	ConfigReloadPending = false;
	ProcessConfigFile(PGC_SIGHUP);
}

bool
session_is_mirror_worker(void)
{
	return is_worker;
}

void
transaction_begin_without_snapshot(void)
{
	MemoryContext caller = CurrentMemoryContext;

	SetCurrentStatementStartTimestamp();
	StartTransactionCommand();
	MemoryContextSwitchTo(caller);
}

void
transaction_begin(void)
{
	transaction_begin_without_snapshot();
	PushActiveSnapshot(GetTransactionSnapshot());
}

void
transaction_commit(void)
{
	MemoryContext caller = CurrentMemoryContext;

	if (ActiveSnapshotSet())
		PopActiveSnapshot();
	MemoryContextSwitchTo(CurTransactionContext);
	CommitTransactionCommand();
	MemoryContextSwitchTo(caller);
}

void
transaction_limit_waits(void)
{
	char milliseconds[16];

	snprintf(milliseconds, sizeof(milliseconds), "%d", DeadlockTimeout / 2 + 1);
	(void) set_config_option("lock_timeout", milliseconds, PGC_SUSET, PGC_S_SESSION,
							 GUC_ACTION_LOCAL, true, 0, false);
}

ErrorData *
try_work(void (*work)(void *arg), void *arg)
{
	MemoryContext caller = CurrentMemoryContext;
	ErrorData *volatile error = NULL;

	PG_TRY();
	{
		work(arg);
	}
	PG_CATCH();
	{
		HOLD_INTERRUPTS();
		MemoryContextSwitchTo(caller);
		error = CopyErrorData();
		FlushErrorState();
		LWLockReleaseAll();
		AbortOutOfAnyTransaction();
		MemoryContextSwitchTo(caller);
		RESUME_INTERRUPTS();
	}
	PG_END_TRY();
	return error;
}
