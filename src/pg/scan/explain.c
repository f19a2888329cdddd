/* What EXPLAIN shows of a ForeignScan. */
#include "postgres.h"

#include "nodes/makefuncs.h"
#include "utils/ruleutils.h"

#include "pg/scan/table_scan.h"

void
explain_clauses(const char *label, List *clauses, Plan *plan, bool qualify, ExplainState *explain)
{
	if (clauses == NIL)
		return;

	List *context = set_deparse_context_plan(explain->deparse_cxt, plan, NIL);

	ExplainPropertyText(
		label, deparse_expression((Node *) make_ands_explicit(clauses), context, qualify, false),
		explain);
}

static void
explain_skips(const char *label, SkipCount count, ExplainState *explain)
{
	if (explain->format == EXPLAIN_FORMAT_TEXT)
	{
		ExplainPropertyText(
			label,
			psprintf("read=" UINT64_FORMAT " skipped=" UINT64_FORMAT, count.read, count.skipped),
			explain);
		return;
	}
	ExplainPropertyUInteger(psprintf("%s Read", label), NULL, count.read, explain);
	ExplainPropertyUInteger(psprintf("%s Skipped", label), NULL, count.skipped, explain);
}

void
hudiExplainForeignScan(ForeignScanState *node, ExplainState *explain)
{
	const ReadState *state = node->fdw_state;
	const ForeignScan *plan = state->foreign_scan;

	explain_clauses("Lookup Key", plan->fdw_recheck_quals, node->ss.ps.plan, explain->verbose,
					explain);
	if (plan->fdw_recheck_quals == NIL)
		explain_clauses("Pruning", plan->fdw_exprs, node->ss.ps.plan, explain->verbose, explain);
	if (!explain->analyze || state->pool == NULL)
		return;
	if (state->lookup != NULL)
	{
		ExplainPropertyUInteger("Index Probes", NULL, state->lookups.probes, explain);
		ExplainPropertyUInteger("Row Fetches", NULL, state->lookups.fetches, explain);
		return;
	}
	explain_skips("Files", state->counters.files, explain);
	explain_skips("Row Groups", state->counters.row_groups, explain);
	explain_skips("Pages", state->counters.pages, explain);
	if (table_scan_keeps_rows(state->scan))
		ExplainPropertyBool("Rows Kept", true, explain);
	if (state->source.view.version->config->merge_on_read)
	{
		ExplainPropertyUInteger("Log Files", NULL, state->counters.logs.files, explain);
		ExplainPropertyUInteger("Log Records", NULL, state->counters.logs.records, explain);
	}
}
