/* Standard base64, through libcrypto. */
#include "base/base64.h"

#include <limits.h>
#include <openssl/evp.h>

#include "base/size_limits.h"

#define GROUP_BYTES 3
#define GROUP_DIGITS 4

/* libcrypto counts in ints. */
#define MOST_BYTES (INT_MAX / GROUP_DIGITS * GROUP_BYTES)

Slice
base64_encode(MemPool *pool, const ByteBuf *bytes)
{
	require_within_limit(NULL, "bytes as base64", bytes->size, MOST_BYTES);

	uint8_t *text = pool_alloc(pool, divide_up(bytes->size, GROUP_BYTES) * GROUP_DIGITS + 1);

	return slice_of(text, (size_t) EVP_EncodeBlock(text, bytes->data, (int) bytes->size));
}

/* libcrypto passes over spaces at either end, which shows in the size of the result. */
static bool
decode_groups(const uint8_t *digits, size_t groups, ByteBuf *bytes)
{
	return groups == 0 ||
		   EVP_DecodeBlock(buf_extend(bytes, groups * GROUP_BYTES), digits,
						   (int) (groups * GROUP_DIGITS)) == (int) (groups * GROUP_BYTES);
}

bool
base64_decode(Slice text, ByteBuf *bytes)
{
	uint8_t last[GROUP_DIGITS] = {'A', 'A', 'A', 'A'};

	(void) buf_reserve(bytes, text.size);
	while (text.size > 0 && text.data[text.size - 1] == '=')
		text.size--;
	if (text.size == 0)
		return true;

	size_t rest = text.size % GROUP_DIGITS;

	/* libcrypto takes only whole groups, and reads padding as zeros wherever it stands. */
	memcpy(last, text.data + text.size - rest, rest);
	if (text.size > INT_MAX || memchr(text.data, '=', text.size) != NULL ||
		!decode_groups(text.data, text.size / GROUP_DIGITS, bytes) ||
		!decode_groups(last, 1, bytes))
		return false;
	bytes->size = text.size * GROUP_BYTES / GROUP_DIGITS;
	return true;
}
