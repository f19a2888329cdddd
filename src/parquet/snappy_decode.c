/* Decompressing Snappy. */
#include "parquet/snappy_decode.h"

#include "parquet/snappy_format.h"
#include "parquet/byte_reader.h"

/* The source may run into what is being written, which repeats it. */
static inline void
copy_earlier(uint8_t *to, size_t offset, size_t length)
{
	const uint8_t *from = to - offset;
	const uint8_t *end = to + length;

	if (offset >= STRIDE && length <= 2 * STRIDE)
	{
		memcpy(to, from, STRIDE);
		memcpy(to + STRIDE, from + STRIDE, STRIDE);
		return;
	}

	/* Each turn doubles the repeating pattern, until it is as long as a stride. */
	for (; (size_t) (to - from) < STRIDE && to < end; to += to - from)
		memmove(to, from, STRIDE);
	for (; to < end; to += STRIDE, from += STRIDE)
		memcpy(to, from, STRIDE);
}

bool
snappy_decode(Slice block, uint8_t *to, size_t size)
{
	ByteReader in = bytes_reader(block);
	size_t made = 0;

	if (bytes_take_varint(&in) != size || in.failed)
		return false;

	const uint8_t *at = in.at;

	for (size_t length; at < in.end; made += length)
	{
		size_t tag = *at++;
		size_t operand = load_u32(at);

		length = (tag >> 2) + 1;
		if ((tag & TAG_MASK) == TAG_LITERAL)
		{
			if (length > MAX_SHORT_LITERAL)
			{
				at += length - MAX_SHORT_LITERAL;
				length = (operand & (UINT32_MAX >> 8 * (MAX_TAG_LENGTH - length))) + 1;
			}
			if ((ptrdiff_t) length > in.end - at || length > size - made)
				return false;
			if (length <= STRIDE)
				memcpy(to + made, at, STRIDE);
			else
				memcpy(to + made, at, length);
			at += length;
			continue;
		}
		if ((tag & TAG_MASK) == TAG_COPY_1)
		{
			operand = (tag >> 5) << 8 | (operand & UINT8_MAX);
			length = (tag >> 2 & 7) + 4;
			at += 1;
		}
		else if ((tag & TAG_MASK) == TAG_COPY_2)
		{
			operand &= UINT16_MAX;
			at += 2;
		}
		else
			at += 4;
		if (operand == 0 || operand > made || length > size - made)
			return false;
		copy_earlier(to + made, operand, length);
	}
	return at == in.end && made == size;
}
