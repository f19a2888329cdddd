/* Registering the setting and the callbacks for reading. */
#include "postgres.h"

#include "utils/guc.h"

#include "pg/aggregate/node.h"
#include "pg/ddl/import.h"
#include "pg/module.h"
#include "pg/scan/callbacks.h"
#include "pg/scan/source.h"

bool pushdown_is_enabled;

void
scan_init(void)
{
	DefineCustomBoolVariable(
		"hudi_fdw.pushdown", "Prunes, filters and aggregates on column vectors.", NULL,
		&pushdown_is_enabled, true, PGC_USERSET, GUC_EXPLAIN, NULL, NULL, NULL);
	aggregate_node_register();
}

/* PostgreSQL's default would accept FOR UPDATE and lock nothing. */
static RowMarkType
hudiGetForeignRowMarkType(RangeTblEntry *entry, LockClauseStrength strength)
{
	if (strength != LCS_NONE)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("cannot lock rows of Hudi table \"%s\"", source_name(entry->relid)),
				errhint("Use LOCK TABLE to keep other writers out."));
	return ROW_MARK_COPY;
}

void
scan_add_callbacks(FdwRoutine *routine)
{
	routine->GetForeignRelSize = hudiGetForeignRelSize;
	routine->GetForeignPaths = hudiGetForeignPaths;
	routine->GetForeignPlan = hudiGetForeignPlan;
	routine->GetForeignRowMarkType = hudiGetForeignRowMarkType;
	routine->BeginForeignScan = hudiBeginForeignScan;
	routine->IterateForeignScan = hudiIterateForeignScan;
	routine->ReScanForeignScan = hudiReScanForeignScan;
	routine->EndForeignScan = hudiEndForeignScan;
	routine->ExplainForeignScan = hudiExplainForeignScan;
	routine->GetForeignUpperPaths = hudiGetForeignUpperPaths;
	routine->IsForeignScanParallelSafe = hudiIsForeignScanParallelSafe;
	routine->EstimateDSMForeignScan = hudiEstimateDSMForeignScan;
	routine->InitializeDSMForeignScan = hudiInitializeDSMForeignScan;
	routine->ReInitializeDSMForeignScan = hudiReInitializeDSMForeignScan;
	routine->InitializeWorkerForeignScan = hudiInitializeWorkerForeignScan;
	routine->ShutdownForeignScan = hudiShutdownForeignScan;
	routine->AnalyzeForeignTable = hudiAnalyzeForeignTable;
	routine->ImportForeignSchema = hudiImportForeignSchema;
}
