/* Hudi's bloom filters in a Parquet footer: base64 of Java's big-endian serialization. */
#include "hudi/keys/bloom.h"

#include "base/base64.h"
#include "base/big_endian.h"

#define BLOOM_VERSION UINT32_MAX
#define MURMUR_HASH 1
#define HEAD_SIZE 13
#define MAX_HASH_COUNT 1024

static bool
row_may_contain(const BloomRow *row, Slice key)
{
	uint32_t hash = 0;

	for (uint32_t i = 0; i < row->hash_count; i++)
	{
		hash = bloom_hash(key, hash);
		if (!bit_test(row->bits, bloom_position(hash, row->bit_count)))
			return false;
	}
	return true;
}

bool
bloom_may_contain(const BloomFilter *filter, Slice key)
{
	for (size_t i = 0; i < filter->row_count; i++)
		if (row_may_contain(&filter->rows[i], key))
			return true;
	return false;
}

static size_t
row_size(const BloomRow *row)
{
	return ((size_t) row->bit_count + 7) / 8;
}

/* NULL if there are not that many bytes left. */
static uint8_t *
take_bytes(ByteBuf *bytes, size_t *position, size_t size)
{
	if (size > bytes->size - *position)
		return NULL;
	*position += size;
	return bytes->data + *position - size;
}

static bool
take_row(ByteBuf *bytes, size_t *position, BloomRow *row)
{
	const uint8_t *head = take_bytes(bytes, position, HEAD_SIZE);

	if (head == NULL || load_big_u32(head) != BLOOM_VERSION || head[8] != MURMUR_HASH)
		return false;
	row->hash_count = load_big_u32(head + 4);
	row->bit_count = load_big_u32(head + 9);
	row->bits = take_bytes(bytes, position, row_size(row));
	return row->bits != NULL && row->hash_count > 0 && row->hash_count <= MAX_HASH_COUNT &&
		   row->bit_count > 0 && row->bit_count <= INT32_MAX;
}

bool
bloom_parse(MemPool *pool, Slice text, bool is_dynamic, BloomFilter *filter)
{
	ByteBuf bytes = buf_new(pool);
	size_t position = 0;
	uint32_t row_count = 1;

	*filter = (BloomFilter){0};
	if (!base64_decode(text, &bytes))
		return false;
	if (is_dynamic)
	{
		const uint8_t *head = take_bytes(&bytes, &position, HEAD_SIZE + 12);

		if (head == NULL || load_big_u32(head) != BLOOM_VERSION)
			return false;
		row_count = load_big_u32(head + HEAD_SIZE + 8);
	}
	for (uint32_t i = 0; i < row_count; i++)
		if (!take_row(&bytes, &position, POOL_PUSH(pool, filter->rows, filter->row_count)))
			return false;
	return row_count > 0;
}

static void
append_int(ByteBuf *to, uint32_t number)
{
	buf_append_big(to, number, sizeof(number));
}

static void
append_head(ByteBuf *to, const BloomRow *row)
{
	append_int(to, BLOOM_VERSION);
	append_int(to, row->hash_count);
	buf_append_byte(to, MURMUR_HASH);
	append_int(to, row->bit_count);
}

Slice
bloom_format(MemPool *pool, const BloomFilter *filter, uint32_t keys_per_row,
			 uint32_t keys_in_last_row)
{
	ByteBuf bytes = buf_new(pool);

	append_head(&bytes, &filter->rows[0]);
	append_int(&bytes, keys_per_row);
	append_int(&bytes, keys_in_last_row);
	append_int(&bytes, (uint32_t) filter->row_count);
	for (size_t i = 0; i < filter->row_count; i++)
	{
		append_head(&bytes, &filter->rows[i]);
		buf_append(&bytes, filter->rows[i].bits, row_size(&filter->rows[i]));
	}

	Slice text = base64_encode(pool, &bytes);

	buf_release(&bytes);
	return text;
}
