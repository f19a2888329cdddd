/*
 * Rows are gathered in runs that fit in memory, and each run is sorted into buckets. A search reads
 * one bucket of every run.
 *
 * A row is its hash and its size as two uint32s, and then its row_encode() bytes.
 */
#include "engine/scan/kept_rows.h"

#include "base/hash.h"
#include "base/temp_file.h"
#include "engine/changes/row_encoding.h"
#include "engine/settings.h"

#define ROW_HEADER (2 * sizeof(uint32_t))

/* So the lists of buckets, which stay in memory, take a 256th of what the rows do. */
#define BUCKET_BYTES KILOBYTE

/* With one more row, a run's offsets still fit in 32 bits. */
#define MOST_RUN_BYTES (256 * MEGABYTE)

typedef struct SortedRun
{
	uint64_t offset; /* in the file */
	uint32_t bucket_count;
	uint32_t *starts; /* of each bucket, and then the run's size */
} SortedRun;

struct KeptRows
{
	MemPool *pool;
	const ColumnList *keys;
	uint32_t *widths;
	ByteBuf unsorted;
	ByteBuf sorted; /* the last run */
	TempFile *file; /* the others */
	SortedRun *runs;
	size_t run_count;

	uint32_t wanted;
	size_t next_run;
	Slice bucket; /* what is left of it */
	ByteBuf fetched;
};

bool
kept_rows_can_hash(ValueType type)
{
	return type.kind != KIND_FLOAT && type.kind != KIND_DOUBLE && !type_is_nested(type);
}

static uint32_t
bucket_of(const SortedRun *run, uint32_t hash)
{
	return (uint32_t) ((uint64_t) hash * run->bucket_count >> 32);
}

static uint32_t
row_size(const uint8_t *row)
{
	return load_u32(row + sizeof(uint32_t));
}

/* Moves the run before out of memory, and returns where the next would follow it. */
static uint64_t
spill_last_run(KeptRows *kept)
{
	if (kept->run_count == 0)
		return 0;

	uint64_t offset = kept->runs[kept->run_count - 1].offset;

	if (kept->file == NULL)
		kept->file = temp_file_create(kept->pool);
	temp_file_write(kept->file, offset, kept->sorted.data, kept->sorted.size);
	return offset + kept->sorted.size;
}

static void
sort_run(KeptRows *kept)
{
	const uint8_t *first = kept->unsorted.data;
	const uint8_t *end = first + kept->unsorted.size;
	SortedRun run = {spill_last_run(kept), (uint32_t) (kept->unsorted.size / BUCKET_BYTES) + 1,
					 NULL};

	/* Sizes are counted two places on, so that filling the buckets leaves their starts behind. */
	run.starts = POOL_ARRAY(kept->pool, uint32_t, (size_t) run.bucket_count + 2);
	for (const uint8_t *row = first; row < end; row += row_size(row))
		run.starts[bucket_of(&run, load_u32(row)) + 2] += row_size(row);
	for (uint32_t bucket = 2; bucket <= run.bucket_count; bucket++)
		run.starts[bucket] += run.starts[bucket - 1];
	kept->sorted.size = 0;

	uint8_t *sorted = buf_extend(&kept->sorted, kept->unsorted.size);

	for (const uint8_t *row = first; row < end; row += row_size(row))
	{
		uint32_t *next = &run.starts[bucket_of(&run, load_u32(row)) + 1];

		memcpy(sorted + *next, row, row_size(row));
		*next += row_size(row);
	}
	*POOL_PUSH(kept->pool, kept->runs, kept->run_count) = run;
	kept->unsorted.size = 0;
}

/* No equality finds a null. */
static void
add_row(KeptRows *kept, const ColumnList *columns, const Cell *row)
{
	uint64_t hash = 0;

	for (int i = 0; i < kept->keys->count; i++)
	{
		if (row[kept->keys->columns[i]].is_null)
			return;
		hash = hash_slice(row[kept->keys->columns[i]].bytes, hash);
	}
	(void) buf_extend(&kept->unsorted, ROW_HEADER);

	size_t size = row_encode(kept->widths, columns, row, &kept->unsorted).size;
	uint32_t header[] = {(uint32_t) hash, (uint32_t) (ROW_HEADER + size)};

	if (size > INT32_MAX)
		fail(SQLSTATE_LIMIT_EXCEEDED, "a row of %zu bytes is too large to be kept", size);
	memcpy(buf_extend(&kept->unsorted, size) - ROW_HEADER, header, ROW_HEADER);
	if (kept->unsorted.size >= LESSER(engine_settings.work_memory / 2, MOST_RUN_BYTES))
		sort_run(kept);
}

KeptRows *
kept_rows_gather(MemPool *pool, const TableView *view, const ScanRequest *request,
				 const ColumnList *keys)
{
	const TableSchema *schema = view->version->schema;
	const ColumnList *columns = &request->columns;
	KeptRows *kept = POOL_NEW(pool, KeptRows);
	MemPool *scratch = pool_create(pool);
	ViewScan *scan = view_scan_open(scratch, view, request);
	Cell *row = view_scan_cells(scratch, view);
	ColumnRun *runs = POOL_ARRAY(scratch, ColumnRun, columns->count);

	*kept =
		(KeptRows){.pool = pool,
				   .keys = keys,
				   .widths = row_widths(pool, schema->fields, schema->count, "keep the rows of"),
				   .unsorted = buf_new(scratch),
				   .sorted = buf_new(pool),
				   .fetched = buf_new(pool)};
	for (const Selection *selection; (selection = view_scan_next_window(scan)) != NULL;)
	{
		for (int i = 0; i < columns->count; i++)
			runs[i] = view_scan_column(scan, i);
		for (uint32_t at = 0; at < selection->count; at++)
		{
			for (int i = 0; i < columns->count; i++)
				row[columns->columns[i]] = run_cell(&runs[i], selection->rows[at]);
			add_row(kept, columns, row);
		}
	}
	if (kept->unsorted.size > 0)
		sort_run(kept);
	pool_destroy(scratch);
	return kept;
}

/* NULL if no row can match. */
static const Slice *
wanted_value(const Predicate *predicates, int count, int column)
{
	for (const Predicate *at = predicates; at < predicates + count; at++)
		if (at->column == column && at->kind == PREDICATE_ONE_OF && at->value_count == 1)
			return at->values;
	return NULL;
}

void
kept_rows_seek(KeptRows *kept, const Predicate *predicates, int count)
{
	uint64_t hash = 0;

	kept->bucket.size = 0;
	kept->next_run = kept->run_count;
	for (int i = 0; i < kept->keys->count; i++)
	{
		const Slice *value = wanted_value(predicates, count, kept->keys->columns[i]);

		if (value == NULL)
			return;
		hash = hash_slice(*value, hash);
	}
	kept->wanted = (uint32_t) hash;
	kept->next_run = 0;
}

static Slice
next_bucket(KeptRows *kept)
{
	const SortedRun *run = &kept->runs[kept->next_run++];
	const uint32_t *start = &run->starts[bucket_of(run, kept->wanted)];
	size_t size = start[1] - start[0];

	if (kept->next_run == kept->run_count)
		return slice_of(kept->sorted.data + *start, size);

	uint8_t *bytes = buf_reserve(&kept->fetched, size);

	temp_file_read(kept->file, run->offset + *start, bytes, size);
	return slice_of(bytes, size);
}

bool
kept_rows_next(KeptRows *kept, Cell *row)
{
	for (;;)
	{
		while (kept->bucket.size == 0)
		{
			if (kept->next_run == kept->run_count)
				return false;
			kept->bucket = next_bucket(kept);
		}

		const uint8_t *found = kept->bucket.data;

		kept->bucket = slice_of(found + row_size(found), kept->bucket.size - row_size(found));
		if (load_u32(found) == kept->wanted)
		{
			(void) row_decode(kept->widths, found + ROW_HEADER, NULL, row);
			return true;
		}
	}
}
