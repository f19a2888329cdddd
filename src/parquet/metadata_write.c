/* Encoding footers, page headers and page indexes. */
#include "parquet/metadata.h"

enum
{
	BOUNDARIES_UNORDERED,
	BOUNDARIES_ASCENDING,
	BOUNDARIES_DESCENDING
};

static void
write_statistics(ThriftWriter *out, const ChunkMeta *chunk)
{
	const ValueStats *stats = &chunk->stats;

	if (stats->null_count == UNKNOWN_COUNT && !stats->has_bounds)
		return;
	thrift_begin_struct(out, 12);
	if (stats->null_count != UNKNOWN_COUNT)
		thrift_write_i64(out, 3, stats->null_count);
	if (stats->has_bounds)
	{
		thrift_write_binary(out, 5, stats->max);
		thrift_write_binary(out, 6, stats->min);
		thrift_write_bool(out, 7, stats->exact);
		thrift_write_bool(out, 8, stats->exact);
	}
	if (chunk->nan_free)
		thrift_write_i64(out, 9, 0);
	thrift_end_struct(out);
}

static void
write_encodings(ThriftWriter *out, const ChunkMeta *chunk)
{
	/* The census leaves out the encodings of levels. */
	uint32_t encodings = 1U << ENCODING_RLE | (chunk->encodings & 1U << ENCODING_BIT_PACKED);

	for (uint32_t i = 0; i < chunk->census.count; i++)
		encodings |= 1U << chunk->census.sorts[i].encoding;
	thrift_begin_list(out, 2, THRIFT_I32, (size_t) __builtin_popcount(encodings));
	for (; encodings != 0; encodings &= encodings - 1)
		thrift_write_i32(out, THRIFT_ELEMENT, __builtin_ctz(encodings));
}

static void
write_census(ThriftWriter *out, const PageCensus *census)
{
	thrift_begin_list(out, 13, THRIFT_STRUCT, census->count);
	for (uint32_t i = 0; i < census->count; i++)
	{
		thrift_begin_struct(out, THRIFT_ELEMENT);
		thrift_write_i32(out, 1, census->sorts[i].type);
		thrift_write_i32(out, 2, census->sorts[i].encoding);
		thrift_write_i32(out, 3, (int32_t) census->sorts[i].pages);
		thrift_end_struct(out);
	}
}

/* An offset under this id, and a length under the next. */
static void
write_range(ThriftWriter *out, int id, FileRange range)
{
	if (range.size == 0)
		return;
	thrift_write_i64(out, id, (int64_t) range.offset);
	thrift_write_i32(out, id + 1, (int32_t) range.size);
}

static void
write_chunk(ThriftWriter *out, const ParquetColumn *column, const ChunkMeta *chunk)
{
	thrift_begin_struct(out, THRIFT_ELEMENT);
	thrift_write_i64(out, 2, 0); /* required, but deprecated */
	thrift_begin_struct(out, 3);
	thrift_write_i32(out, 1, column->physical);
	write_encodings(out, chunk);
	thrift_begin_list(out, 3, THRIFT_BINARY, (size_t) column->depth);
	for (int i = 0; i < column->depth; i++)
		thrift_write_binary(out, THRIFT_ELEMENT, column->path[i]);
	thrift_write_i32(out, 4, chunk->codec);
	thrift_write_i64(out, 5, (int64_t) chunk->slots);
	thrift_write_i64(out, 6, (int64_t) chunk->uncompressed_size);
	thrift_write_i64(out, 7, (int64_t) chunk->pages.size);
	thrift_write_encoded(out, 8, THRIFT_LIST, chunk->key_values);
	thrift_write_i64(out, 9, (int64_t) chunk->data_offset);
	if (chunk->pages.offset < chunk->data_offset)
		thrift_write_i64(out, 11, (int64_t) chunk->pages.offset);
	write_statistics(out, chunk);
	write_census(out, &chunk->census);
	write_range(out, 14, chunk->bloom_filter);
	thrift_write_encoded(out, 17, THRIFT_STRUCT, chunk->geospatial_statistics);
	thrift_end_struct(out);
	write_range(out, 4, chunk->offset_index);
	write_range(out, 6, chunk->column_index);
	thrift_end_struct(out);
}

static void
write_row_group(ThriftWriter *out, const ParquetSchema *schema, const RowGroupMeta *group)
{
	uint64_t stored_size = 0;

	thrift_begin_struct(out, THRIFT_ELEMENT);
	thrift_begin_list(out, 1, THRIFT_STRUCT, group->chunk_count);
	for (uint32_t i = 0; i < group->chunk_count; i++)
	{
		write_chunk(out, &schema->columns[i], &group->chunks[i]);
		stored_size += group->chunks[i].pages.size;
	}
	thrift_write_i64(out, 2, (int64_t) row_group_uncompressed_size(group));
	thrift_write_i64(out, 3, group->rows);
	thrift_write_encoded(out, 4, THRIFT_LIST, group->sorting_columns);
	if (group->chunk_count > 0)
		thrift_write_i64(out, 5, (int64_t) group->chunks[0].pages.offset);
	thrift_write_i64(out, 6, (int64_t) stored_size);
	thrift_end_struct(out);
}

static void
write_pairs(ThriftWriter *out, const FileMeta *meta)
{
	thrift_begin_list(out, 5, THRIFT_STRUCT, meta->pair_count);
	for (size_t i = 0; i < meta->pair_count; i++)
	{
		thrift_begin_struct(out, THRIFT_ELEMENT);
		thrift_write_binary(out, 1, meta->pairs[i].key);
		if (meta->pairs[i].value.data != NULL)
			thrift_write_binary(out, 2, meta->pairs[i].value);
		thrift_end_struct(out);
	}
}

static void
write_column_orders(ThriftWriter *out, const ParquetSchema *schema)
{
	thrift_begin_list(out, 7, THRIFT_STRUCT, (size_t) schema->count);
	for (int i = 0; i < schema->count; i++)
	{
		Slice encoded = schema->columns[i].encoded_order;

		if (encoded.size > 0)
		{
			thrift_write_encoded(out, THRIFT_ELEMENT, THRIFT_STRUCT, encoded);
			continue;
		}
		thrift_begin_struct(out, THRIFT_ELEMENT);
		thrift_begin_struct(out, ORDER_OF_TYPE);
		thrift_end_struct(out);
		thrift_end_struct(out);
	}
}

void
file_meta_write(ByteBuf *to, const FileMeta *meta)
{
	ThriftWriter out = {.out = to};

	thrift_begin_struct(&out, THRIFT_ELEMENT);
	thrift_write_i32(&out, 1, 1);
	thrift_write_encoded(&out, 2, THRIFT_LIST, meta->schema.encoded);
	thrift_write_i64(&out, 3, (int64_t) meta->rows);
	thrift_begin_list(&out, 4, THRIFT_STRUCT, (size_t) meta->row_group_count);
	for (int i = 0; i < meta->row_group_count; i++)
		write_row_group(&out, &meta->schema, &meta->row_groups[i]);
	if (meta->pair_count > 0)
		write_pairs(&out, meta);
	thrift_write_binary(&out, 6, meta->created_by);
	write_column_orders(&out, &meta->schema);
	thrift_end_struct(&out);
}

void
page_header_write(ByteBuf *to, const ParquetPageHeader *header)
{
	ThriftWriter out = {.out = to};

	thrift_begin_struct(&out, THRIFT_ELEMENT);
	thrift_write_i32(&out, 1, header->type);
	thrift_write_i32(&out, 2, (int32_t) header->uncompressed_size);
	thrift_write_i32(&out, 3, (int32_t) header->stored_size);
	thrift_write_i32(&out, 4, (int32_t) header->crc);
	thrift_begin_struct(&out, header->type == PAGE_DICTIONARY ? 7 : 5);
	thrift_write_i32(&out, 1, (int32_t) header->slots);
	thrift_write_i32(&out, 2, header->encoding);
	if (header->type != PAGE_DICTIONARY)
	{
		thrift_write_i32(&out, 3, ENCODING_RLE);
		thrift_write_i32(&out, 4, ENCODING_RLE);
	}
	thrift_end_struct(&out);
	thrift_end_struct(&out);
}

void
offset_index_write(ByteBuf *to, const PageLocation *pages, uint32_t count)
{
	ThriftWriter out = {.out = to};

	thrift_begin_struct(&out, THRIFT_ELEMENT);
	thrift_begin_list(&out, 1, THRIFT_STRUCT, count);
	for (uint32_t i = 0; i < count; i++)
	{
		thrift_begin_struct(&out, THRIFT_ELEMENT);
		thrift_write_i64(&out, 1, (int64_t) pages[i].offset);
		thrift_write_i32(&out, 2, (int32_t) pages[i].size);
		thrift_write_i64(&out, 3, pages[i].first_row);
		thrift_end_struct(&out);
	}
	thrift_end_struct(&out);
}

static int
boundary_order(ValueType type, const ValueStats *pages, uint32_t count)
{
	const ValueStats *previous = NULL;
	bool rises = false;
	bool falls = false;

	for (const ValueStats *page = pages; page < pages + count; page++)
	{
		if (page->all_null)
			continue;
		if (previous != NULL)
		{
			int by_min = value_compare(type, page->min, previous->min);
			int by_max = value_compare(type, page->max, previous->max);

			rises |= by_min > 0 || by_max > 0;
			falls |= by_min < 0 || by_max < 0;
		}
		previous = page;
	}
	if (!falls)
		return BOUNDARIES_ASCENDING;
	return rises ? BOUNDARIES_UNORDERED : BOUNDARIES_DESCENDING;
}

void
column_index_write(ByteBuf *to, ValueType type, const ValueStats *pages, uint32_t count)
{
	ThriftWriter out = {.out = to};

	thrift_begin_struct(&out, THRIFT_ELEMENT);
	thrift_begin_list(&out, 1, THRIFT_TRUE, count);
	for (uint32_t i = 0; i < count; i++)
		thrift_write_bool(&out, THRIFT_ELEMENT, pages[i].all_null);
	thrift_begin_list(&out, 2, THRIFT_BINARY, count);
	for (uint32_t i = 0; i < count; i++)
		thrift_write_binary(&out, THRIFT_ELEMENT, pages[i].all_null ? (Slice){0} : pages[i].min);
	thrift_begin_list(&out, 3, THRIFT_BINARY, count);
	for (uint32_t i = 0; i < count; i++)
		thrift_write_binary(&out, THRIFT_ELEMENT, pages[i].all_null ? (Slice){0} : pages[i].max);
	thrift_write_i32(&out, 4, boundary_order(type, pages, count));
	thrift_begin_list(&out, 5, THRIFT_I64, count);
	for (uint32_t i = 0; i < count; i++)
		thrift_write_i64(&out, THRIFT_ELEMENT, pages[i].null_count);
	thrift_end_struct(&out);
}
