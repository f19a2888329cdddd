/* Standard base64, without line breaks. */
#include "base/base64.h"

static const char base64_digits[] =
	"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

Slice
base64_encode(MemPool *pool, ByteBuf *bytes)
{
	size_t size = (bytes->size + 2) / 3 * 4;
	size_t padding = size / 4 * 3 - bytes->size;
	char *text = pool_alloc(pool, size);
	const uint8_t *from;

	memset(buf_reserve(bytes, 4), 0, 4);
	from = bytes->data;
	for (size_t at = 0; at < size; at += 4, from += 3)
	{
		uint32_t group = __builtin_bswap32(load_u32(from));

		text[at] = base64_digits[group >> 26];
		text[at + 1] = base64_digits[(group >> 20) & 63];
		text[at + 2] = base64_digits[(group >> 14) & 63];
		text[at + 3] = base64_digits[(group >> 8) & 63];
	}
	memset(text + size - padding, '=', padding);
	return slice_of(text, size);
}

bool
base64_decode(Slice text, ByteBuf *bytes)
{
	uint8_t values[256];
	uint8_t *to = buf_reserve(bytes, text.size);
	uint32_t group = 0;
	uint32_t seen = 0;

	memset(values, 0xff, sizeof(values));
	for (uint8_t i = 0; i < 64; i++)
		values[(uint8_t) base64_digits[i]] = i;
	while (text.size > 0 && text.data[text.size - 1] == '=')
		text.size--;
	for (size_t at = 0; at < text.size; at++)
	{
		seen |= values[text.data[at]];
		group = group << 6 | values[text.data[at]];
		if (at % 4 != 0)
			*to++ = (uint8_t) (group >> (6 - 2 * (at % 4)));
	}
	bytes->size = (size_t) (to - bytes->data);
	return seen < 64;
}
