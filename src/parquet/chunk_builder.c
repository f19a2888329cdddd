/* Putting a column chunk together from new rows and from pages that are copied. */
#include "parquet/chunk_builder.h"

#include <math.h>

#include "parquet/shred.h"
#include "parquet/statistics.h"

/* Rows are a remnant if they fill less than this part of a page. */
#define REMNANT_DIVISOR 4

/* A dictionary costs time, so it has to bring a chunk below this share of its PLAIN size. */
#define WORTHWHILE_SHARE 0.8

Workspace *
workspace_create(MemPool *pool)
{
	Workspace *work = POOL_NEW(pool, Workspace);
	PageDecoder *decoder = page_decoder_create(pool, codec_contexts_create(pool));

	*work = (Workspace){
		.decoder = decoder,
		.encoder = page_encoder_new(pool, decoder->codecs),
		.dictionary = dictionary_new(pool),
		.page = page_values_new(pool),
		.pending = page_values_new(pool),
		.spare = page_values_new(pool),
		.fresh = page_values_new(pool),
		.dense = buf_new(pool),
		.indices = buf_new(pool),
	};
	return work;
}

ChunkBuilder
builder_start(const ChunkOrder *order, Workspace *work, ChunkDraft *draft, ParquetCodec codec)
{
	const ParquetColumn *column = order->column;

	*draft = (ChunkDraft){.pool = draft->pool, .bytes = draft->bytes, .meta.codec = codec};
	draft->bytes.size = 0;
	work->encoder.pages_to_store = 0;
	dictionary_reset(&work->dictionary, column->width);
	page_values_reset(&work->pending, column, false);
	return (ChunkBuilder){
		.order = order,
		.column = column,
		.work = work,
		.draft = draft,
		.page_rows = order->page_rows,
		.indexing = column->physical != PHYSICAL_BOOLEAN,
	};
}

/* Spark silently misreads a chunk in which an indexed page follows a PLAIN one. */
static void
record_page(ChunkBuilder *builder, ChunkPiece piece, uint32_t rows, bool indexed, ValueStats stats)
{
	ChunkDraft *draft = builder->draft;
	uint32_t stats_count = draft->page_count;

	if (indexed && builder->indexed_pages++ != draft->page_count)
		fail(SQLSTATE_INTERNAL, "column \"%s\" would have a dictionary page after a PLAIN page",
			 builder->column->name);
	builder->indexing &= indexed;
	piece.location.first_row = builder->rows;
	builder->rows += rows;
	*POOL_PUSH(draft->pool, draft->pages, draft->page_count) = piece;
	*POOL_PUSH(draft->pool, builder->page_stats, stats_count) = stats;
}

void
builder_copy_page(ChunkBuilder *builder, PageLocation source, uint32_t rows, bool indexed,
				  ValueStats stats)
{
	record_page(builder, (ChunkPiece){source, true}, rows, indexed, stats);
}

/* Counts the page that was encoded last. */
static ChunkPiece
account_for(ChunkDraft *draft, ParquetPageHeader header)
{
	uint32_t size = header.header_size + header.stored_size;

	if (!census_add(&draft->meta.census, header.type, header.encoding, 1))
		fail(SQLSTATE_LIMIT_EXCEEDED, "a column chunk has too many pages");
	draft->meta.uncompressed_size += header.header_size + header.uncompressed_size;
	if (header.type != PAGE_DICTIONARY)
		draft->meta.slots += header.slots;
	return (ChunkPiece){.location = {.offset = draft->bytes.size - size, .size = size}};
}

static PageContent
content_of(ChunkBuilder *builder, PageValues *page, uint32_t first, uint32_t count)
{
	DenseValues values = slots_compact(&page->slots, first, count, &builder->work->dense);

	return (PageContent){page, first, count, values, page->indexed};
}

static ValueStats
describe(ChunkBuilder *builder, const PageContent *content)
{
	const PageValues *page = content->page;
	DenseValues values = content->values;
	ValueStats stats = {.null_count = content->count - values.count, .all_null = values.count == 0};

	if (content->indexed)
		values = dictionary_note_use(&builder->work->dictionary, values);
	if (stats.all_null || !column_takes_bounds(builder->column))
		return stats;
	if (!content->indexed && page->cover.has_bounds && content->count == page->slots.count)
	{
		stats.has_bounds = true;
		stats.min = page->cover.min;
		stats.max = page->cover.max;
		stats_keep_bounds(builder->draft->pool, builder->column, &stats);
	}
	else
		stats_find_bounds(builder->draft->pool, builder->column, values, &stats);
	return stats;
}

ValueStats
builder_describe(ChunkBuilder *builder, PageValues *page)
{
	PageContent content = content_of(builder, page, 0, page->slots.count);

	return describe(builder, &content);
}

ValueStats
builder_widen(ChunkBuilder *builder, ValueStats stats, DenseValues gained, bool indexed)
{
	ValueStats parts[] = {stats, {0}};

	if (indexed)
		gained = dictionary_note_use(&builder->work->dictionary, gained);
	stats_find_bounds(builder->draft->pool, builder->column, gained, &parts[1]);
	return stats_merge(builder->column, parts, COUNT_OF(parts));
}

void
builder_add_body(ChunkBuilder *builder, Slice body, uint32_t rows, bool indexed, ValueStats stats)
{
	ChunkDraft *draft = builder->draft;
	ParquetPageHeader header = page_encode_body(&builder->work->encoder, draft->meta.codec, body,
												rows, indexed, &draft->bytes);

	record_page(builder, account_for(draft, header), rows, indexed, stats);
}

/*
 * How many distinct values to expect in a chunk, going by its first ones. A sample of n from d
 * equally likely values has about n * n / 2d repeats.
 */
static double
project_entries(double sampled, double distinct, double total)
{
	double repeats = sampled - distinct;

	if (repeats == 0)
		return total;

	double domain = sampled * sampled / (2 * repeats);

	if (repeats > distinct || total <= sampled)
		return distinct;
	return distinct - (domain - distinct) * expm1((sampled - total) / domain);
}

static bool
dictionary_pays(const ChunkBuilder *builder, const PageContent *content, bool is_first)
{
	const Vector *entries = &builder->work->dictionary.entries;

	if (entries->count <= 1)
		return true;
	if (entries->values.size > DICTIONARY_BYTES)
		return false;

	uint32_t rows = page_values_rows_in(content->page, content->first, content->count);
	double total = (double) content->values.count / rows * builder->order->rows;
	double entry_size = (double) entries->values.size / entries->count;
	double projected = entries->count;

	if (is_first)
		projected = project_entries(content->values.count, entries->count, total);
	else
		total = GREATER(total, builder->order->rows);
	return projected * entry_size + total * bits_needed((uint64_t) projected) / 8 <
		   WORTHWHILE_SHARE * total * entry_size;
}

/* Replaces the content's values with indices, unless the dictionary should not take them. */
static void
try_to_index(ChunkBuilder *builder, PageContent *content)
{
	Dictionary *dictionary = &builder->work->dictionary;
	uint32_t old_count = dictionary->entries.count;
	size_t size = content->values.count * sizeof(uint32_t);
	uint32_t *indices = scratch_room(&builder->work->indices, size);

	dictionary_intern_all(dictionary, content->values, indices);
	if (dictionary->entries.count > old_count && !dictionary_pays(builder, content, old_count == 0))
	{
		dictionary_truncate(dictionary, old_count);
		return;
	}
	content->values.bytes = slice_of(indices, size);
	content->indexed = true;
}

static void
encode_pending(ChunkBuilder *builder, uint32_t first, uint32_t count)
{
	Workspace *work = builder->work;
	ChunkDraft *draft = builder->draft;
	PageContent content = content_of(builder, &work->pending, first, count);

	check_cancel();
	if (content.values.count < count && builder->column->max_definition == 0)
		fail(SQLSTATE_DATA_EXCEPTION, "column \"%s\" is stored as required, and cannot be null",
			 builder->column->name);
	if (builder->indexing && !content.indexed)
		try_to_index(builder, &content);

	ParquetPageHeader header =
		page_encode_data(&work->encoder, draft->meta.codec, &content, &draft->bytes);

	record_page(builder, account_for(draft, header),
				page_values_rows_in(&work->pending, first, count), content.indexed,
				describe(builder, &content));
}

/* Of a run of pending slots. Indices count as their values, which is what a reader must hold. */
static size_t
plain_size(const ChunkBuilder *builder, uint32_t first, uint32_t end)
{
	const PageValues *pending = &builder->work->pending;
	const Dictionary *dictionary = &builder->work->dictionary;

	/* Nulls and empty strings must not let the levels of a page grow without bound. */
	size_t size = builder->column->max_repetition > 0 ? end - first : 0;

	if (!pending->indexed)
		return size + vector_offset(&pending->slots, end) - vector_offset(&pending->slots, first);
	/* This upper bound is as good as the sum, when it is small. */
	if (dictionary->longest * pending->slots.count < PAGE_BYTES)
		return size + dictionary->longest * (end - first);
	for (uint32_t slot = first; slot < end; slot++)
		if (!vector_is_null(&pending->slots, slot))
			size += vector_value(&dictionary->entries, page_indices(pending)[slot]).size;
	return size;
}

/* The end of a page that starts at `first`, and stops at either limit or after the row past it. */
static uint32_t
find_page_end(const ChunkBuilder *builder, uint32_t first, uint32_t rows, size_t bytes)
{
	const PageValues *pending = &builder->work->pending;
	uint32_t end = page_values_skip_rows(pending, first, rows);

	if (plain_size(builder, first, end) <= bytes)
		return end;
	end = first;
	for (size_t size = 0; size < bytes;)
	{
		uint32_t next = page_values_skip_rows(pending, end, 1);

		size += plain_size(builder, end, next);
		end = next;
	}
	return end;
}

void
builder_flush(ChunkBuilder *builder)
{
	PageValues *pending = &builder->work->pending;
	uint32_t slots = pending->slots.count;

	if (slots == 0)
		return;

	uint32_t rows =
		(uint32_t) divide_up(pending->rows, divide_up(pending->rows, builder->page_rows));
	size_t size = plain_size(builder, 0, slots);
	size_t bytes = size > PAGE_BYTES ? divide_up(size, divide_up(size, PAGE_BYTES)) : PAGE_BYTES;

	/* If there are pages enough for the bytes already, leave room for values to vary in size. */
	if (divide_up(size, PAGE_BYTES) < divide_up(pending->rows, rows))
		bytes = PAGE_BYTES;
	for (uint32_t first = 0, end; first < slots; first = end)
	{
		end = find_page_end(builder, first, rows, bytes);
		encode_pending(builder, first, end - first);
	}
	page_values_reset(pending, builder->column, false);
}

void
builder_flush_full(ChunkBuilder *builder)
{
	Workspace *work = builder->work;
	PageValues *pending = &work->pending;
	uint32_t slots = pending->slots.count;
	uint32_t first = 0;

	while (first < slots)
	{
		uint32_t end = find_page_end(builder, first, builder->page_rows, PAGE_BYTES);

		if (end == slots && page_values_rows_in(pending, first, end - first) < builder->page_rows &&
			plain_size(builder, first, end) < PAGE_BYTES)
			break;
		encode_pending(builder, first, end - first);
		first = end;
	}
	if (first == 0)
		return;
	page_values_reset(&work->spare, builder->column, pending->indexed);
	page_values_append(&work->spare, pending, first, slots - first);
	page_values_swap(pending, &work->spare);
}

bool
builder_has_remnant(const ChunkBuilder *builder)
{
	const PageValues *pending = &builder->work->pending;

	return pending->rows < builder->page_rows / REMNANT_DIVISOR &&
		   plain_size(builder, 0, pending->slots.count) < PAGE_BYTES / REMNANT_DIVISOR;
}

void
builder_add_page(ChunkBuilder *builder, PageValues *page)
{
	Workspace *work = builder->work;

	page_values_join(&work->pending, page, &work->dictionary.entries, &work->spare);
}

/* How many of `most` rows to take at once, so as not to hold much more than a page of them. */
static uint32_t
rows_within_page(const Vector *values, uint32_t first, uint32_t most)
{
	if (values->count == 1)
		return (uint32_t) LESSER(most, PAGE_BYTES / (values->values.size + LENGTH_SIZE) + 1);
	while (most > 1 &&
		   vector_offset(values, first + most) - vector_offset(values, first) > PAGE_BYTES)
		most /= 2;
	return most;
}

/* Looks one value up once for all its rows. False if they must take the ordinary way. */
static bool
index_constant(ChunkBuilder *builder, const Vector *values, uint32_t count, PageValues *page)
{
	Workspace *work = builder->work;
	const Vector *entries = &work->dictionary.entries;
	uint32_t index;

	if (values->count != 1 || vector_is_null(values, 0) || !builder->indexing ||
		!node_stores_as_is(builder->order->node) ||
		(work->pending.rows > 0 && !work->pending.indexed) ||
		(entries->count > 0 && entries->values.size + values->values.size > DICTIONARY_BYTES))
		return false;
	dictionary_intern_rows(&work->dictionary, values, 0, 1, &index);
	page_values_reset(page, builder->column, true);

	uint32_t *indices = (uint32_t *) buf_extend(&page->slots.values, count * sizeof(uint32_t));

	for (uint32_t i = 0; i < count; i++)
		indices[i] = index;
	memset(buf_extend(&page->slots.nulls, count), 0, count);
	page->rows = page->slots.count = count;
	return true;
}

void
builder_add_rows(ChunkBuilder *builder, const Vector *values, uint32_t count)
{
	const ChunkOrder *order = builder->order;
	PageValues *page = &builder->work->page;
	bool is_other = order->node->field.type.kind == KIND_OTHER;

	builder_flush_full(builder);
	for (uint32_t done = 0, taken; done < count; done += taken)
	{
		taken = LESSER(count - done, builder->page_rows - builder->work->pending.rows);
		page_values_reset(page, builder->column, false);
		if (!is_other)
			taken = rows_within_page(values, done, taken);
		if (is_other || !index_constant(builder, values, taken, page))
			shred_rows(order->node, order->leaf, values, done, taken, page);
		builder_add_page(builder, page);
		builder_flush_full(builder);
	}
}

static void
finish_statistics(ChunkBuilder *builder)
{
	const ParquetColumn *column = builder->column;
	ChunkDraft *draft = builder->draft;
	ValueStats *stats = &draft->meta.stats;

	/* Pages of such a column are copied without being counted. */
	if (column->ordered_as.kind == KIND_OTHER)
	{
		*stats = (ValueStats){.null_count = UNKNOWN_COUNT};
		return;
	}
	*stats = stats_merge(column, builder->page_stats, draft->page_count);
	stats->has_bounds &= column_takes_bounds(column);
	if (!column_takes_bounds(column) || !(stats->has_bounds || stats->all_null))
		return;

	ByteBuf index = buf_new(draft->pool);

	column_index_write(&index, column->ordered_as, builder->page_stats, draft->page_count);
	draft->column_index = buf_slice(&index);
	draft->meta.nan_free = column_is_floating(column);
}

void
builder_finish(ChunkBuilder *builder)
{
	Workspace *work = builder->work;
	ChunkDraft *draft = builder->draft;

	builder_flush(builder);
	if (builder->indexed_pages > 0 && !draft->dictionary.copied)
		draft->dictionary =
			account_for(draft, page_encode_dictionary(&work->encoder, draft->meta.codec,
													  &work->dictionary.entries, &draft->bytes));
	finish_statistics(builder);
}
