/* Parsing footers, page headers and page indexes. */
#include "parquet/metadata.h"

/* No encoded struct is smaller, which bounds what the length of a list makes us allocate. */
#define LEAST_CHUNK_BYTES 16
#define LEAST_LOCATION_BYTES 7

/* Small enough that sums of offsets and sizes cannot overflow. */
#define MAX_FILE_BYTES ((uint64_t) 1 << 46)

#define FIELD_BIT(id) ((id) > 0 && (id) < 32 ? 1U << (id) : 0)

/* Rejects a struct that lacked any of the fields from `first` to `last`. */
static void
require_fields(ByteReader *in, uint32_t seen, int first, int last)
{
	uint32_t required = (2U << last) - (1U << first);

	if ((seen & required) != required)
		bytes_reject(in);
}

static uint32_t
read_count(ByteReader *in, ThriftType type)
{
	return (uint32_t) thrift_read_size(in, type, INT32_MAX);
}

static uint64_t
read_offset(ByteReader *in, ThriftType type)
{
	return thrift_read_size(in, type, MAX_FILE_BYTES);
}

static PageEncoding
read_encoding(ByteReader *in, ThriftType type)
{
	return (PageEncoding) thrift_read_size(in, type, ENCODING_LIMIT - 1);
}

/* A value that is kept as it is, and will be written again under the expected type. */
static Slice
read_encoded(ByteReader *in, ThriftType type, ThriftType expected)
{
	Slice encoded = thrift_skip(in, type);

	return type == expected ? encoded : (Slice){0};
}

static void
read_statistics(ByteReader *in, ThriftType type, ChunkMeta *chunk)
{
	Slice bounds[7] = {0}; /* by field id */
	int exact_bounds = 0;

	for (ThriftField field = thrift_read_struct(in, type); thrift_next_field(in, &field);)
	{
		if (field.id == 1 || field.id == 2 || field.id == 5 || field.id == 6)
			bounds[field.id] = thrift_read_binary(in, field.type);
		else if (field.id == 3)
			chunk->stats.null_count = thrift_read_integer(in, field.type);
		else if (field.id == 7 || field.id == 8)
			exact_bounds += thrift_read_bool(in, field.type);
		else if (field.id == 9)
			chunk->nan_free = thrift_read_integer(in, field.type) == 0;
		else
			thrift_skip(in, field.type);
	}
	chunk->signed_bounds = bounds[5].data == NULL || bounds[6].data == NULL;
	chunk->stats.max = bounds[chunk->signed_bounds ? 1 : 5];
	chunk->stats.min = bounds[chunk->signed_bounds ? 2 : 6];
	chunk->stats.has_bounds = chunk->stats.min.data != NULL && chunk->stats.max.data != NULL;
	chunk->stats.exact = exact_bounds == 2;
}

static void
read_encodings(ByteReader *in, ThriftType type, ChunkMeta *chunk)
{
	ThriftType element;

	for (uint32_t left = thrift_read_list(in, type, 1, &element); left > 0; left--)
		chunk->encodings |= 1U << read_encoding(in, element);
}

static void
read_census(ByteReader *in, ThriftType type, PageCensus *census)
{
	ThriftType element;

	for (uint32_t left = thrift_read_list(in, type, 1, &element); left > 0; left--)
	{
		EncodingCount sort = {0};

		for (ThriftField field = thrift_read_struct(in, element); thrift_next_field(in, &field);)
		{
			if (field.id == 1)
				sort.type = (ParquetPageType) read_count(in, field.type);
			else if (field.id == 2)
				sort.encoding = read_encoding(in, field.type);
			else if (field.id == 3)
				sort.pages = read_count(in, field.type);
			else
				thrift_skip(in, field.type);
		}
		if (!census_add(census, sort.type, sort.encoding, sort.pages))
			bytes_reject(in);
	}
}

static void
read_column_field(ByteReader *in, ThriftField field, ChunkMeta *chunk)
{
	switch (field.id)
	{
		case 1:
			chunk->physical = (PhysicalType) read_count(in, field.type);
			break;
		case 2:
			read_encodings(in, field.type, chunk);
			break;
		case 4:
			chunk->codec = (ParquetCodec) read_count(in, field.type);
			break;
		case 5:
			chunk->slots = read_offset(in, field.type);
			break;
		case 6:
			chunk->uncompressed_size = read_offset(in, field.type);
			break;
		case 7:
			chunk->pages.size = read_offset(in, field.type);
			break;
		case 8:
			chunk->key_values = read_encoded(in, field.type, THRIFT_LIST);
			break;
		case 9:
			chunk->data_offset = read_offset(in, field.type);
			break;
		case 11:
			chunk->pages.offset = read_offset(in, field.type);
			break;
		case 12:
			read_statistics(in, field.type, chunk);
			break;
		case 13:
			read_census(in, field.type, &chunk->census);
			break;
		case 14:
			chunk->bloom_filter.offset = read_offset(in, field.type);
			break;
		case 15:
			chunk->bloom_filter.size = read_count(in, field.type);
			break;
		case 17:
			chunk->geospatial_statistics = read_encoded(in, field.type, THRIFT_STRUCT);
			break;
		default:
			thrift_skip(in, field.type);
	}
}

static void
read_column_meta(ByteReader *in, ThriftType type, ChunkMeta *chunk)
{
	uint32_t seen = 0;

	chunk->stats.null_count = UNKNOWN_COUNT;
	for (ThriftField field = thrift_read_struct(in, type); thrift_next_field(in, &field);)
	{
		seen |= FIELD_BIT(field.id);
		read_column_field(in, field, chunk);
	}
	require_fields(in, seen, 4, 7);
	require_fields(in, seen, 9, 9);
	/* Some writers give 0 for a dictionary that is not there. */
	if (chunk->pages.offset == 0 || chunk->pages.offset > chunk->data_offset)
		chunk->pages.offset = chunk->data_offset;
}

static void
read_chunk(ByteReader *in, ThriftType type, FileMeta *meta, ChunkMeta *chunk)
{
	uint32_t seen = 0;

	for (ThriftField field = thrift_read_struct(in, type); thrift_next_field(in, &field);)
	{
		seen |= FIELD_BIT(field.id);
		if (field.id == 1)
			meta->has_external_chunks |= thrift_read_binary(in, field.type).size > 0;
		else if (field.id == 3)
			read_column_meta(in, field.type, chunk);
		else if (field.id == 4)
			chunk->offset_index.offset = read_offset(in, field.type);
		else if (field.id == 5)
			chunk->offset_index.size = read_count(in, field.type);
		else if (field.id == 6)
			chunk->column_index.offset = read_offset(in, field.type);
		else if (field.id == 7)
			chunk->column_index.size = read_count(in, field.type);
		else
			thrift_skip(in, field.type);
	}
	require_fields(in, seen, 3, 3);
}

static bool
mark_sort_keys(RowGroupMeta *group)
{
	ByteReader in = bytes_reader(group->sorting_columns);
	ThriftType element;

	for (uint32_t left = thrift_read_list(&in, THRIFT_LIST, 1, &element); left > 0; left--)
		for (ThriftField field = thrift_read_struct(&in, element); thrift_next_field(&in, &field);)
		{
			if (field.id != 1)
			{
				thrift_skip(&in, field.type);
				continue;
			}

			uint32_t column = read_count(&in, field.type);

			if (column >= group->chunk_count)
				return false;
			group->chunks[column].is_sort_key = true;
		}
	return !in.failed;
}

static void
read_row_group(MemPool *pool, ByteReader *in, ThriftType type, FileMeta *meta)
{
	RowGroupMeta *group = POOL_PUSH(pool, meta->row_groups, meta->row_group_count);
	uint32_t seen = 0;
	ThriftType element;

	for (ThriftField field = thrift_read_struct(in, type); thrift_next_field(in, &field);)
	{
		seen |= FIELD_BIT(field.id);
		if (field.id == 1)
		{
			group->chunk_count = thrift_read_list(in, field.type, LEAST_CHUNK_BYTES, &element);

			/* No schema has so many columns. */
			if (group->chunk_count > MAX_SCHEMA_FIELDS)
			{
				bytes_reject(in);
				return;
			}
			group->chunks = POOL_ARRAY(pool, ChunkMeta, group->chunk_count);
			for (uint32_t i = 0; i < group->chunk_count; i++)
				read_chunk(in, element, meta, &group->chunks[i]);
		}
		else if (field.id == 3)
			group->rows = read_count(in, field.type);
		else if (field.id == 4)
			group->sorting_columns = read_encoded(in, field.type, THRIFT_LIST);
		else
			thrift_skip(in, field.type);
	}
	require_fields(in, seen, 1, 3);
	if (group->sorting_columns.size > 0 && !mark_sort_keys(group))
		group->sorting_columns = (Slice){0};
}

static void
read_pair(MemPool *pool, ByteReader *in, ThriftType type, FileMeta *meta)
{
	FooterPair *pair = POOL_PUSH(pool, meta->pairs, meta->pair_count);

	for (ThriftField field = thrift_read_struct(in, type); thrift_next_field(in, &field);)
	{
		if (field.id == 1)
			pair->key = thrift_read_binary(in, field.type);
		else if (field.id == 2)
			pair->value = thrift_read_binary(in, field.type);
		else
			thrift_skip(in, field.type);
	}
	if (pair->key.data == NULL)
		bytes_reject(in);
}

static void
read_each(MemPool *pool, ByteReader *in, ThriftType type, FileMeta *meta,
		  void (*read)(MemPool *pool, ByteReader *in, ThriftType type, FileMeta *meta))
{
	ThriftType element;

	for (uint32_t left = thrift_read_list(in, type, 1, &element); left > 0 && !in->failed; left--)
		read(pool, in, element, meta);
}

static bool
assign_column_orders(FileMeta *meta)
{
	ByteReader in = bytes_reader(meta->column_orders);
	ThriftType element;

	if (thrift_read_list(&in, THRIFT_LIST, 1, &element) != (uint32_t) meta->schema.count)
		return false;
	for (int i = 0; i < meta->schema.count; i++)
	{
		BoundsOrder *order = &meta->schema.columns[i].order;
		const uint8_t *start = in.at;

		*order = ORDER_UNKNOWN;
		for (ThriftField member = thrift_read_struct(&in, element); thrift_next_field(&in, &member);
			 thrift_skip(&in, member.type))
			if (member.id == ORDER_OF_TYPE || member.id == ORDER_IEEE_754)
				*order = (BoundsOrder) member.id;
		meta->schema.columns[i].encoded_order = slice_of(start, (size_t) (in.at - start));
	}
	return !in.failed;
}

bool
file_meta_parse(MemPool *pool, Slice bytes, const char *path, FileMeta *meta)
{
	ByteReader in = bytes_reader(bytes);
	uint32_t seen = 0;

	*meta = (FileMeta){0};
	for (ThriftField field = {0}; thrift_next_field(&in, &field);)
	{
		seen |= FIELD_BIT(field.id);
		if (field.id == 2)
			meta->schema = parquet_schema_read(pool, &in, field.type, path);
		else if (field.id == 3)
			meta->rows = read_offset(&in, field.type);
		else if (field.id == 4)
			read_each(pool, &in, field.type, meta, read_row_group);
		else if (field.id == 5)
			read_each(pool, &in, field.type, meta, read_pair);
		else if (field.id == 6)
			meta->created_by = thrift_read_binary(&in, field.type);
		else if (field.id == 7)
			meta->column_orders = read_encoded(&in, field.type, THRIFT_LIST);
		else
			thrift_skip(&in, field.type);
	}
	require_fields(&in, seen, 2, 4);
	meta->is_encrypted = (seen & FIELD_BIT(8)) != 0;
	return !in.failed && (meta->column_orders.size == 0 || assign_column_orders(meta));
}

bool
file_meta_find_value(Slice start, size_t least_size, PairPlace *place)
{
	ByteReader in = bytes_reader(start);
	ThriftField field = {0};
	ThriftType element;

	while (thrift_next_field(&in, &field) && field.id != 5)
		thrift_skip(&in, field.type);
	if (field.id != 5)
		return false;
	for (uint32_t pair = 0, count = thrift_read_list(&in, field.type, 1, &element);
		 pair < count && !in.failed; pair++)
		for (field = thrift_read_struct(&in, element); thrift_next_field(&in, &field);
			 thrift_skip(&in, field.type))
		{
			ByteReader after = in;
			uint64_t size = bytes_take_varint(&after);

			if (field.id != 2 || field.type != THRIFT_BINARY || after.failed || size < least_size)
				continue;
			*place = (PairPlace){
				pair, (size_t) (in.at - start.data), {(uint64_t) (after.at - start.data), size}};
			return true;
		}
	return false;
}

/* A version 1 data page and a dictionary page start their own structs alike. */
static void
read_v1_header(ByteReader *in, ThriftType type, ParquetPageHeader *header, bool has_levels)
{
	uint32_t seen = 0;

	for (ThriftField field = thrift_read_struct(in, type); thrift_next_field(in, &field);)
	{
		seen |= FIELD_BIT(field.id);
		if (field.id == 1)
			header->slots = read_count(in, field.type);
		else if (field.id == 2)
			header->encoding = read_encoding(in, field.type);
		else if (field.id == 3 && has_levels)
			header->definition_encoding = read_encoding(in, field.type);
		else if (field.id == 4 && has_levels)
			header->repetition_encoding = read_encoding(in, field.type);
		else
			thrift_skip(in, field.type);
	}
	require_fields(in, seen, 1, has_levels ? 4 : 2);
	header->has_statistics = (seen & FIELD_BIT(5)) != 0;
}

static void
read_v2_header(ByteReader *in, ThriftType type, ParquetPageHeader *header)
{
	uint32_t seen = 0;

	for (ThriftField field = thrift_read_struct(in, type); thrift_next_field(in, &field);)
	{
		seen |= FIELD_BIT(field.id);
		if (field.id == 1)
			header->slots = read_count(in, field.type);

		else if (field.id == 4)
			header->encoding = read_encoding(in, field.type);
		else if (field.id == 5)
			header->definition_size = read_count(in, field.type);
		else if (field.id == 6)
			header->repetition_size = read_count(in, field.type);
		else if (field.id == 7)
			header->is_compressed = thrift_read_bool(in, field.type);
		else
			thrift_skip(in, field.type);
	}
	require_fields(in, seen, 1, 6);
	header->has_statistics = (seen & FIELD_BIT(8)) != 0;
}

bool
page_header_parse(Slice bytes, ParquetPageHeader *header)
{
	ByteReader in = bytes_reader(bytes);
	uint32_t seen = 0;
	uint32_t type = 0;

	*header = (ParquetPageHeader){.is_compressed = true};
	for (ThriftField field = {0}; thrift_next_field(&in, &field);)
	{
		seen |= FIELD_BIT(field.id);
		if (field.id == 1)
			type = read_count(&in, field.type);
		else if (field.id == 2)
			header->uncompressed_size = read_count(&in, field.type);
		else if (field.id == 3)
			header->stored_size = read_count(&in, field.type);
		else if (field.id == 4)
			header->crc = (uint32_t) thrift_read_integer(&in, field.type);
		else if (field.id == 5 || field.id == 7)
			read_v1_header(&in, field.type, header, field.id == 5);
		else if (field.id == 8)
			read_v2_header(&in, field.type, header);
		else
			thrift_skip(&in, field.type);
	}
	require_fields(&in, seen, 1, 3);
	header->type = type < PAGE_TYPE_LIMIT ? (ParquetPageType) type : PAGE_INDEX;
	/* The structs of the page types follow each other from field 5 on. */
	if (header->type != PAGE_INDEX)
		require_fields(&in, seen, 5 + (int) type, 5 + (int) type);
	header->has_crc = (seen & FIELD_BIT(4)) != 0;
	header->header_size = (uint32_t) (in.at - bytes.data);
	return !in.failed;
}

static PageLocation
read_location(ByteReader *in, ThriftType type)
{
	PageLocation page = {0};

	for (ThriftField field = thrift_read_struct(in, type); thrift_next_field(in, &field);)
	{
		if (field.id == 1)
			page.offset = read_offset(in, field.type);
		else if (field.id == 2)
			page.size = read_count(in, field.type);
		else if (field.id == 3)
			page.first_row = read_count(in, field.type);
		else
			thrift_skip(in, field.type);
	}
	return page;
}

bool
offset_index_parse(MemPool *pool, Slice bytes, PageLocation **pages, uint32_t *count)
{
	ByteReader in = bytes_reader(bytes);
	ThriftType element;

	*count = 0;
	for (ThriftField field = {0}; thrift_next_field(&in, &field);)
	{
		if (field.id != 1)
		{
			thrift_skip(&in, field.type);
			continue;
		}
		*count = thrift_read_list(&in, field.type, LEAST_LOCATION_BYTES, &element);
		*pages = POOL_ARRAY(pool, PageLocation, *count + 1);
		for (uint32_t i = 0; i < *count; i++)
			(*pages)[i] = read_location(&in, element);
	}
	return !in.failed && *count > 0;
}

static void
read_page_list(ByteReader *in, ThriftField field, ValueStats *pages, uint32_t count)
{
	ThriftType element;

	if (thrift_read_list(in, field.type, 1, &element) != count)
		bytes_reject(in);
	for (uint32_t i = 0; i < count && !in->failed; i++)
	{
		if (field.id == 1)
		{
			pages[i].all_null = bytes_take_byte(in) == THRIFT_TRUE;
			pages[i].has_bounds = !pages[i].all_null;
		}
		else if (field.id == 2)
			pages[i].min = thrift_read_binary(in, element);
		else if (field.id == 3)
			pages[i].max = thrift_read_binary(in, element);
		else
			pages[i].null_count = thrift_read_integer(in, element);
	}
}

bool
column_index_parse(Slice bytes, ValueStats *pages, uint32_t count)
{
	ByteReader in = bytes_reader(bytes);
	uint32_t seen = 0;

	for (uint32_t i = 0; i < count; i++)
		pages[i] = (ValueStats){.null_count = UNKNOWN_COUNT};
	for (ThriftField field = {0}; thrift_next_field(&in, &field);)
	{
		seen |= FIELD_BIT(field.id);
		if ((field.id >= 1 && field.id <= 3) || field.id == 5)
			read_page_list(&in, field, pages, count);
		else
			thrift_skip(&in, field.type);
	}
	require_fields(&in, seen, 1, 4);
	return !in.failed;
}
