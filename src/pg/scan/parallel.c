/*
 * A snapshot does not tell which commits of other engines it sees, so the leader opens the table,
 * and names its commits to the workers. That goes for the inner side of a join too.
 */
#include "postgres.h"

#include "access/parallel.h"
#include "access/sysattr.h"
#include "storage/spin.h"

#include "pg/bridge.h"
#include "pg/scan/parallel.h"
#include "pg/scan/planned_table.h"

struct SharedRead
{
	ScanShare share;
	slock_t mutex; /* for the counts, which workers add as they end */
	ScanCounters counters;
	LookupCounters lookups;
	CommittedWrites writes;                   /* without its pointers */
	InstantTime times[FLEXIBLE_ARRAY_MEMBER]; /* its own, and then the pending ones */
};

/* Each process numbers rows by its own index. hudiGetForeignRelSize() has the last word. */
bool
hudiIsForeignScanParallelSafe(PlannerInfo *root, RelOptInfo *rel, RangeTblEntry *entry)
{
	return !list_member_int(attributes_in(rel, rel->reltarget->exprs),
							SelfItemPointerAttributeNumber);
}

/* PostgreSQL offers shared memory by a flag of the plan, which is not ours to change. */
void
parallel_read_begin(ReadState *state)
{
	PlanState *node = &state->node->ss.ps;

	if (!node->plan->parallel_safe || node->plan->parallel_aware ||
		!(IsParallelWorker() || node->state->es_plannedstmt->parallelModeNeeded))
		return;
	node->plan = memcpy(palloc(sizeof(ForeignScan)), node->plan, sizeof(ForeignScan));
	node->plan->parallel_aware = true;
}

Size
hudiEstimateDSMForeignScan(ForeignScanState *node, ParallelContext *context)
{
	ReadState *state = node->fdw_state;

	read_open(state);

	const CommittedWrites *writes = &state->source.view.version->committed;

	return offsetof(SharedRead, times) +
		   (writes->count + writes->pending_count) * sizeof(InstantTime);
}

static void
attach(ReadState *state, SharedRead *shared)
{
	state->shared = shared;
	state->share = state->foreign_scan->scan.plan.parallel_aware ? &shared->share : NULL;
}

void
hudiInitializeDSMForeignScan(ForeignScanState *node, ParallelContext *context, void *memory)
{
	ReadState *state = node->fdw_state;
	const TableView *view = &state->source.view;
	const CommittedWrites *writes = &view->version->committed;
	SharedRead *shared = memset(memory, 0, offsetof(SharedRead, times));

	/* The plan may be older than the transaction's changes, which only this process has. */
	if (view->changes != NULL || view->version->commit_count == 0)
	{
		ReinitializeParallelWorkers(context, 0);
		return;
	}
	SpinLockInit(&shared->mutex);
	shared->writes = *writes;
	copy_bytes(shared->times, writes->times, writes->count * sizeof(InstantTime));
	copy_bytes(shared->times + writes->count, writes->pending,
			   writes->pending_count * sizeof(InstantTime));
	attach(state, shared);
}

void
hudiReInitializeDSMForeignScan(ForeignScanState *node, ParallelContext *context, void *memory)
{
	((SharedRead *) memory)->share.next = 0;
}

void
hudiInitializeWorkerForeignScan(ForeignScanState *node, shm_toc *contents, void *memory)
{
	ReadState *state = node->fdw_state;
	SharedRead *shared = memory;
	CommittedWrites *writes = MemoryContextAlloc(node->ss.ps.state->es_query_cxt, sizeof(*writes));

	*writes = shared->writes;
	writes->times = shared->times;
	writes->pending = shared->times + writes->count;
	state->leaders_view = writes;
	attach(state, shared);
}

static void
add_lookups(LookupCounters *to, const LookupCounters *from)
{
	to->probes += from->probes;
	to->fetches += from->fetches;
}

void
hudiShutdownForeignScan(ForeignScanState *node)
{
	ReadState *state = node->fdw_state;
	SharedRead *shared = state->shared;

	node->ss.ps.plan = (Plan *) state->foreign_scan;
	if (shared == NULL)
		return;
	SpinLockAcquire(&shared->mutex);
	scan_counters_add(&shared->counters, &state->counters);
	add_lookups(&shared->lookups, &state->lookups);
	state->counters = shared->counters;
	state->lookups = shared->lookups;
	SpinLockRelease(&shared->mutex);
	state->shared = NULL;
	state->share = NULL;
}
