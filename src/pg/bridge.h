/* What joins the lower layers to PostgreSQL: their memory, their errors and row identities. */
#pragma once

#include "storage/itemptr.h"

#include "base/pool.h"
#include "index/row_id.h"

/* From here on, fail() outside any attempt() raises a PostgreSQL error. */
void bridge_install(void);

/* Whether this is the thread that may call PostgreSQL. */
bool is_main_thread(void);

/* Whether check_cancel() would fail. Safe on any thread. */
bool host_wants_cancel(void);

/* Has check_cancel() begin with this, on whichever thread. NULL for nothing. */
void bridge_on_cancel_check(void (*call)(void));

/* Names on disk are bytes, which need not be valid in the database's encoding. */
Datum text_from_disk(const char *bytes);

/* A pool that ends when the context is reset or deleted. Do not destroy it by hand. */
MemPool *pool_of_context(MemoryContext context);

void table_error_context(void *table_name);

/* Names the table in the context of any error raised between the two calls. */
static inline void
table_errors_begin(ErrorContextCallback *frame, const char *table_name)
{
	*frame = (ErrorContextCallback){error_context_stack, table_error_context, (void *) table_name};
	error_context_stack = frame;
}

static inline void
table_errors_end(const ErrorContextCallback *frame)
{
	error_context_stack = frame->previous;
}

/* A scan reports a row's RowId as its ctid. The offset may be 0, so use only unchecked accessors.
 */
static inline void
row_id_to_ctid(RowId id, ItemPointer ctid)
{
	BlockIdSet(&ctid->ip_blkid, (BlockNumber) (id >> 16));
	ctid->ip_posid = (OffsetNumber) id;
}

static inline RowId
row_id_of_ctid(const ItemPointerData *ctid)
{
	return (RowId) ItemPointerGetBlockNumberNoCheck(ctid) << 16 | ctid->ip_posid;
}
