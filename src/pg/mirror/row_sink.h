/* Writing the source's row changes to a target, by the path that statements take. */
#pragma once

#include "access/xlogdefs.h"

#include "pg/mirror/definition.h"
#include "pg/mirror/messages.h"

typedef struct RowSink RowSink;

/*
 * `layout` has a SourceColumn for each value of a tuple, or NULL for one to pass over. While a
 * change is being written, *at_work is its transaction.
 */
RowSink *row_sink_open(Oid target, const Definition *definition, const List *layout,
					   XLogRecPtr *at_work);

/* The body must last until the next flush. */
void row_sink_add(RowSink *sink, MessageKind kind, const StringInfoData *body,
				  XLogRecPtr transaction);
void row_sink_flush(RowSink *sink);
void row_sink_close(RowSink *sink);
