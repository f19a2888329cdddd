/*
 * What a file slice's logs make of single rows.
 *
 * A full merge may have to read all the base file's keys. Logs with a promise need none: their
 * records are gathered by key, and meet a base row only when someone asks for it.
 */
#include "engine/scan/log_overlay.h"

#include "engine/columns.h"
#include "engine/scan/log_merge.h"
#include "engine/scan/promised_logs.h"

struct LogOverlay
{
	const FileSlice *slice;
	ColumnList columns;
	PromisedLogs *promised; /* NULL where the logs are merged */
	LogMerge *merge;        /* NULL if no block counts */
	LogCounters counters;
};

LogOverlay *
log_overlay_open(MemPool *pool, const TableVersion *version, const FileSlice *slice,
				 size_t memory_limit)
{
	const TableSchema *schema = version->schema;
	LogOverlay *overlay = POOL_NEW(pool, LogOverlay);

	overlay->slice = slice;
	overlay->columns = readable_columns(pool, schema, 0);
	if (slice_log_promise(slice) != LOG_PROMISES_NOTHING && version->config->populate_meta_fields)
	{
		overlay->promised = promised_logs_open(pool, version, slice, memory_limit);
		return overlay;
	}

	MemPool *file_pool = pool_create(pool);

	overlay->merge = log_merge_within(
		pool, version, slice, slice->rows > 0 ? base_file_open(file_pool, schema, slice) : NULL,
		&overlay->columns, &overlay->counters, memory_limit);
	pool_destroy(file_pool);
	return overlay;
}

bool
log_overlay_needs_key(const LogOverlay *overlay)
{
	return overlay->promised != NULL;
}

LoggedRow
log_overlay_find(LogOverlay *overlay, uint32_t position, Slice record_key)
{
	if (overlay->promised != NULL)
		return promised_logs_find(overlay->promised, record_key);

	LogMerge *merge = overlay->merge;
	bool is_base_row = position < overlay->slice->rows;

	if (is_base_row && (merge == NULL || !bit_test(log_merge_superseded(merge), position)))
		return (LoggedRow){.state = ROW_NOT_LOGGED};

	const Cell *cells = merge != NULL ? log_merge_row_at(merge, position) : NULL;

	return (LoggedRow){cells != NULL ? ROW_LOGGED_WHOLE : ROW_LOGGED_AS_DELETED, overlay->columns,
					   cells};
}
