/* Making one column chunk of a new row group, with as many of the old pages as can be kept. */
#include "parquet/splice.h"

#include "parquet/bloom_filter.h"
#include "parquet/page_overwrite.h"
#include "parquet/shred.h"
#include "parquet/leaf_reader.h"
#include "parquet/statistics.h"

/* Updates may grow a dictionary well past the size of a new one, so that rebuilding stays rare. */
#define GROWN_DICTIONARY_BYTES (2 * DICTIONARY_BYTES)

/* Fewer unused entries than this are not worth a rebuild. */
#define TOLERATED_DEAD_ENTRIES 256

/* A chunk may have this many times the pages that it needs, and a few more. */
#define TOLERATED_PAGE_FACTOR 4

typedef struct Splice
{
	const ChunkOrder *order;
	LeafReader *source;
	Workspace *work;
	ChunkDraft *draft;
	ChunkBuilder builder;
	PageRows edited; /* these two are of the current page */
	PageRows deleted;
	bool has_dictionary; /* the builder has the source's entries, or what replaces them */
	bool is_refilled;    /* the one entry is replaced */
	ValueStats refilled_stats;
	bool gained_values;
	uint32_t *unread_pages; /* indexed pages whose old entries were not noted */
	uint32_t unread_count;
} Splice;

/* Moves on to the rows of the list that fall in a page. */
static void
advance_to_page(PageRows *window, const uint32_t *rows, uint32_t count, const PageLocation *page)
{
	uint32_t low = window->skipped + window->count;

	window->skipped = low;
	for (uint32_t high = count; low < high;)
	{
		uint32_t middle = low + (high - low) / 2;

		if (rows[middle] < page[1].first_row)
			low = middle + 1;
		else
			high = middle;
	}
	window->count = low - window->skipped;
	window->rows = window->count > 0 ? rows + window->skipped : NULL;
	window->first_row = page->first_row;
}

static void
enter_page(Splice *splice, uint32_t page)
{
	const ChunkOrder *order = splice->order;
	const PageLocation *location = &splice->source->pages[page];

	advance_to_page(&splice->edited, order->edit.rows, order->edit.fill ? 0 : order->edit.count,
					location);
	advance_to_page(&splice->deleted, order->deleted_rows, order->deleted_count, location);
}

static uint32_t
rows_of_page(const LeafReader *source, uint32_t page)
{
	return source->pages[page + 1].first_row - source->pages[page].first_row;
}

static Splice
start_splice(const ChunkOrder *order, LeafReader *source, Workspace *work, ChunkDraft *draft)
{
	ParquetCodec codec = order->codec;

	if (source != NULL && codec_can_compress(source->meta->codec))
		codec = source->meta->codec;
	return (Splice){
		.order = order,
		.source = source,
		.work = work,
		.draft = draft,
		.builder = builder_start(order, work, draft, codec),
	};
}

/* Returns whether the current page, which is in the workspace, has changed. */
static bool
apply_edit(const Splice *splice)
{
	const ChunkOrder *order = splice->order;
	Workspace *work = splice->work;
	PageRows edited = splice->edited;

	if (edited.count == 0)
		return false;
	if (node_stores_as_is(order->node))
	{
		if (page_holds_values(&work->page, edited, order->edit.values, &work->dictionary.entries))
			return false;
		page_patch(&work->page, edited, order->edit.values, &work->dictionary, &work->spare);
		return true;
	}
	page_values_reset(&work->fresh, order->column, false);
	shred_rows(order->node, order->leaf, order->edit.values, edited.skipped, edited.count,
			   &work->fresh);
	return page_replace_rows(&work->page, edited, &work->fresh, &work->dictionary, &work->spare);
}

/* Keeps no page: the old rows, if they matter, go through the builder as new ones do. */
static void
encode_chunk(const ChunkOrder *order, LeafReader *source, Workspace *work, ChunkDraft *draft)
{
	Splice splice = start_splice(order, source, work, draft);
	bool reads_source = source != NULL && !order->edit.fill;
	ByteBuf bloom_bits = {0};

	if (reads_source && order->afresh && bloom_filter_is_due(order))
		bloom_bits = bloom_filter_start(draft->pool, source->meta->slots + order->appended_count);

	for (uint32_t page = 0; reads_source && page < source->page_count; page++)
	{
		enter_page(&splice, page);
		if (splice.deleted.count == rows_of_page(source, page))
			continue;
		leaf_decode_page(source, page, &work->page);
		page_values_expand(&work->page, &work->decoder->dictionary, &work->spare);
		apply_edit(&splice);
		page_remove_rows(&work->page, splice.deleted, &work->spare);
		if (bloom_bits.size > 0)
			bloom_filter_add_slots(&bloom_bits, &work->page.slots);
		builder_add_page(&splice.builder, &work->page);
		builder_flush_full(&splice.builder);
	}
	if (order->edit.fill)
		builder_add_rows(&splice.builder, order->edit.values, order->rows);
	else
		builder_add_rows(&splice.builder, order->appended, order->appended_count);
	builder_finish(&splice.builder);
	if (bloom_bits.size > 0)
	{
		bloom_filter_add_rows(&bloom_bits, order, order->appended, order->appended_count,
							  &work->page);
		bloom_filter_finish(&bloom_bits, draft);
	}
	if (source != NULL)
		draft->meta.key_values = source->meta->key_values;
}

static ChunkPiece
copied_dictionary(const LeafReader *source)
{
	FileRange range = source->dictionary;

	return (ChunkPiece){{.offset = range.offset, .size = (uint32_t) range.size}, true};
}

static void
copy_chunk(LeafReader *source, ChunkDraft *draft)
{
	*draft = (ChunkDraft){
		.pool = draft->pool,
		.bytes = draft->bytes,
		.meta = *source->meta,
		.dictionary = copied_dictionary(source),
		.pages = POOL_ARRAY(draft->pool, ChunkPiece, source->page_count),
		.page_count = source->page_count,
	};
	draft->meta.census = source->census;
	draft->meta.uncompressed_size = source->uncompressed_size;
	if (!source->reader->is_ours && leaf_page_stats(source) == NULL)
		draft->meta.column_index.size = 0;
	for (uint32_t page = 0; page < source->page_count; page++)
		draft->pages[page] = (ChunkPiece){source->pages[page], true};
}

static void
inherit_dictionary(Splice *splice)
{
	if (!splice->has_dictionary)
		dictionary_inherit(&splice->work->dictionary, leaf_dictionary(splice->source));
	splice->has_dictionary = true;
}

/* Takes a page that is not kept out of the totals. False if they did not have it. */
static bool
forget_page(ChunkMeta *meta, const ParquetPageHeader *header)
{
	uint64_t size = (uint64_t) header->header_size + header->uncompressed_size;
	uint32_t slots = header->type == PAGE_DICTIONARY ? 0 : header->slots;

	if (size > meta->uncompressed_size || slots > meta->slots)
		return false;
	meta->uncompressed_size -= size;
	meta->slots -= slots;
	return census_add(&meta->census, header->type, header->encoding, -1);
}

/* NULL if the page must be decoded to learn them. */
static const ValueStats *
known_stats(Splice *splice, uint32_t page)
{
	static const ValueStats not_kept = {0};

	if (splice->order->column->ordered_as.kind == KIND_OTHER)
		return &not_kept;
	if (splice->is_refilled)
		return &splice->refilled_stats;

	const ValueStats *stats = leaf_page_stats(splice->source);

	return stats != NULL ? &stats[page] : NULL;
}

static void
keep_page(Splice *splice, uint32_t page, ValueStats stats)
{
	const LeafReader *source = splice->source;

	builder_copy_page(&splice->builder, source->pages[page], rows_of_page(source, page),
					  page < source->indexed_pages, stats);
}

static void
note_unread(Splice *splice, uint32_t page)
{
	if (page < splice->source->indexed_pages)
		splice->unread_pages[splice->unread_count++] = page;
}

static void
keep_page_unread(Splice *splice, uint32_t page, ValueStats stats)
{
	note_unread(splice, page);
	keep_page(splice, page, stats);
}

static bool
takes_appended_rows(const Splice *splice, uint32_t page)
{
	const LeafReader *source = splice->source;

	return splice->order->appended_count > 0 && page == source->page_count - 1 &&
		   rows_of_page(source, page) - splice->deleted.count < splice->order->page_rows &&
		   source->pages[page].size < PAGE_BYTES / 2;
}

/* Widening the old bounds of strings is cheaper than comparing every value, while many remain. */
static void
lend_bounds(const Splice *splice, const ValueStats *stats, PageValues *values)
{
	if (stats != NULL && !values->indexed && values->slots.width == 0 &&
		splice->edited.count + splice->deleted.count <= values->rows - values->rows / 4)
		values->cover = *stats;
}

/* For a page of which only the outline is in the workspace. */
static Overwriting
overwrite_page(Splice *splice, uint32_t page, const EncodedPage *encoded, const ValueStats *stats)
{
	Workspace *work = splice->work;
	bool indexed = work->page.indexed;
	PageOverwrite job = {.page = encoded,
						 .outline = &work->page,
						 .edited = splice->edited,
						 .values = splice->order->edit.values,
						 .stats = stats,
						 .dictionary = &work->dictionary,
						 .places = &work->indices,
						 .dense = &work->dense};
	Overwriting outcome = page_overwrite(&job);

	if (outcome == PAGE_HOLDS_VALUES)
		keep_page_unread(splice, page, *stats);
	if (outcome != PAGE_OVERWRITTEN)
		return outcome;

	ValueStats new_stats;

	if (job.may_narrow)
	{
		leaf_decode_values(splice->source, page, encoded, &work->dictionary.entries, &work->page);
		new_stats = builder_describe(&splice->builder, &work->page);
	}
	else
	{
		new_stats = builder_widen(&splice->builder, *stats, job.written, indexed);
		note_unread(splice, page);
	}
	builder_add_body(&splice->builder, encoded->body, encoded->header.slots, indexed, new_stats);
	return outcome;
}

/* For a page that is not kept. False if the chunk turns out to need encoding afresh. */
static bool
replace_page(Splice *splice, const ParquetPageHeader *header, bool gained_values)
{
	if (gained_values && encoding_is_indexed(header->encoding) &&
		splice->work->dictionary.entries.values.size > GROWN_DICTIONARY_BYTES)
		return false;
	splice->gained_values |= gained_values;
	return forget_page(&splice->draft->meta, header);
}

/* False as above. */
static bool
splice_page(Splice *splice, uint32_t page)
{
	ChunkBuilder *builder = &splice->builder;
	Workspace *work = splice->work;
	PageValues *values = &work->page;
	const ValueStats *stats = known_stats(splice, page);
	bool indexed = page < splice->source->indexed_pages;
	bool is_extended = takes_appended_rows(splice, page);
	bool is_reshaped = splice->deleted.count > 0 || work->pending.rows > 0 || is_extended;

	if (!is_reshaped && splice->edited.count == 0 && stats != NULL)
	{
		keep_page_unread(splice, page, *stats);
		return true;
	}

	EncodedPage encoded;
	bool is_outlined =
		!is_reshaped && stats != NULL && stats->has_bounds &&
		node_stores_as_is(splice->order->node) &&
		page_may_be_overwritten(splice->order->column, indexed, rows_of_page(splice->source, page),
								splice->edited) &&
		leaf_outline_page(splice->source, page, values, &encoded);

	if (!is_outlined)
		encoded.header = leaf_decode_page(splice->source, page, values);
	if (values->indexed != indexed)
		return false;
	if (indexed)
		inherit_dictionary(splice);
	builder->indexing &= indexed;
	if (is_outlined)
	{
		Overwriting outcome = overwrite_page(splice, page, &encoded, stats);

		if (outcome != PAGE_NOT_OVERWRITTEN)
			return outcome == PAGE_HOLDS_VALUES || replace_page(splice, &encoded.header, true);
		leaf_decode_values(splice->source, page, &encoded, &work->decoder->dictionary, values);
	}
	lend_bounds(splice, stats, values);

	bool changed = apply_edit(splice);

	if (!changed && !is_reshaped)
	{
		if (stats != NULL)
			keep_page_unread(splice, page, *stats);
		else
			keep_page(splice, page, builder_describe(builder, values));
		return true;
	}
	if (!replace_page(splice, &encoded.header, changed))
		return false;
	page_remove_rows(values, splice->deleted, &work->spare);
	builder_add_page(builder, values);
	if (!is_extended && !(is_reshaped && builder_has_remnant(builder)))
		builder_flush(builder);
	return true;
}

static bool
is_mostly_dead(const Dictionary *dictionary, uint64_t unread_values)
{
	uint64_t most_used = dictionary_used_entries(dictionary) + unread_values;

	return dictionary->entries.count > 2 * most_used + TOLERATED_DEAD_ENTRIES;
}

/*
 * Any entry may be in use in a page that was copied unread. Such pages are read only when the
 * dictionary has passed a power of two, which spreads the cost over the splices that grew it.
 */
static bool
dictionary_needs_rebuilding(Splice *splice)
{
	const Dictionary *dictionary = &splice->work->dictionary;
	LeafReader *source = splice->source;
	uint64_t unread_values = 0;

	if (!splice->has_dictionary || dictionary->entries.count <= TOLERATED_DEAD_ENTRIES)
		return false;
	if (bits_needed(dictionary->entries.count) == bits_needed(source->dictionary_header.slots))
	{
		for (uint32_t i = 0; i < splice->unread_count; i++)
			unread_values += rows_of_page(source, splice->unread_pages[i]);
		/* A row of a repeated column may hold any number of values. */
		return (unread_values == 0 || source->column->max_repetition == 0) &&
			   is_mostly_dead(dictionary, unread_values);
	}
	for (uint32_t i = 0; i < splice->unread_count && is_mostly_dead(dictionary, 0); i++)
	{
		leaf_decode_page(source, splice->unread_pages[i], &splice->work->page);
		builder_describe(&splice->builder, &splice->work->page);
	}
	return is_mostly_dead(dictionary, 0);
}

/* Keeps the stored dictionary if it is still the right one. False as for splice_page(). */
static bool
settle_dictionary(Splice *splice)
{
	LeafReader *source = splice->source;

	if (source->dictionary.size == 0)
		return true;
	if (splice->builder.indexed_pages > 0 && !splice->is_refilled &&
		(!splice->has_dictionary ||
		 splice->work->dictionary.entries.count == source->dictionary_header.slots))
	{
		splice->draft->dictionary = copied_dictionary(source);
		return true;
	}
	return forget_page(&splice->draft->meta, &source->dictionary_header);
}

/* Every index is 0 already, so a new entry changes every row. */
static void
refill_dictionary(Splice *splice)
{
	Workspace *work = splice->work;
	const Vector *value = splice->order->edit.values;
	uint32_t index;

	if (slice_equal(slot_value(leaf_dictionary(splice->source), 0), vector_value(value, 0)))
		return;
	dictionary_intern_rows(&work->dictionary, value, 0, 1, &index);
	page_values_reset(&work->page, splice->order->column, false);
	page_values_import(&work->page, value, 0, 1);
	splice->refilled_stats = builder_describe(&splice->builder, &work->page);
	splice->has_dictionary = splice->is_refilled = splice->gained_values = true;
}

static void
append_rows(Splice *splice)
{
	const ChunkOrder *order = splice->order;

	if (order->appended_count == 0)
		return;
	if (splice->builder.indexing)
		inherit_dictionary(splice);
	builder_add_rows(&splice->builder, order->edit.fill ? order->edit.values : order->appended,
					 order->appended_count);
	splice->gained_values = true;
}

/* False, with the draft in any state, if the chunk turns out to need encoding afresh. */
static bool
splice_pages(const ChunkOrder *order, LeafReader *source, Workspace *work, ChunkDraft *draft)
{
	Splice splice = start_splice(order, source, work, draft);

	draft->meta.census = source->census;
	draft->meta.uncompressed_size = source->uncompressed_size;
	draft->meta.slots = source->meta->slots;
	draft->meta.encodings = source->meta->encodings;
	draft->meta.key_values = source->meta->key_values;
	splice.unread_pages = POOL_ARRAY(draft->pool, uint32_t, source->indexed_pages);
	if (order->edit.fill)
		refill_dictionary(&splice);
	for (uint32_t page = 0; page < source->page_count; page++)
	{
		enter_page(&splice, page);
		if (!splice_page(&splice, page))
			return false;
	}
	append_rows(&splice);
	builder_flush(&splice.builder);
	if (!splice.gained_values && order->deleted_count == 0)
	{
		copy_chunk(source, draft);
		return true;
	}
	if (dictionary_needs_rebuilding(&splice) || !settle_dictionary(&splice))
		return false;
	builder_finish(&splice.builder);
	/* Removed values only cause false positives. */
	if (!splice.gained_values)
		draft->meta.bloom_filter = source->meta->bloom_filter;
	return true;
}

/* Statistics in page headers would go on naming the old value. */
static bool
can_refill(const ChunkOrder *order, LeafReader *source)
{
	return node_stores_as_is(order->node) && !vector_is_null(order->edit.values, 0) &&
		   source->indexed_pages == source->page_count && source->meta->stats.null_count == 0 &&
		   !source->has_header_statistics && leaf_dictionary(source)->count == 1;
}

static bool
can_splice(const ChunkOrder *order, LeafReader *source)
{
	uint64_t needed_pages =
		source->rows / order->page_rows + source->uncompressed_size / PAGE_BYTES + 2;

	/* Wide values that repeat need many pages, though those are small. */
	if (source->page_count > TOLERATED_PAGE_FACTOR * needed_pages && source->indexed_pages > 0)
	{
		const Vector *entries = leaf_dictionary(source);

		needed_pages +=
			entries->values.size / GREATER(entries->count, 1) * source->rows / PAGE_BYTES;
	}
	if (!codec_can_compress(source->meta->codec) ||
		source->page_count > TOLERATED_PAGE_FACTOR * needed_pages ||
		(order->column->physical == PHYSICAL_BOOLEAN && source->indexed_pages > 0))
		return false;
	if (order->edit.fill)
		return can_refill(order, source);
	/* While a chunk is one growing page, whether to have a dictionary is decided anew each time. */
	return source->page_count > 1 || order->appended_count == 0 || source->rows >= order->page_rows;
}

void
splice_chunk(const ChunkOrder *order, Workspace *work, ChunkDraft *draft)
{
	pool_reset(draft->pool);
	if (order->source == NULL)
	{
		encode_chunk(order, NULL, work, draft);
		return;
	}

	/* Only our own footers are known to describe their pages well enough to copy them unseen. */
	bool scan = !order->source->is_ours || order->edit.fill;
	LeafReader *source = leaf_open(draft->pool, order->source, order->row_group, order->source_leaf,
								   work->decoder, scan);
	bool keeps_pages = !order->reencode && !order->source->needs_old_name &&
					   !source->is_irregular && source->page_count > 0;
	bool is_touched = order->edit.fill || order->edit.count > 0 || order->deleted_count > 0 ||
					  order->appended_count > 0;

	if (keeps_pages && !is_touched)
		copy_chunk(source, draft);
	else if (!keeps_pages || !can_splice(order, source) ||
			 !splice_pages(order, source, work, draft))
		encode_chunk(order, source, work, draft);
}
