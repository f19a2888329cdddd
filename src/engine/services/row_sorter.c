/*
 * An external merge sort. A record is a header, a sort key whose bytes compare as its columns do,
 * and the encoded row.
 */
#include "engine/services/row_sorter.h"

#include <math.h>
#include <stdlib.h>

#include "base/big_endian.h"
#include "base/random_access.h"
#include "base/temp_file.h"
#include "engine/changes/row_encoding.h"
#include "engine/columns.h"

/* What is read or written of a run at a time. */
#define BUFFER_BYTES ((size_t) 64 * 1024)

/* Sorting cannot be cancelled, so a run has no more rows than take a moment. */
#define MOST_RUN_ROWS ((size_t) 1 << 20)

/* In sorted order, records lie all over memory. */
#define LOOK_AHEAD 8

#define SIGN_BIT ((uint64_t) 1 << 63)

typedef struct RecordHeader
{
	uint32_t key_size;
	uint32_t row_size;
} RecordHeader;

typedef struct SortEntry
{
	unsigned __int128 prefix; /* of the key, which decides most comparisons */
	const uint8_t *record;
	size_t position; /* among the rows of a run, or of the run among those that are merged */
} SortEntry;

typedef struct SortedRun
{
	uint64_t start; /* of what has not been read */
	uint64_t end;
} SortedRun;

typedef struct RunReader
{
	SortedRun run;
	ByteBuf buffer;
	size_t consumed;
} RunReader;

struct RowSorter
{
	MemPool *pool;
	const TableSchema *schema;
	ColumnList order;
	ColumnList columns;
	uint32_t *widths;
	size_t memory_limit;
	ByteBuf key;
	ByteBuf encoded;
	Cell *row;

	MemPool *run_pool;  /* the records in memory, or the readers */
	SortEntry *entries; /* the records in memory, or a heap with each reader's next */
	size_t entry_count;
	bool is_sorted;
	size_t next_entry;

	TempFile *file;
	uint64_t file_size;
	ByteBuf unwritten;
	SortedRun *runs; /* in the order of their rows' arrival */
	size_t run_count;
	RunReader *readers;
	bool top_is_taken;
};

RowSorter *
row_sorter_create(MemPool *pool, const TableSchema *schema, ColumnList order, size_t memory_limit)
{
	RowSorter *sorter = POOL_NEW(pool, RowSorter);

	*sorter =
		(RowSorter){.pool = pool,
					.schema = schema,
					.order = order,
					.columns = all_columns(pool, schema),
					.widths = row_widths(pool, schema->fields, schema->count, "sort the rows of"),
					.memory_limit = GREATER(memory_limit, 4 * BUFFER_BYTES),
					.key = buf_new(pool),
					.encoded = buf_new(pool),
					.row = POOL_ARRAY(pool, Cell, schema->count),
					.run_pool = pool_create(pool),
					.unwritten = buf_new(pool)};

	return sorter;
}

static uint64_t
ordered_bits_of(double real)
{
	uint64_t bits;

	if (isnan(real))
		return UINT64_MAX;
	if (real == 0)
		return SIGN_BIT;
	memcpy(&bits, &real, sizeof(bits));
	return (bits & SIGN_BIT) != 0 ? ~bits : bits | SIGN_BIT;
}

/* Two zero bytes end it, so that it precedes every longer one that begins alike. */
static void
append_escaped(ByteBuf *key, Slice bytes)
{
	for (size_t i = 0; i < bytes.size; i++)
	{
		buf_append_byte(key, bytes.data[i]);
		if (bytes.data[i] == 0)
			buf_append_byte(key, 1);
	}
	buf_append(key, "\0", 2);
}

static void
append_key_part(ByteBuf *key, ValueKind kind, Cell cell)
{
	buf_append_byte(key, cell.is_null);
	if (cell.is_null)
		return;

	size_t start = key->size;

	if (kind == KIND_STRING || kind == KIND_BINARY)
		append_escaped(key, cell.bytes);
	else if (kind == KIND_FLOAT || kind == KIND_DOUBLE)
		buf_append_big(key, ordered_bits_of(real_load(cell.bytes)), sizeof(double));
	else
	{
		if (kind == KIND_DECIMAL || kind == KIND_BOOLEAN)
			buf_append(key, cell.bytes.data, cell.bytes.size);
		else
			buf_append_big(key, (uint64_t) integer_load(cell.bytes), cell.bytes.size);
		key->data[start] ^= 0x80;
	}
}

static RecordHeader
header_of(const uint8_t *record)
{
	return (RecordHeader){load_u32(record), load_u32(record + sizeof(uint32_t))};
}

static size_t
size_of_record(const uint8_t *record)
{
	RecordHeader header = header_of(record);

	return sizeof(header) + header.key_size + header.row_size;
}

static Slice
key_of(const uint8_t *record)
{
	return slice_of(record + sizeof(RecordHeader), header_of(record).key_size);
}

static SortEntry
entry_of(const uint8_t *record, size_t position)
{
	Slice key = key_of(record);
	uint64_t words[2] = {0};

	copy_bytes(words, key.data, LESSER(key.size, sizeof(words)));
	return (SortEntry){(unsigned __int128) __builtin_bswap64(words[0]) << 64 |
						   __builtin_bswap64(words[1]),
					   record, position};
}

static int
compare_entries(const void *left, const void *right)
{
	const SortEntry *a = left;
	const SortEntry *b = right;

	if (a->prefix != b->prefix)
		return a->prefix < b->prefix ? -1 : 1;

	int order = slice_compare(key_of(a->record), key_of(b->record));

	return order != 0 ? order : (a->position > b->position) - (a->position < b->position);
}

static void
sort_entries(RowSorter *sorter)
{
	if (sorter->entry_count > 1)
		qsort(sorter->entries, sorter->entry_count, sizeof(SortEntry), compare_entries);
}

static const uint8_t *
sorted_record(const RowSorter *sorter, size_t position)
{
	if (position + LOOK_AHEAD < sorter->entry_count)
	{
		prefetch_line(sorter->entries[position + LOOK_AHEAD].record);
		prefetch_line(sorter->entries[position + LOOK_AHEAD].record + CACHE_LINE);
	}
	return sorter->entries[position].record;
}

static void
forget_entries(RowSorter *sorter)
{
	pool_reset(sorter->run_pool);
	sorter->entries = NULL;
	sorter->entry_count = 0;
}

static void
flush_records(RowSorter *sorter)
{
	check_cancel();
	if (sorter->file == NULL)
		sorter->file = temp_file_create(sorter->pool);
	temp_file_write(sorter->file, sorter->file_size, sorter->unwritten.data,
					sorter->unwritten.size);
	sorter->file_size += sorter->unwritten.size;
	sorter->unwritten.size = 0;
}

static void
write_record(RowSorter *sorter, const uint8_t *record)
{
	if (sorter->unwritten.size >= BUFFER_BYTES)
		flush_records(sorter);
	buf_append(&sorter->unwritten, record, size_of_record(record));
}

static void
spill_run(RowSorter *sorter)
{
	uint64_t start = sorter->file_size;

	sort_entries(sorter);
	for (size_t i = 0; i < sorter->entry_count; i++)
		write_record(sorter, sorted_record(sorter, i));
	flush_records(sorter);
	forget_entries(sorter);
	*POOL_PUSH(sorter->pool, sorter->runs, sorter->run_count) =
		(SortedRun){start, sorter->file_size};
}

void
row_sorter_add(RowSorter *sorter, const Cell *row)
{
	/* The entries double as they grow, and qsort() takes a copy of them. */
	if (sorter->entry_count == MOST_RUN_ROWS ||
		pool_size(sorter->run_pool) + sorter->entry_count * sizeof(SortEntry) >
			sorter->memory_limit)
		spill_run(sorter);
	sorter->key.size = 0;
	for (const int *column = sorter->order.columns;
		 column < sorter->order.columns + sorter->order.count; column++)
		append_key_part(&sorter->key, sorter->schema->fields[*column].type.kind, row[*column]);

	Slice encoded = row_encode(sorter->widths, &sorter->columns, row, &sorter->encoded);
	RecordHeader header = {(uint32_t) sorter->key.size, (uint32_t) encoded.size};

	if (header.key_size != sorter->key.size || header.row_size != encoded.size)
		fail(SQLSTATE_LIMIT_EXCEEDED, "a row is too large to be sorted");

	uint8_t *record =
		pool_alloc(sorter->run_pool, sizeof(header) + sorter->key.size + encoded.size);
	size_t position = sorter->entry_count;

	copy_bytes(record, &header, sizeof(header));
	copy_bytes(record + sizeof(header), sorter->key.data, sorter->key.size);
	copy_bytes(record + sizeof(header) + sorter->key.size, encoded.data, encoded.size);
	*POOL_PUSH(sorter->run_pool, sorter->entries, sorter->entry_count) = entry_of(record, position);
}

/* Returns the next `size` bytes of the run, which stay unconsumed. */
static const uint8_t *
peek(const RowSorter *sorter, RunReader *reader, size_t size)
{
	ByteBuf *buffer = &reader->buffer;
	size_t held = buffer->size - reader->consumed;

	if (held >= size)
		return buffer->data + reader->consumed;

	size_t wanted = LESSER(GREATER(size, BUFFER_BYTES) - held, reader->run.end - reader->run.start);

	if (held + wanted < size)
		fail(SQLSTATE_INTERNAL, "a run of sorted rows ends too soon");
	if (held > 0)
		memmove(buffer->data, buffer->data + reader->consumed, held);
	buffer->size = held;
	reader->consumed = 0;
	temp_file_read(sorter->file, reader->run.start, buf_extend(buffer, wanted), wanted);
	reader->run.start += wanted;
	return buffer->data;
}

/* False at the end of the run. */
static bool
read_entry(RowSorter *sorter, size_t number, SortEntry *entry)
{
	RunReader *reader = &sorter->readers[number];

	if (reader->consumed == reader->buffer.size && reader->run.start == reader->run.end)
		return false;

	size_t size = size_of_record(peek(sorter, reader, sizeof(RecordHeader)));

	*entry = entry_of(peek(sorter, reader, size), number);
	reader->consumed += size;
	return true;
}

static void
sift_down(SortEntry *heap, size_t count)
{
	SortEntry sinking = heap[0];
	size_t at = 0;

	for (size_t child; (child = 2 * at + 1) < count; at = child)
	{
		child += child + 1 < count && compare_entries(&heap[child + 1], &heap[child]) < 0;
		if (compare_entries(&sinking, &heap[child]) < 0)
			break;
		heap[at] = heap[child];
	}
	heap[at] = sinking;
}

static void
begin_merge(RowSorter *sorter, const SortedRun *runs, size_t count)
{
	forget_entries(sorter);
	sorter->readers = POOL_ARRAY(sorter->run_pool, RunReader, count);
	sorter->entries = POOL_ARRAY(sorter->run_pool, SortEntry, count);
	sorter->top_is_taken = false;
	for (size_t i = 0; i < count; i++)
	{
		sorter->readers[i] = (RunReader){.run = runs[i], .buffer = buf_new(sorter->run_pool)};
		if (read_entry(sorter, i, &sorter->entries[sorter->entry_count]))
			sorter->entry_count++;
	}
	sort_entries(sorter);
}

static const uint8_t *
next_merged(RowSorter *sorter)
{
	SortEntry *heap = sorter->entries;

	if (sorter->top_is_taken)
	{
		if (!read_entry(sorter, heap[0].position, &heap[0]))
			heap[0] = heap[--sorter->entry_count];
		sift_down(heap, sorter->entry_count);
	}
	sorter->top_is_taken = sorter->entry_count > 0;
	return sorter->top_is_taken ? heap[0].record : NULL;
}

/* Merges neighbours until there is memory to read all runs at once. */
static void
reduce_runs(RowSorter *sorter)
{
	size_t width = sorter->memory_limit / BUFFER_BYTES;

	while (sorter->run_count > width)
	{
		size_t merged = 0;

		for (size_t first = 0; first < sorter->run_count; first += width)
		{
			uint64_t start = sorter->file_size;

			begin_merge(sorter, &sorter->runs[first], LESSER(width, sorter->run_count - first));
			for (const uint8_t *record; (record = next_merged(sorter)) != NULL;)
				write_record(sorter, record);
			flush_records(sorter);
			sorter->runs[merged++] = (SortedRun){start, sorter->file_size};
		}
		sorter->run_count = merged;
	}
}

static void
finish_sorting(RowSorter *sorter)
{
	sorter->is_sorted = true;
	if (sorter->run_count == 0)
	{
		sort_entries(sorter);
		return;
	}
	spill_run(sorter);
	reduce_runs(sorter);
	begin_merge(sorter, sorter->runs, sorter->run_count);
}

const Cell *
row_sorter_next(RowSorter *sorter)
{
	const uint8_t *record = NULL;

	if (!sorter->is_sorted)
		finish_sorting(sorter);
	if (sorter->run_count > 0)
		record = next_merged(sorter);
	else if (sorter->next_entry < sorter->entry_count)
		record = sorted_record(sorter, sorter->next_entry++);
	if (record == NULL)
		return NULL;
	(void) row_decode(sorter->widths, record + sizeof(RecordHeader) + header_of(record).key_size,
					  NULL, sorter->row);
	return sorter->row;
}
