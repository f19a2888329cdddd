/* Probing, extending and building Parquet's split-block Bloom filters. */
#include "parquet/bloom_filter.h"

#include <xxhash.h>

#include "parquet/shred.h"
#include "parquet/leaf_reader.h"

#define BLOCK_WORDS 8
#define BLOCK_BYTES (BLOCK_WORDS * sizeof(uint32_t))

/* Of a filter that we build. One that another writer made may be larger. */
#define MAX_FILTER_BYTES (16 * MEGABYTE)
#define MAX_HEADER_BYTES 64

/* At first half the bits at most are set, for 1% of false positives; at last there are 3%. */
#define BITS_PER_VALUE 12
#define NEW_FILL 0.5
#define WORN_FILL 0.62

#define ROWS_AT_ONCE 1024

static size_t
block_offset(uint64_t hash, size_t filter_size)
{
	return ((hash >> 32) * (filter_size / BLOCK_BYTES) >> 32) * BLOCK_BYTES;
}

static uint32_t
bit_in_word(uint64_t hash, size_t word)
{
	static const uint32_t salts[BLOCK_WORDS] = {0x47b6137bU, 0x44974d91U, 0x8824ad5bU, 0xa2b7289dU,
												0x705495c7U, 0x2df1424bU, 0x9efc4947U, 0x5c6bfb31U};

	return 1U << ((uint32_t) hash * salts[word] >> 27);
}

static uint64_t
hash_value(Slice stored)
{
	return XXH64(stored.data, stored.size, 0);
}

/* The size of the bits, or 0 unless the algorithm, hash and compression are the first of each. */
static uint64_t
read_header(ByteReader *in)
{
	uint64_t size = 0;
	int known = 0;

	for (ThriftField field = {0}; thrift_next_field(in, &field);)
	{
		if (field.id == 1)
			size = thrift_read_size(in, field.type, INT32_MAX);
		else if (field.id >= 2 && field.id <= 4)
			for (ThriftField member = thrift_read_struct(in, field.type);
				 thrift_next_field(in, &member); thrift_skip(in, member.type))
				known |= (member.id == 1) << (field.id - 2);
		else
			thrift_skip(in, field.type);
	}
	return in->failed || known != 7 || size % BLOCK_BYTES != 0 ? 0 : size;
}

/* Empty if the chunk has no filter that we can use. Older footers do not give its length. */
static FileRange
locate_bits(const ParquetReader *reader, const ChunkMeta *chunk)
{
	FileRange whole = chunk->bloom_filter;
	uint8_t header[MAX_HEADER_BYTES] = {0};

	if (whole.offset == 0)
		return (FileRange){0};

	uint64_t room = whole.size > 0 ? whole.size : reader->footer_offset - whole.offset;
	ByteReader in = bytes_reader(slice_of(header, LESSER(room, sizeof(header))));

	input_read(reader->file, whole.offset, header, bytes_left(&in));

	uint64_t size = read_header(&in);
	uint64_t header_size = (uint64_t) (in.at - header);

	if (whole.size > 0 ? header_size + size != room : header_size + size > room)
		return (FileRange){0};
	return (FileRange){whole.offset + header_size, size};
}

static bool
block_has(const uint8_t *block, uint64_t hash)
{
	for (size_t word = 0; word < BLOCK_WORDS; word++)
		if ((load_u32(block + word * sizeof(uint32_t)) & bit_in_word(hash, word)) == 0)
			return false;
	return true;
}

static bool
probe(const ParquetReader *reader, FileRange bits, Slice stored)
{
	uint64_t hash = hash_value(stored);
	uint8_t block[BLOCK_BYTES];

	input_read(reader->file, bits.offset + block_offset(hash, bits.size), block, sizeof(block));
	return block_has(block, hash);
}

ByteBuf
bloom_filter_read(MemPool *pool, const ParquetReader *reader, const ChunkMeta *chunk)
{
	FileRange range = locate_bits(reader, chunk);
	ByteBuf bits = buf_new(pool);

	if (range.size > 0)
		input_read(reader->file, range.offset, buf_extend(&bits, range.size), range.size);
	return bits;
}

bool
bloom_filter_covers(const ByteBuf *bits, const Vector *slots)
{
	for (uint32_t slot = 0; bits->size > 0 && slot < slots->count; slot++)
	{
		if (vector_is_null(slots, slot))
			continue;

		uint64_t hash = hash_value(slot_value(slots, slot));

		if (!block_has(bits->data + block_offset(hash, bits->size), hash))
			return false;
	}
	return true;
}

/* Zero and NaN are equal to values with other bytes. */
static bool
has_twin(ValueType type, Slice value)
{
	if (type.kind == KIND_FLOAT)
		return load_u32(value.data) << 1 == 0 || load_u32(value.data) << 1 > 0xffU << 24;
	return type.kind == KIND_DOUBLE &&
		   (load_u64(value.data) << 1 == 0 || load_u64(value.data) << 1 > 0x7ffULL << 53);
}

bool
parquet_chunk_may_contain(MemPool *pool, const ParquetReader *reader, int row_group, int column,
						  const Slice *values, size_t count)
{
	const SchemaNode *node = reader->columns[column].node;

	if (node == NULL || node->children != NULL || reader->columns[column].needs_conversion ||
		layout_is_ambiguous(&node->layout))
		return true;

	FileRange bits =
		locate_bits(reader, &reader->meta.row_groups[row_group].chunks[node->first_leaf]);
	ByteBuf stored = buf_new(pool);
	bool found = bits.size == 0;

	for (size_t i = 0; i < count && !found; i++)
	{
		stored.size = 0;
		found = has_twin(node->field.type, values[i]) ||
				(layout_store(&node->layout, values[i], &stored) &&
				 probe(reader, bits, buf_slice(&stored)));
	}
	buf_release(&stored);
	return found;
}

static size_t
size_for(uint64_t values)
{
	size_t size = BLOCK_BYTES;

	while (size < MAX_FILTER_BYTES && size * 8 < values * BITS_PER_VALUE)
		size *= 2;
	return size;
}

ByteBuf
bloom_filter_start(MemPool *pool, uint64_t most_values)
{
	ByteBuf bits = buf_new(pool);
	size_t size = size_for(most_values);

	memset(buf_extend(&bits, size), 0, size);
	return bits;
}

void
bloom_filter_add_slots(ByteBuf *bits, const Vector *slots)
{
	for (uint32_t slot = 0; slot < slots->count; slot++)
	{
		if (vector_is_null(slots, slot))
			continue;

		uint64_t hash = hash_value(slot_value(slots, slot));
		uint32_t *block = (uint32_t *) (bits->data + block_offset(hash, bits->size));

		for (size_t word = 0; word < BLOCK_WORDS; word++)
			block[word] |= bit_in_word(hash, word);
	}
}

void
bloom_filter_add_rows(ByteBuf *bits, const ChunkOrder *order, const Vector *values, uint32_t count,
					  PageValues *scratch)
{
	if (count == 0 || order->node->field.type.kind == KIND_OTHER)
		return;
	count = LESSER(count, values->count);
	for (uint32_t first = 0; first < count; first += ROWS_AT_ONCE)
	{
		page_values_reset(scratch, order->column, false);
		shred_rows(order->node, order->leaf, values, first, LESSER(count - first, ROWS_AT_ONCE),
				   scratch);
		bloom_filter_add_slots(bits, &scratch->slots);
	}
}

static double
fill_of(const ByteBuf *bits)
{
	uint64_t set = 0;

	for (size_t at = 0; at < bits->size; at += sizeof(uint64_t))
		set += (uint64_t) __builtin_popcountll(load_u64(bits->data + at));
	return (double) set / ((double) bits->size * 8);
}

/*
 * A hash picks its block by its highest bits, so neighbours merge into a filter of half the size.
 */
static void
shrink_to_fit(ByteBuf *bits)
{
	uint32_t *words = (uint32_t *) bits->data;

	while (bits->size > BLOCK_BYTES)
	{
		double clear = 1 - fill_of(bits);

		/* A bit stays clear only if it is clear in both blocks. */
		if (1 - clear * clear > NEW_FILL)
			return;
		bits->size /= 2;
		for (size_t i = 0; i < bits->size / sizeof(uint32_t); i++)
		{
			size_t from = i + i / BLOCK_WORDS * BLOCK_WORDS;

			words[i] = words[from] | words[from + BLOCK_WORDS];
		}
	}
}

static void
give_to_draft(ByteBuf *bits, ChunkDraft *draft)
{
	ByteBuf encoded = buf_new(draft->pool);
	ThriftWriter out = {.out = &encoded};

	thrift_begin_struct(&out, THRIFT_ELEMENT);
	thrift_write_i32(&out, 1, (int32_t) bits->size);
	for (int id = 2; id <= 4; id++)
	{
		thrift_begin_struct(&out, id);
		thrift_begin_struct(&out, 1);
		thrift_end_struct(&out);
		thrift_end_struct(&out);
	}
	thrift_end_struct(&out);
	buf_append(&encoded, bits->data, bits->size);
	buf_release(bits);
	draft->bloom_filter = buf_slice(&encoded);
}

void
bloom_filter_finish(ByteBuf *bits, ChunkDraft *draft)
{
	shrink_to_fit(bits);
	give_to_draft(bits, draft);
}

static const ChunkMeta *
source_chunk(const ChunkOrder *order, int leaf)
{
	return &order->source->meta.row_groups[order->row_group].chunks[leaf];
}

bool
bloom_filter_is_due(const ChunkOrder *order)
{
	int leaf = order->source_leaf;

	if (order->column->physical == PHYSICAL_BOOLEAN)
		return false;
	if (order->wants_bloom_filter || order->source == NULL)
		return order->wants_bloom_filter;

	const SchemaNode *stored = order->source->columns[order->source_column].stored;

	if (leaf < 0 && stored != NULL && stored->leaf_count == 1 && order->node->children == NULL)
		leaf = stored->first_leaf;
	return leaf >= 0 && source_chunk(order, leaf)->bloom_filter.offset > 0;
}

static void
add_new_values(ByteBuf *bits, const ChunkOrder *order, PageValues *scratch)
{
	const ColumnEdit *edit = &order->edit;

	bloom_filter_add_rows(bits, order, edit->values, edit->fill ? 1 : edit->count, scratch);
	bloom_filter_add_rows(bits, order, order->appended, edit->fill ? 0 : order->appended_count,
						  scratch);
}

/* Values that the edit removes are added too. They only cause false positives. */
static void
add_old_values(ByteBuf *bits, const ChunkOrder *order, Workspace *work, MemPool *pool)
{
	LeafReader *source =
		leaf_open(pool, order->source, order->row_group, order->source_leaf, work->decoder, false);

	bloom_filter_add_slots(bits, leaf_dictionary(source));
	for (uint32_t page = 0; page < source->page_count; page++)
	{
		leaf_decode_page(source, page, &work->page);
		if (!work->page.indexed)
			bloom_filter_add_slots(bits, &work->page.slots);
	}
}

/* False if the source has no filter, or if a new one would serve much better. */
static bool
extend_filter(const ChunkOrder *order, uint64_t values, Workspace *work, ChunkDraft *draft)
{
	const ChunkMeta *old = source_chunk(order, order->source_leaf);
	ByteBuf bits = bloom_filter_read(draft->pool, order->source, old);

	if (bits.size == 0)
		return false;
	add_new_values(&bits, order, &work->page);
	if (fill_of(&bits) > WORN_FILL && (bits.size < MAX_FILTER_BYTES || values < bits.size) &&
		codec_can_decompress(old->codec))
	{
		buf_release(&bits);
		return false;
	}
	give_to_draft(&bits, draft);
	return true;
}

void
bloom_filter_settle(const ChunkOrder *order, Workspace *work, ChunkDraft *draft)
{
	bool has_old_values = order->source != NULL && !order->edit.fill;
	uint64_t values = draft->meta.slots + order->deleted_count + order->edit.count;

	if (draft->meta.bloom_filter.size > 0 || draft->bloom_filter.size > 0 ||
		!bloom_filter_is_due(order) ||
		(has_old_values && extend_filter(order, values, work, draft)))
		return;

	ByteBuf bits = bloom_filter_start(draft->pool, values);

	if (has_old_values)
		add_old_values(&bits, order, work, draft->pool);
	add_new_values(&bits, order, &work->page);
	bloom_filter_finish(&bits, draft);
}
