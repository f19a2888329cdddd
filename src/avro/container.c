/* Avro object container files. */
#include "avro/container.h"

#include <libdeflate.h>
#include <snappy-c.h>

#include "avro/json_datum.h"
#include "base/random.h"
#include "base/size_limits.h"

#define MAGIC "Obj\1"
#define MAGIC_SIZE 4
#define SYNC_SIZE 16
#define SCHEMA_KEY "avro.schema"
#define CODEC_KEY "avro.codec"

typedef struct Header
{
	const AvroSchema *schema;
	const char *codec;
	Slice sync;
} Header;

bool
avro_is_container(Slice bytes)
{
	return bytes.size >= MAGIC_SIZE && memcmp(bytes.data, MAGIC, MAGIC_SIZE) == 0;
}

static Header
read_header(MemPool *pool, AvroReader *reader)
{
	Header header = {.codec = "null"};

	if (!avro_is_container(reader->rest))
		fail_damaged(reader->source, "it is not an Avro container");
	(void) avro_read_fixed(reader, MAGIC_SIZE);
	for (uint64_t left = 0; avro_next_item(reader, &left);)
	{
		Slice key = avro_read_bytes(reader);
		Slice value = avro_read_bytes(reader);

		if (slice_equal(key, slice_of_text(SCHEMA_KEY)))
			header.schema = avro_schema_recall(pool, value, reader->source);
		else if (slice_equal(key, slice_of_text(CODEC_KEY)))
			header.codec = pool_strndup(pool, value.data, value.size);
	}
	if (header.schema == NULL)
		fail_damaged(reader->source, "it has no Avro schema");
	header.sync = avro_read_fixed(reader, SYNC_SIZE);
	return header;
}

static void
spend_on_block(AvroBudget *budget, size_t size)
{
	require_within_limit(budget->source, "bytes in an Avro block", size, MAX_METADATA_BYTES);
	avro_budget_spend(budget, size);
}

/* The stream does not state its size, so the room doubles until it fits. */
static bool
inflate_block(Slice stored, ByteBuf *plain, AvroBudget *budget)
{
	enum libdeflate_result result = LIBDEFLATE_INSUFFICIENT_SPACE;

	for (size_t room = stored.size + 1; result == LIBDEFLATE_INSUFFICIENT_SPACE; room *= 2)
	{
		spend_on_block(budget, room);

		uint8_t *to = buf_reserve(plain, room);
		struct libdeflate_decompressor *inflater = libdeflate_alloc_decompressor();
		size_t size = 0;

		if (inflater == NULL)
			fail(SQLSTATE_OUT_OF_MEMORY, "out of memory while reading Avro");
		result = libdeflate_deflate_decompress(inflater, stored.data, stored.size, to, room, &size);
		libdeflate_free_decompressor(inflater);
		plain->size = result == LIBDEFLATE_SUCCESS ? size : 0;
	}
	return result == LIBDEFLATE_SUCCESS;
}

/* A big-endian CRC-32 of the plain bytes follows the stream. */
static bool
unsnap_block(Slice stored, ByteBuf *plain, AvroBudget *budget)
{
	const char *stream = (const char *) stored.data;
	size_t length = stored.size - sizeof(uint32_t);
	size_t size;

	if (stored.size <= sizeof(uint32_t) ||
		snappy_validate_compressed_buffer(stream, length) != SNAPPY_OK ||
		snappy_uncompressed_length(stream, length, &size) != SNAPPY_OK)
		return false;
	spend_on_block(budget, size);
	return snappy_uncompress(stream, length, (char *) buf_extend(plain, size), &size) ==
			   SNAPPY_OK &&
		   libdeflate_crc32(0, plain->data, size) == __builtin_bswap32(load_u32(stream + length));
}

static Slice
decompress_block(const char *codec, Slice stored, ByteBuf *plain, AvroBudget *budget)
{
	const char *source = budget->source;
	bool is_deflate = strcmp(codec, "deflate") == 0;

	if (strcmp(codec, "null") == 0)
		return stored;
	if (!is_deflate && strcmp(codec, "snappy") != 0)
		fail(SQLSTATE_NOT_SUPPORTED, "file \"%s\" uses the unsupported Avro codec \"%s\"", source,
			 codec);
	plain->size = 0;
	if (!(is_deflate ? inflate_block(stored, plain, budget) : unsnap_block(stored, plain, budget)))
		fail_damaged(source, "an Avro block does not decompress as %s", codec);
	return buf_slice(plain);
}

struct json_object *
avro_container_read(MemPool *pool, Slice bytes, const char *source)
{
	struct json_object *values = jsonc_set(jsonc_new_root(pool), "values", json_object_new_array());
	MemPool *scratch = pool_create(pool);
	AvroReader file = avro_reader(bytes, source);
	Header header = read_header(scratch, &file);
	ByteBuf plain = buf_new(scratch);
	AvroBudget budget = avro_budget(bytes, source);

	while (file.rest.size > 0)
	{
		uint64_t count = (uint64_t) avro_read_long(&file);
		Slice stored = avro_read_bytes(&file);

		if (!slice_equal(avro_read_fixed(&file, SYNC_SIZE), header.sync))
			fail_damaged(source, "an Avro block does not end with the file's marker");

		AvroReader block =
			avro_reader(decompress_block(header.codec, stored, &plain, &budget), source);

		while (count > 0 && avro_next_item(&block, &count))
			avro_json_read(scratch, &block, header.schema, values, &budget);
		avro_require_end(&block);
		check_cancel();
	}
	pool_destroy(scratch);
	return values;
}

struct json_object *
avro_container_read_one(MemPool *pool, Slice bytes, const char *source)
{
	struct json_object *values = avro_container_read(pool, bytes, source);
	struct json_object *first = json_object_array_get_idx(values, 0);

	if (json_object_array_length(values) != 1 || !json_object_is_type(first, json_type_object))
		fail_damaged(source, "it does not hold exactly one Avro record");
	return first;
}

Slice
avro_container_write(MemPool *pool, const char *schema_json, struct json_object *record)
{
	MemPool *scratch = pool_create(pool);
	ByteBuf datum = buf_new(scratch);
	ByteBuf file = buf_new(pool);
	uint64_t sync[] = {random_number(), random_number()};

	avro_json_write(avro_schema_recall(scratch, slice_of_text(schema_json), "built-in schema"),
					record, &datum);

	buf_append(&file, MAGIC, MAGIC_SIZE);
	avro_write_long(&file, 1);
	avro_write_bytes(&file, slice_of_text(SCHEMA_KEY));
	avro_write_bytes(&file, slice_of_text(schema_json));
	avro_write_long(&file, 0);
	buf_append(&file, sync, sizeof(sync));

	avro_write_long(&file, 1);
	avro_write_bytes(&file, buf_slice(&datum));
	buf_append(&file, sync, sizeof(sync));
	pool_destroy(scratch);
	return buf_slice(&file);
}
