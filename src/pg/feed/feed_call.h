/* What the functions that return a table's changes or its old rows have in common. */
#pragma once

#include "fmgr.h"
#include "utils/snapshot.h"

#include "engine/feed/feed.h"
#include "pg/feed/row_filter.h"
#include "pg/scan/source.h"

typedef struct FeedCall
{
	FunctionCallInfo fcinfo;
	MemPool *pool;
	Relation foreign_table;
	Oid user_relid;
	bool is_typed;     /* images are rows of the table, and not jsonb */
	RowSource source;  /* the present schema, in which all rows are shown */
	RowFilter *filter; /* NULL unless row security applies */
	ErrorContextCallback errors;
} FeedCall;

/* The relation that a first argument of type text or regclass names, or whose row type it has. */
Oid feed_table_argument(FunctionCallInfo fcinfo);

/* Opens the table of the first argument under the active snapshot, if the user may read it. */
FeedCall *feed_call_begin(FunctionCallInfo fcinfo);

CommitOrder feed_call_order(const FeedCall *call, Snapshot snapshot);

/* Each makes the function's result: (op, instant, committed_at, record_key, before, after) ... */
void feed_call_return_changes(FeedCall *call, FeedWindow window, FeedMode mode, bool omits_deletes);

/* ... or the table's rows at the window's end. */
void feed_call_return_rows(FeedCall *call, FeedWindow window);

void feed_call_end(FeedCall *call);
