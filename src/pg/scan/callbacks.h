/*
 * The wrapper's callbacks for reading, and what the planner hands to the executor.
 *
 * In a ForeignScan, fdw_recheck_quals are the equalities of a key lookup, one for each key column,
 * which the index decides in place of the node's filter; a plain scan has none. fdw_exprs are the
 * clauses of the filter that also serve for pruning, and fdw_private is a ScanPlan
 * followed by a list of the attributes that only the filter needs.
 */
#pragma once

#include "foreign/fdwapi.h"
#include "pg/compat.h"

/* Flat, so that it can travel as a bytea constant when plans are copied. */
typedef struct ScanPlan
{
	int32 vl_len_;
	double table_rows; /* as the planner believed */
	bool needs_ctid;
	bool filters_early; /* the scan evaluates the filter itself, before it forms a tuple */
	bool needs_attribute[FLEXIBLE_ARRAY_MEMBER]; /* by attribute number less one */
} ScanPlan;

/* hudi_fdw.pushdown */
extern bool pushdown_is_enabled;

void hudiGetForeignRelSize(PlannerInfo *root, RelOptInfo *rel, Oid foreign_relid);
void hudiGetForeignPaths(PlannerInfo *root, RelOptInfo *rel, Oid foreign_relid);
ForeignScan *hudiGetForeignPlan(PlannerInfo *root, RelOptInfo *rel, Oid foreign_relid,
								ForeignPath *path, List *target_list, List *clauses,
								Plan *outer_plan);

bool hudiIsForeignScanParallelSafe(PlannerInfo *root, RelOptInfo *rel, RangeTblEntry *entry);
Size hudiEstimateDSMForeignScan(ForeignScanState *node, ParallelContext *context);
void hudiInitializeDSMForeignScan(ForeignScanState *node, ParallelContext *context, void *memory);
void hudiReInitializeDSMForeignScan(ForeignScanState *node, ParallelContext *context, void *memory);
void hudiInitializeWorkerForeignScan(ForeignScanState *node, shm_toc *contents, void *memory);
void hudiShutdownForeignScan(ForeignScanState *node);

void hudiBeginForeignScan(ForeignScanState *node, int flags);
TupleTableSlot *hudiIterateForeignScan(ForeignScanState *node);
void hudiReScanForeignScan(ForeignScanState *node);
void hudiEndForeignScan(ForeignScanState *node);
void hudiExplainForeignScan(ForeignScanState *node, ExplainState *explain);

/* `qualify` puts table names before columns. */
void explain_clauses(const char *label, List *clauses, Plan *plan, bool qualify,
					 ExplainState *explain);

bool hudiAnalyzeForeignTable(Relation table, AcquireSampleRowsFunc *sampler, BlockNumber *pages);
