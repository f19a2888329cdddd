/* Decoding PLAIN, RLE, the DELTA encodings and BYTE_STREAM_SPLIT. */
#include "parquet/encodings.h"

#include "parquet/rle.h"

bool
encoding_is_supported(PageEncoding encoding)
{
	return encoding == ENCODING_PLAIN ||
		   (encoding >= ENCODING_PLAIN_DICTIONARY && encoding <= ENCODING_BYTE_STREAM_SPLIT);
}

static uint8_t *
make_room(DecodeBuffers *buffers, DenseValues *values, size_t size)
{
	uint8_t *room = scratch_room(&buffers->values, size);

	values->bytes = slice_of(room, size);
	return room;
}

static bool
decode_booleans(PageEncoding encoding, ByteReader *in, DecodeBuffers *buffers, DenseValues *values)
{
	uint8_t *flags = make_room(buffers, values, values->count);

	if (encoding == ENCODING_RLE)
	{
		Slice runs = bytes_take(in, load_u32(bytes_take(in, LENGTH_SIZE).data));

		return rle_decode_flags(runs, values->count, 0, flags);
	}
	if (encoding != ENCODING_PLAIN || bytes_left(in) < divide_up(values->count, 8))
		return false;
	flags_unpack(in->at, values->count, 0, flags);
	return true;
}

static inline uint64_t
load_bits(const uint8_t *from, uint64_t position, int bits)
{
	int shift = (int) (position % 8);
	uint64_t word = load_u64(from + position / 8) >> shift;

	if (shift + bits > 64)
		word |= (uint64_t) from[position / 8 + 8] << (64 - shift);
	return bits == 64 ? word : word & ((1ULL << bits) - 1);
}

/* DELTA_BINARY_PACKED, to integers of 4 or 8 bytes. Sums wrap around, as the format intends. */
static bool
decode_deltas(ByteReader *in, uint32_t count, uint32_t width, uint8_t *to)
{
	uint64_t block_size = bytes_take_varint(in);
	uint64_t miniblocks = bytes_take_varint(in);
	uint64_t total = bytes_take_varint(in);
	uint64_t number = (uint64_t) bytes_take_zigzag(in);

	if (total != count || miniblocks == 0 || block_size == 0 || block_size > UINT32_MAX ||
		block_size % miniblocks != 0 || block_size / miniblocks % 8 != 0)
		return false;

	uint64_t miniblock_size = block_size / miniblocks;

	copy_bytes(to, &number, width);
	for (uint32_t done = 1; done < count && !in->failed;)
	{
		uint64_t least = (uint64_t) bytes_take_zigzag(in);
		Slice bit_widths = bytes_take(in, miniblocks);

		for (size_t miniblock = 0; miniblock < bit_widths.size && done < count; miniblock++)
		{
			int bits = bit_widths.data[miniblock];
			uint64_t wanted = LESSER(miniblock_size, count - done);
			Slice packed = bytes_take(in, LESSER(miniblock_size / 8 * bits, bytes_left(in)));

			if (bits > 64 || packed.size < divide_up(wanted * bits, 8))
				return false;
			for (uint64_t i = 0; i < wanted; i++)
			{
				number += least + load_bits(packed.data, i * bits, bits);
				copy_bytes(to + (size_t) done++ * width, &number, width);
			}
		}
	}
	return !in->failed;
}

static const uint32_t *
decode_lengths(ByteReader *in, uint32_t count, ByteBuf *scratch)
{
	void *lengths = scratch_room(scratch, count * sizeof(uint32_t));

	if (!decode_deltas(in, count, sizeof(uint32_t), lengths))
		bytes_reject(in);
	return lengths;
}

/* Each value is a prefix of the one before, if there are prefixes, and then bytes of its own. */
static bool
decode_delta_arrays(const ParquetColumn *column, bool has_prefixes, ByteReader *in,
					DecodeBuffers *buffers, DenseValues *values)
{
	uint32_t count = values->count;
	const uint32_t *prefixes = has_prefixes ? decode_lengths(in, count, &buffers->prefixes) : NULL;
	const uint32_t *suffixes = decode_lengths(in, count, &buffers->lengths);
	size_t length_size = column->width == 0 ? LENGTH_SIZE : 0;
	size_t total = 0;
	size_t total_suffixes = 0;

	if (in->failed)
		return false;
	for (size_t i = 0, length = 0; i < count; i++)
	{
		size_t prefix = has_prefixes ? prefixes[i] : 0;

		if (prefix > length)
			return false;
		length = prefix + suffixes[i];
		total += length_size + length;
		total_suffixes += suffixes[i];
		if (total > MAX_PAGE_BYTES || (column->width != 0 && length != column->width))
			return false;
	}
	if (total_suffixes > bytes_left(in))
		return false;

	uint8_t *to = make_room(buffers, values, total);
	const uint8_t *previous = to;

	for (uint32_t i = 0; i < count; i++)
	{
		uint32_t prefix = has_prefixes ? prefixes[i] : 0;

		store_u32(to, prefix + suffixes[i]);
		to += length_size;
		copy_bytes(to, previous, prefix);
		copy_bytes(to + prefix, bytes_take(in, suffixes[i]).data, suffixes[i]);
		previous = to;
		to += prefix + suffixes[i];
	}
	return true;
}

static void
join_streams(const uint8_t *streams, uint32_t count, uint32_t width, uint8_t *to)
{
	for (size_t byte = 0; byte < width; byte++)
		for (size_t i = 0; i < count; i++)
			to[i * width + byte] = *streams++;
}

bool
encoding_decode(const ParquetColumn *column, PageEncoding encoding, Slice encoded,
				DecodeBuffers *buffers, DenseValues *values)
{
	ByteReader in = bytes_reader(encoded);
	PhysicalType physical = column->physical;
	size_t fixed_size = (size_t) values->count * column->width;

	values->bytes = slice_of(encoded.data, 0);
	if (values->count == 0)
		return true;
	if (physical == PHYSICAL_BOOLEAN)
		return decode_booleans(encoding, &in, buffers, values);
	switch (encoding)
	{
		case ENCODING_PLAIN:
			values->bytes = column->width == 0 ? encoded : bytes_take(&in, fixed_size);
			return !in.failed;
		case ENCODING_DELTA_BINARY_PACKED:
			return (physical == PHYSICAL_INT32 || physical == PHYSICAL_INT64) &&
				   decode_deltas(&in, values->count, column->width,
								 make_room(buffers, values, fixed_size));
		case ENCODING_DELTA_LENGTH_BYTE_ARRAY:
		case ENCODING_DELTA_BYTE_ARRAY:
			return physical >= PHYSICAL_BYTE_ARRAY &&
				   decode_delta_arrays(column, encoding == ENCODING_DELTA_BYTE_ARRAY, &in, buffers,
									   values);
		case ENCODING_BYTE_STREAM_SPLIT:
			if (column->width == 0 || encoded.size != fixed_size)
				return false;
			join_streams(encoded.data, values->count, column->width,
						 make_room(buffers, values, fixed_size));
			return true;
		default:
			return false;
	}
}
