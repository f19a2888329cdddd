/* What a running ForeignScan keeps. */
#pragma once

#include "pg/scan/callbacks.h"
#include "pg/scan/lookup.h"

typedef struct TableScan TableScan;
typedef struct SharedRead SharedRead;

typedef struct ReadState
{
	ForeignScanState *node;
	const ForeignScan *foreign_scan;
	const ScanPlan *plan;
	const char *table_name;
	bool started; /* since the last rescan */

	MemPool *pool; /* NULL until the table is opened */
	RowSource source;
	ConditionState *conditions; /* the key's equalities first */
	int condition_count;

	KeyLookup *lookup; /* one of the two */
	TableScan *scan;
	LookupCounters lookups;
	ScanCounters counters;

	SharedRead *shared;                  /* while parallel workers run the node too */
	ScanShare *share;                    /* if they divide the rows among them */
	const CommittedWrites *leaders_view; /* in such a worker */
} ReadState;

/* Does nothing if the table is open. */
void read_open(ReadState *state);
