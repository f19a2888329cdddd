/*
 * Record positions are base64 of a portable 64-bit Roaring bitmap: a count of 32-bit bitmaps, each
 * after its high word. Such a bitmap has a container for each 65,536 numbers: a sorted array, a set
 * of bits, or a list of runs. Everything is little-endian.
 */
#include "hudi/log/log_positions.h"

#include "base/base64.h"

#define COOKIE_WITHOUT_RUNS 12346
#define COOKIE_WITH_RUNS 12347
#define LEAST_CONTAINERS_WITH_OFFSETS 4
#define LARGEST_ARRAY 4096
#define CONTAINER_SPAN 65536

typedef struct Decoder
{
	MemPool *pool;
	const char *path;
	Slice rest;
	uint64_t base_rows;
	LogPositions positions;
} Decoder;

static void
require(const Decoder *decoder, bool holds)
{
	if (!holds)
		fail_damaged(decoder->path, "a log block has invalid record positions");
}

static const uint8_t *
take(Decoder *decoder, size_t size)
{
	const uint8_t *bytes = decoder->rest.data;

	require(decoder, size <= decoder->rest.size);
	decoder->rest = slice_of(bytes + size, decoder->rest.size - size);
	return bytes;
}

static void
add_row(Decoder *decoder, uint64_t row)
{
	LogPositions *found = &decoder->positions;

	require(decoder,
			row < decoder->base_rows && (found->count == 0 || row > found->rows[found->count - 1]));
	*POOL_PUSH(decoder->pool, found->rows, found->count) = (uint32_t) row;
}

static void
read_container(Decoder *decoder, uint64_t first, uint32_t count, bool has_runs)
{
	size_t before = decoder->positions.count;

	if (has_runs)
		for (uint32_t runs = load_u16(take(decoder, 2)); runs > 0; runs--)
		{
			const uint8_t *run = take(decoder, 4);

			for (uint32_t i = 0; i <= load_u16(run + 2); i++)
				add_row(decoder, first + load_u16(run) + i);
		}
	else if (count <= LARGEST_ARRAY)
		for (uint32_t i = 0; i < count; i++)
			add_row(decoder, first + load_u16(take(decoder, 2)));
	else
	{
		const uint8_t *bits = take(decoder, CONTAINER_SPAN / 8);

		for (uint32_t i = 0; i < CONTAINER_SPAN; i++)
			if (bit_test(bits, i))
				add_row(decoder, first + i);
	}
	require(decoder, decoder->positions.count - before == count);
}

static void
read_bitmap(Decoder *decoder)
{
	uint32_t cookie = load_u32(take(decoder, 4));
	bool has_runs = (cookie & 0xffff) == COOKIE_WITH_RUNS;

	require(decoder, has_runs || cookie == COOKIE_WITHOUT_RUNS);

	size_t count = has_runs ? (cookie >> 16) + 1 : load_u32(take(decoder, 4));
	const uint8_t *run_flags = take(decoder, has_runs ? (count + 7) / 8 : 0);
	const uint8_t *heads = take(decoder, 4 * count);

	if (!has_runs || count >= LEAST_CONTAINERS_WITH_OFFSETS)
		(void) take(decoder, 4 * count);
	for (size_t i = 0; i < count; i++)
		read_container(decoder, (uint64_t) load_u16(heads + 4 * i) * CONTAINER_SPAN,
					   load_u16(heads + 4 * i + 2) + 1, has_runs && bit_test(run_flags, i));
}

LogPositions
log_positions_read(MemPool *pool, const OpenLogBlock *block, uint64_t base_rows)
{
	Decoder decoder = {.pool = pool, .path = block->path, .base_rows = base_rows};
	ByteBuf bytes = buf_new(pool);

	require(&decoder, base64_decode(slice_of_text(block->header[LOG_POSITIONS]), &bytes));
	decoder.rest = buf_slice(&bytes);

	/* No file has 2^32 rows. */
	uint64_t bitmaps = load_u64(take(&decoder, 8));

	require(&decoder, bitmaps == 0 || (bitmaps == 1 && load_u32(take(&decoder, 4)) == 0));
	if (bitmaps == 1)
		read_bitmap(&decoder);
	require(&decoder, decoder.rest.size == 0);
	return decoder.positions;
}

static void
append_number(ByteBuf *to, uint64_t number, size_t size)
{
	for (size_t i = 0; i < size; i++)
		buf_append_byte(to, (uint8_t) (number >> 8 * i));
}

static size_t
container_length(const uint32_t *rows, const uint32_t *end)
{
	size_t count = 1;

	while (rows + count < end && rows[count] / CONTAINER_SPAN == rows[0] / CONTAINER_SPAN)
		count++;
	return count;
}

static void
append_container(ByteBuf *to, const uint32_t *rows, size_t count)
{
	if (count <= LARGEST_ARRAY)
	{
		for (size_t i = 0; i < count; i++)
			append_number(to, rows[i], 2);
		return;
	}

	uint8_t *bits = memset(buf_extend(to, CONTAINER_SPAN / 8), 0, CONTAINER_SPAN / 8);

	for (size_t i = 0; i < count; i++)
		bit_set(bits, rows[i] % CONTAINER_SPAN);
}

const char *
log_positions_format(MemPool *pool, LogPositions positions)
{
	const uint32_t *end = positions.rows + positions.count;
	ByteBuf bytes = buf_new(pool);
	ByteBuf offsets = buf_new(pool);
	ByteBuf contents = buf_new(pool);
	size_t containers = 0;

	for (const uint32_t *at = positions.rows; at < end; at += container_length(at, end))
		containers++;
	append_number(&bytes, 1, 8);
	append_number(&bytes, 0, 4);
	append_number(&bytes, COOKIE_WITHOUT_RUNS, 4);
	append_number(&bytes, containers, 4);
	for (const uint32_t *at = positions.rows; at < end;)
	{
		size_t count = container_length(at, end);

		append_number(&bytes, *at / CONTAINER_SPAN, 2);
		append_number(&bytes, count - 1, 2);

		/* From the cookie, after which each container has 8 bytes of heads and offsets. */
		append_number(&offsets, 8 + 8 * containers + contents.size, 4);
		append_container(&contents, at, count);
		at += count;
	}
	buf_append(&bytes, offsets.data, offsets.size);
	buf_append(&bytes, contents.data, contents.size);

	Slice text = base64_encode(pool, &bytes);

	return pool_strndup(pool, text.data, text.size);
}
