/* Checking a whole file against itself. */
#include "parquet/bloom_filter.h"
#include "parquet/rle.h"
#include "parquet/leaf_reader.h"

static bool
same_pages(const LeafReader *a, const LeafReader *b)
{
	return a->page_count == b->page_count &&
		   memcmp(a->pages, b->pages, a->page_count * sizeof(PageLocation)) == 0;
}

static bool
same_census(PageCensus a, const PageCensus *b)
{
	for (uint32_t i = 0; i < b->count; i++)
		if (!census_add(&a, b->sorts[i].type, b->sorts[i].encoding, -(int64_t) b->sorts[i].pages))
			return false;
	return a.count == 0;
}

static bool
within_bounds(const PageValues *page, const ValueStats *stats)
{
	ValueType type = page->column->ordered_as;

	for (uint32_t slot = 0; stats->has_bounds && slot < page->slots.count; slot++)
	{
		if (vector_is_null(&page->slots, slot))
			continue;

		Slice value = slot_value(&page->slots, slot);

		if (value_compare(type, value, stats->min) < 0 ||
			value_compare(type, value, stats->max) > 0)
			return false;
	}
	return true;
}

static void
verify_values(LeafReader *leaf)
{
	const ValueStats *whole = &leaf->meta->stats;
	const ValueStats *by_page = leaf_page_stats(leaf);
	bool is_known = leaf->column->ordered_as.kind != KIND_OTHER;
	PageValues *page = &leaf->decoder->page;
	ByteBuf filter = bloom_filter_read(leaf->pool, leaf->reader, leaf->meta);
	int64_t null_count = 0;

	if (leaf->reader->is_ours && by_page == NULL && leaf->meta->column_index.size > 0)
		leaf_fail_damaged(leaf, "has a malformed column index");
	for (uint32_t i = 0; i < leaf->page_count; i++)
	{
		leaf_decode_page(leaf, i, page);
		page_values_expand(page, leaf_dictionary(leaf), &leaf->decoder->spare);
		if (!bloom_filter_covers(&filter, &page->slots))
			leaf_fail_damaged(leaf, "has a value that its Bloom filter lacks");
		if (!is_known)
			continue;

		uint32_t nulls = flags_count(page->slots.nulls.data, page->slots.count);

		if (!within_bounds(page, whole))
			leaf_fail_damaged(leaf, "has a value outside its statistics");
		if (by_page != NULL &&
			(by_page[i].null_count != nulls || !within_bounds(page, by_page + i)))
			leaf_fail_damaged(leaf, "has a page that its column index misdescribes");
		null_count += nulls;
	}
	if (is_known && whole->null_count != UNKNOWN_COUNT && whole->null_count != null_count)
		leaf_fail_damaged(leaf, "has the wrong null count");
}

static void
verify_chunk(MemPool *pool, const ParquetReader *reader, int row_group, int column,
			 PageDecoder *decoder)
{
	LeafReader *scanned = leaf_open(pool, reader, row_group, column, decoder, true);
	LeafReader *leaf = scanned;

	if (scanned->meta->offset_index.size > 0)
		leaf = leaf_open(pool, reader, row_group, column, decoder, false);
	if (!same_pages(leaf, scanned))
		leaf_fail_damaged(leaf, "has pages other than those in its offset index");
	if (reader->is_ours && scanned->is_irregular)
		leaf_fail_damaged(leaf, "has pages out of order");
	if (reader->is_ours && (!same_census(leaf->meta->census, &scanned->census) ||
							leaf->meta->uncompressed_size != scanned->uncompressed_size))
		leaf_fail_damaged(leaf, "has pages other than those that the footer counts");
	leaf_dictionary(leaf);
	verify_values(leaf);
}

void
parquet_verify(MemPool *pool, const ParquetReader *reader)
{
	MemPool *file_pool = pool_create(pool);
	MemPool *chunk_pool = pool_create(file_pool);
	PageDecoder *decoder = page_decoder_create(file_pool, codec_contexts_create(file_pool));
	char magic[PARQUET_MAGIC_SIZE];

	input_read(reader->file, 0, magic, sizeof(magic));
	if (memcmp(magic, PARQUET_MAGIC, sizeof(magic)) != 0)
		fail_damaged(input_path(reader->file), "it does not start as a Parquet file does");
	for (int row_group = 0; row_group < reader->meta.row_group_count; row_group++)
		for (int column = 0; column < reader->meta.schema.count; column++)
		{
			verify_chunk(chunk_pool, reader, row_group, column, decoder);
			pool_reset(chunk_pool);
		}
	pool_destroy(file_pool);
}
