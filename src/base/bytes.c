/* Borrowed and growing runs of bytes. */
#include "base/bytes.h"

int
slice_compare(Slice a, Slice b)
{
	size_t shared = LESSER(a.size, b.size);
	int order = shared > 0 ? memcmp(a.data, b.data, shared) : 0;

	return order != 0 ? order : (a.size > b.size) - (a.size < b.size);
}

Slice
slice_copy(MemPool *pool, Slice slice)
{
	return slice_of(pool_strndup(pool, slice.data, slice.size), slice.size);
}

void
buf_grow(ByteBuf *buf, size_t extra)
{
	if (extra > PTRDIFF_MAX / 4)
		fail(SQLSTATE_OUT_OF_MEMORY, "out of memory: failed on a request of %zu bytes", extra);

	size_t capacity = GREATER(buf->size + extra + 64, buf->capacity + buf->capacity / 2);

	buf->data = pool_resize(buf->pool, buf->data, capacity);
	buf->capacity = capacity;
}

void
buf_append_integer(ByteBuf *buf, int64_t number)
{
	char digits[20];
	size_t start = sizeof(digits);
	uint64_t magnitude = number < 0 ? -(uint64_t) number : (uint64_t) number;

	do
		digits[--start] = (char) ('0' + magnitude % 10);
	while ((magnitude /= 10) != 0);
	if (number < 0)
		buf_append_byte(buf, '-');
	buf_append(buf, digits + start, sizeof(digits) - start);
}

void
buf_append_hexadecimal(ByteBuf *buf, Slice bytes)
{
	static const char digits[] = "0123456789abcdef";
	uint8_t *to = buf_extend(buf, 2 * bytes.size);

	for (size_t i = 0; i < bytes.size; i++)
	{
		*to++ = (uint8_t) digits[bytes.data[i] >> 4];
		*to++ = (uint8_t) digits[bytes.data[i] & 15];
	}
}

const char *
buf_text(ByteBuf *buf)
{
	*buf_reserve(buf, 1) = '\0';
	return (const char *) buf->data;
}

void
buf_release(ByteBuf *buf)
{
	pool_release(buf->data);
	*buf = buf_new(buf->pool);
}
