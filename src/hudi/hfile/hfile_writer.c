/* Writing an HFile. Blocks are in gzip, whose checksum stands in for HBase's. */
#include "hudi/hfile/hfile_writer.h"

#include "base/big_endian.h"
#include "base/size_limits.h"
#include "hudi/hfile/format.h"
#include "hudi/keys/bloom.h"

/* Hudi's are a megabyte, all of which a lookup has to decompress. */
#define BLOCK_BYTES (64 * KILOBYTE)

#define BYTES_PER_CHECKSUM 16384
#define MINOR_VERSION 3
#define COMPARATOR "org.apache.hudi.io.storage.HoodieHBaseKVComparator"
#define FILTER_BLOCK "bloomFilter"

/* Wrong for one key in a hundred, until the filter has reached its greatest size. */
#define FILTER_BITS_PER_KEY 10
#define FILTER_HASHES 7
#define MOST_FILTER_BITS (8 * MEGABYTE)

/* No column family, the latest time, and the type "put". */
static const uint8_t key_suffix[] = {0, 0x7f, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 4};

struct HFileWriter
{
	MemPool *pool;
	OutputFile *output;
	const char *schema;
	CodecContexts *codecs;
	ByteBuf block;
	ByteBuf compressed;
	ByteBuf index;
	ByteBuf block_key;
	ByteBuf first_key;
	ByteBuf last_key;
	BloomRow filter;
	uint64_t key_bytes;
	uint64_t value_bytes;
	uint64_t trailer[TRAILER_FIELD_COUNT];
};

HFileWriter *
hfile_writer_create(MemPool *pool, OutputFile *output, const char *schema)
{
	HFileWriter *writer = POOL_NEW(pool, HFileWriter);

	*writer = (HFileWriter){.pool = pool,
							.output = output,
							.schema = schema,
							.codecs = codec_contexts_create(pool),
							.block = buf_new(pool),
							.compressed = buf_new(pool),
							.index = buf_new(pool),
							.block_key = buf_new(pool),
							.first_key = buf_new(pool),
							.last_key = buf_new(pool),
							.trailer = {[TRAILER_INDEX_LEVELS] = 1,
										[TRAILER_FIRST_BLOCK] = UINT64_MAX,
										[TRAILER_LAST_BLOCK] = UINT64_MAX,
										[TRAILER_CODEC] = HFILE_GZIP}};
	return writer;
}

void
hfile_writer_filter_keys(HFileWriter *writer, uint64_t keys)
{
	size_t bits =
		LESSER(LESSER(keys, MOST_FILTER_BITS) * FILTER_BITS_PER_KEY + 64, MOST_FILTER_BITS);

	writer->filter =
		(BloomRow){FILTER_HASHES, (uint32_t) bits, POOL_ARRAY(writer->pool, uint8_t, bits / 8 + 1)};
}

static void
append_varint(ByteBuf *to, uint64_t number)
{
	for (; number >= 0x80; number >>= 7)
		buf_append_byte(to, (uint8_t) (number | 0x80));
	buf_append_byte(to, (uint8_t) number);
}

static void
append_sized(ByteBuf *to, Slice bytes)
{
	append_varint(to, bytes.size);
	buf_append(to, bytes.data, bytes.size);
}

static void
append_bytes_field(ByteBuf *to, uint64_t field, Slice bytes)
{
	append_varint(to, field << WIRE_BITS | WIRE_BYTES);
	append_sized(to, bytes);
}

static void
append_hbase_key(ByteBuf *to, Slice key)
{
	buf_append_big(to, key.size, sizeof(uint16_t));
	buf_append(to, key.data, key.size);
	buf_append(to, key_suffix, sizeof(key_suffix));
}

/* `previous` is where the last block of the same type starts. Returns the size. */
static uint64_t
write_block(HFileWriter *writer, const char *magic, Slice plain, uint64_t previous)
{
	static const uint8_t no_checksum[sizeof(uint32_t)];

	require_within_limit(NULL, "bytes in an HFile's block", plain.size, MAX_METADATA_BYTES);

	Slice body = codec_compress(writer->codecs, CODEC_GZIP, plain, &writer->compressed);
	uint64_t body_end = BLOCK_HEADER_SIZE + body.size;
	uint64_t checksums = (body_end + BYTES_PER_CHECKSUM - 1) / BYTES_PER_CHECKSUM;
	uint64_t stored_size = body.size + checksums * sizeof(no_checksum);
	uint8_t header[BLOCK_HEADER_SIZE] = {0};

	memcpy(header, magic, HFILE_MAGIC_SIZE);
	store_big(header + BLOCK_STORED_SIZE, stored_size, sizeof(uint32_t));
	store_big(header + BLOCK_PLAIN_SIZE, plain.size, sizeof(uint32_t));
	store_big(header + BLOCK_PREVIOUS, previous, sizeof(uint64_t));
	store_big(header + BLOCK_BYTES_PER_CHECKSUM, BYTES_PER_CHECKSUM, sizeof(uint32_t));
	store_big(header + BLOCK_BODY_END, body_end, sizeof(uint32_t));
	output_write(writer->output, header, sizeof(header));
	output_write(writer->output, body.data, body.size);
	for (uint64_t i = 0; i < checksums; i++)
		output_write(writer->output, no_checksum, sizeof(no_checksum));
	writer->trailer[TRAILER_PLAIN_SIZE] += BLOCK_HEADER_SIZE + plain.size;
	return BLOCK_HEADER_SIZE + stored_size;
}

/* The key's length is in Hadoop's form, in which 0x8e says that two bytes follow. */
static void
append_index_entry(ByteBuf *to, uint64_t offset, uint64_t size, Slice key)
{
	buf_append_big(to, offset, sizeof(uint64_t));
	buf_append_big(to, size, sizeof(uint32_t));
	if (key.size >= 0x80)
		buf_append_byte(to, 0x8e);
	buf_append_big(to, key.size, key.size >= 0x80 ? sizeof(uint16_t) : 1);
	buf_append(to, key.data, key.size);
}

static void
end_data_block(HFileWriter *writer)
{
	uint64_t *trailer = writer->trailer;
	uint64_t offset = output_position(writer->output);

	if (writer->block.size == 0)
		return;
	check_cancel();

	uint64_t size =
		write_block(writer, HFILE_DATA, buf_slice(&writer->block), trailer[TRAILER_LAST_BLOCK]);

	append_index_entry(&writer->index, offset, size, buf_slice(&writer->block_key));
	trailer[TRAILER_INDEX_ENTRIES]++;
	trailer[TRAILER_FIRST_BLOCK] = 0;
	trailer[TRAILER_LAST_BLOCK] = offset;
	writer->block.size = writer->block_key.size = 0;
}

void
hfile_writer_add(HFileWriter *writer, Slice key, Slice value)
{
	ByteBuf *block = &writer->block;

	require_within_limit(NULL, "bytes in a key of the metadata table", key.size, HFILE_LONGEST_KEY);
	if (writer->trailer[TRAILER_CELLS]++ == 0)
		buf_append(&writer->first_key, key.data, key.size);
	else if (slice_compare(buf_slice(&writer->last_key), key) >= 0)
		fail(SQLSTATE_INTERNAL, "the keys of an HFile do not rise");
	if (block->size == 0)
		append_hbase_key(&writer->block_key, key);
	buf_append_big(block, sizeof(uint16_t) + key.size + sizeof(key_suffix), sizeof(uint32_t));
	buf_append_big(block, value.size, sizeof(uint32_t));
	append_hbase_key(block, key);
	buf_append(block, value.data, value.size);
	buf_append_byte(block, 0);
	bloom_row_add(&writer->filter, key);
	writer->last_key.size = 0;
	buf_append(&writer->last_key, key.data, key.size);
	writer->key_bytes += key.size;
	writer->value_bytes += value.size;
	if (block->size >= BLOCK_BYTES)
		end_data_block(writer);
}

static void
append_fact(ByteBuf *facts, const char *name, Slice value)
{
	ByteBuf pair = buf_new(facts->pool);

	append_bytes_field(&pair, 1, slice_of_text(name));
	append_bytes_field(&pair, 2, value);
	append_bytes_field(facts, 1, buf_slice(&pair));
}

static void
append_number_fact(ByteBuf *facts, const char *name, uint64_t number, size_t size)
{
	uint8_t bytes[sizeof(uint64_t)];

	store_big(bytes, number, size);
	append_fact(facts, name, slice_of(bytes, size));
}

static void
write_info(HFileWriter *writer)
{
	uint64_t cells = writer->trailer[TRAILER_CELLS];
	ByteBuf facts = buf_new(writer->pool);
	ByteBuf last_key = buf_new(writer->pool);
	ByteBuf body = buf_new(writer->pool);

	append_number_fact(&facts, INFO_CELL_VERSION, 1, sizeof(uint32_t));
	append_number_fact(&facts, "MAX_MEMSTORE_TS_KEY", 0, sizeof(uint64_t));
	append_number_fact(&facts, "hfile.CREATE_TIME_TS", 0, sizeof(uint64_t));
	append_number_fact(&facts, "hfile.AVG_KEY_LEN", writer->key_bytes / GREATER(cells, 1),
					   sizeof(uint32_t));
	append_number_fact(&facts, "hfile.AVG_VALUE_LEN", writer->value_bytes / GREATER(cells, 1),
					   sizeof(uint32_t));
	append_hbase_key(&last_key, buf_slice(&writer->last_key));
	if (cells > 0)
		append_fact(&facts, "hfile.LASTKEY", buf_slice(&last_key));
	append_fact(&facts, INFO_SCHEMA, slice_of_text(writer->schema));
	if (writer->filter.bits != NULL)
	{
		append_fact(&facts, "bloomFilterTypeCode", slice_of_text("DYNAMIC_V0"));
		append_fact(&facts, "minRecordKey", buf_slice(&writer->first_key));
		append_fact(&facts, "maxRecordKey", buf_slice(&writer->last_key));
	}
	buf_append_text(&body, HFILE_INFO_MAGIC);
	append_sized(&body, buf_slice(&facts));
	writer->trailer[TRAILER_INFO_OFFSET] = output_position(writer->output);
	(void) write_block(writer, HFILE_INFO, buf_slice(&body), UINT64_MAX);
}

static void
write_filter(HFileWriter *writer, ByteBuf *meta_index)
{
	uint32_t keys = (uint32_t) LESSER(writer->trailer[TRAILER_CELLS] + 1, INT32_MAX);
	uint64_t offset = output_position(writer->output);
	Slice text = bloom_format(writer->pool, &(BloomFilter){&writer->filter, 1}, keys, keys - 1);

	append_index_entry(meta_index, offset, write_block(writer, HFILE_META, text, UINT64_MAX),
					   slice_of_text(FILTER_BLOCK));
	writer->trailer[TRAILER_META_ENTRIES] = 1;
}

static void
write_trailer(HFileWriter *writer)
{
	ByteBuf message = buf_new(writer->pool);
	ByteBuf trailer = buf_new(writer->pool);

	for (uint64_t field = TRAILER_INFO_OFFSET; field < TRAILER_FIELD_COUNT; field++)
		if (field == TRAILER_COMPARATOR)
			append_bytes_field(&message, field, slice_of_text(COMPARATOR));
		else
		{
			append_varint(&message, field << WIRE_BITS | WIRE_NUMBER);
			append_varint(&message, writer->trailer[field]);
		}
	buf_append_text(&trailer, HFILE_TRAILER);
	append_sized(&trailer, buf_slice(&message));

	size_t padding = HFILE_TRAILER_SIZE - sizeof(uint32_t) - trailer.size;

	memset(buf_extend(&trailer, padding), 0, padding);
	buf_append_big(&trailer, MINOR_VERSION << 24 | HFILE_MAJOR_VERSION, sizeof(uint32_t));
	output_write(writer->output, trailer.data, trailer.size);
}

void
hfile_writer_finish(HFileWriter *writer)
{
	uint64_t *trailer = writer->trailer;
	ByteBuf meta_index = buf_new(writer->pool);

	end_data_block(writer);
	if (writer->filter.bits != NULL)
		write_filter(writer, &meta_index);
	trailer[TRAILER_INDEX_OFFSET] = output_position(writer->output);
	trailer[TRAILER_INDEX_SIZE] = writer->index.size;
	(void) write_block(writer, HFILE_ROOT_INDEX, buf_slice(&writer->index), UINT64_MAX);
	(void) write_block(writer, HFILE_ROOT_INDEX, buf_slice(&meta_index),
					   trailer[TRAILER_INDEX_OFFSET]);
	write_info(writer);
	write_trailer(writer);
}
