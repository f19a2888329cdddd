/* ANALYZE: a uniform sample, drawn in one pass over the table. */
#include "postgres.h"

#include "access/htup_details.h"
#include "commands/vacuum.h"
#include "miscadmin.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/sampling.h"
#include "utils/snapmgr.h"

#include "pg/bridge.h"
#include "pg/catalog/hudi_table.h"
#include "pg/compat.h"
#include "pg/scan/callbacks.h"
#include "pg/scan/source.h"

typedef struct Sample
{
	HeapTuple *rows;
	int count;
	int capacity;
	Size bytes;
	double seen;
	double to_skip; /* negative when it is to be drawn */
	ReservoirStateData reservoir;
} Sample;

/* Where the table's next row goes in the sample, or -1. Vitter's algorithm, as for heap tables. */
static int
choose_place(Sample *sample)
{
	double earlier = sample->seen++;

	/* Wide values have no TOAST table to stay in, so they make the sample smaller. */
	if (sample->count < sample->capacity && sample->bytes / 1024 < (Size) maintenance_work_mem)
		return sample->count;
	if (earlier == sample->count)
	{
		sample->capacity = sample->count;
		reservoir_init_selection_state(&sample->reservoir, sample->capacity);
	}
	if (sample->to_skip < 0)
		sample->to_skip = reservoir_get_next_S(&sample->reservoir, earlier, sample->capacity);
	if (sample->to_skip-- > 0)
		return -1;
	return (int) (sample->capacity * sampler_random_fract(&sample->reservoir.randstate));
}

static void
keep_row(Sample *sample, int place, HeapTuple row)
{
	/* Positions let the sample be put back in the table's order. */
	row_id_to_ctid((RowId) sample->seen, &row->t_self);
	if (place == sample->count)
		sample->count++;
	else
		heap_freetuple(sample->rows[place]);
	sample->rows[place] = row;
	sample->bytes += row->t_len;
}

static int
compare_positions(const void *a, const void *b)
{
	return ItemPointerCompare(&(*(const HeapTuple *) a)->t_self, &(*(const HeapTuple *) b)->t_self);
}

static void
draw_sample(MemPool *pool, Relation table, Sample *sample)
{
	TupleDesc descriptor = RelationGetDescr(table);
	RowSource source = source_open(pool, table, GetActiveSnapshot());
	ScanCounters counters = {0};
	ScanRequest request = {.columns = source_columns(pool, &source, NULL), .counters = &counters};
	ViewScan *scan = view_scan_open(pool, &source.view, &request);
	Datum *values = POOL_ARRAY(pool, Datum, descriptor->natts);
	bool *nulls = POOL_ARRAY(pool, bool, descriptor->natts);
	MemoryContext row_memory =
		AllocSetContextCreate(CurrentMemoryContext, "hudi_fdw sampled row", ALLOCSET_SMALL_SIZES);

	memset(nulls, true, descriptor->natts * sizeof(bool));
	for (const Selection *selection; (selection = view_scan_next_window(scan)) != NULL;)
	{
		vacuum_delay_point(true);
		for (uint32_t at = 0; at < selection->count; at++)
		{
			int place = choose_place(sample);

			if (place < 0)
				continue;

			MemoryContext previous = MemoryContextSwitchTo(row_memory);

			for (int i = 0; i < request.columns.count; i++)
			{
				ColumnRun run = view_scan_column(scan, i);

				source_decode_cell(&source, request.columns.columns[i],
								   run_cell(&run, selection->rows[at]), values, nulls);
			}
			MemoryContextSwitchTo(previous);
			keep_row(sample, place, heap_form_tuple(descriptor, values, nulls));
			MemoryContextReset(row_memory);
		}
	}
	MemoryContextDelete(row_memory);
}

static int
acquire_sample_rows(Relation table, int level, HeapTuple *rows, int capacity, double *live_rows,
					double *dead_rows)
{
	const char *name = source_name(RelationGetRelid(table));
	MemPool *pool = pool_create(pool_of_context(CurrentMemoryContext));
	Sample sample = {.rows = rows, .capacity = capacity, .to_skip = -1};
	ErrorContextCallback frame;

	table_errors_begin(&frame, name);
	draw_sample(pool, table, &sample);
	table_errors_end(&frame);
	pool_destroy(pool);
	qsort(rows, sample.count, sizeof(HeapTuple), compare_positions);
	*live_rows = sample.seen;
	*dead_rows = 0;
	ereport(level, errmsg("\"%s\": table contains %.0f rows; %d rows in sample", name, sample.seen,
						  sample.count));
	return sample.count;
}

bool
hudiAnalyzeForeignTable(Relation table, AcquireSampleRowsFunc *sampler, BlockNumber *pages)
{
	Oid relid = RelationGetRelid(table);
	MemPool *pool = pool_create(pool_of_context(CurrentMemoryContext));
	ErrorContextCallback frame;
	uint64 bytes = 0;

	table_errors_begin(&frame, source_name(relid));

	const TableVersion *version =
		source_recent_version(pool, relid, table_options_of(relid, false));

	for (uint32_t group = 0; group < version->group_count; group++)
	{
		const FileSlice *slice = &version->groups[group];

		bytes += slice->bytes;
		for (size_t i = 0; i < slice->log_count; i++)
			bytes += slice->logs[i].bytes;
	}
	table_errors_end(&frame);
	pool_destroy(pool);

	/* A partition without pages would be left out of its front's sample. */
	*pages = (BlockNumber) Min(bytes / BLCKSZ + 1, (uint64) PG_INT32_MAX);
	*sampler = acquire_sample_rows;
	return true;
}
