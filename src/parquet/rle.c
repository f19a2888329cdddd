/* Bit packing, and its hybrid with run-length encoding. */
#include "parquet/rle.h"

#include "parquet/simd.h"
#include "parquet/byte_reader.h"

/* Numbers are packed in groups of eight, so that a group fills whole bytes. */
#define GROUP 8

/* As other writers do, keep the header of a packed run to one byte. */
#define MAX_PACKED_RUN (63 * GROUP)

#define EACH_BYTE(byte) (0x0101010101010101ULL * (byte))

/* clang-format off */
#define FOR_EACH_WIDTH(CASE) \
	CASE(1) CASE(2) CASE(3) CASE(4) CASE(5) CASE(6) CASE(7) CASE(8) CASE(9) CASE(10) \
	CASE(11) CASE(12) CASE(13) CASE(14) CASE(15) CASE(16) CASE(17) CASE(18) CASE(19) CASE(20)
/* clang-format on */

void
flags_unpack(const uint8_t *from, uint32_t count, uint8_t flip, uint8_t *flags)
{
	for (uint32_t i = simd_unpack_flags(from, count, flip, flags); i < count; i += GROUP)
	{
		/* Byte n keeps bit n, and the sum carries any bit that is set to the top of its byte. */
		uint64_t spread = (EACH_BYTE(from[i / GROUP]) & 0x8040201008040201ULL) + EACH_BYTE(0x7f);

		store_u64(flags + i, (spread >> 7 & EACH_BYTE(1)) ^ EACH_BYTE(flip));
	}
}

void
flags_pack(ByteBuf *to, const uint8_t *flags, uint32_t count, uint8_t flip)
{
	uint8_t *packed = buf_extend(to, divide_up(count, GROUP));
	uint32_t i = simd_pack_flags(flags, count, flip, packed);

	packed += i / GROUP;

	/* The product gathers the lowest bit of each byte in its top byte. */
	for (; i + GROUP <= count; i += GROUP)
		*packed++ =
			(uint8_t) ((load_u64(flags + i) ^ EACH_BYTE(flip)) * 0x0102040810204080ULL >> 56);
	if (i < count)
		*packed = 0;
	for (; i < count; i++)
		*packed |= (uint8_t) ((flags[i] ^ flip) << i % GROUP);
}

uint32_t
flags_count(const uint8_t *flags, uint32_t count)
{
	uint32_t set = 0;
	uint32_t i = 0;

	/* The product adds up the bytes of the sum in its top byte, which can hold 128. */
	for (; i + 16 * GROUP <= count; i += 16 * GROUP)
	{
		uint64_t sum = 0;

#pragma GCC unroll 16
		for (size_t word = 0; word < 16; word++)
			sum += load_u64(flags + i + word * GROUP);
		set += (uint32_t) (sum * EACH_BYTE(1) >> 56);
	}
	for (; i < count; i++)
		set += flags[i];
	return set;
}

typedef struct Run
{
	uint32_t count;
	const uint8_t *packed; /* NULL if the run repeats `number` */
	uint32_t number;
} Run;

static inline bool
next_run(ByteReader *in, int bits, uint32_t wanted, Run *run)
{
	uint64_t head = bytes_take_varint(in);
	uint64_t length = LESSER(head >> 1, UINT32_MAX);

	if ((head & 1) != 0)
	{
		/* Some writers leave out the padding of the last group, so take only what is wanted. */
		uint32_t count = (uint32_t) LESSER(length * GROUP, wanted);

		*run = (Run){count, bytes_take(in, divide_up((size_t) count * bits, 8)).data, 0};
	}
	else
	{
		Slice number = bytes_take(in, divide_up(bits, 8));
		uint64_t mask = (1ULL << 8 * number.size) - 1;

		*run = (Run){(uint32_t) LESSER(length, wanted), NULL, load_u32(number.data) & mask};
	}
	return !in->failed;
}

bool
rle_decode_flags(Slice encoded, uint32_t count, uint8_t flip, uint8_t *flags)
{
	ByteReader in = bytes_reader(encoded);

	for (Run run; count > 0; count -= run.count, flags += run.count)
	{
		if (!next_run(&in, 1, count, &run) || run.number > 1)
			return false;
		if (run.packed != NULL)
			flags_unpack(run.packed, run.count, flip, flags);
		else
			memset(flags, (int) run.number ^ flip, run.count);
	}
	return true;
}

static void
append_repeated_run(ByteBuf *to, int bits, uint32_t number, uint32_t count)
{
	uint8_t *start = buf_reserve(to, 16);
	uint8_t *end = store_varint(start, (uint64_t) count << 1);

	store_u32(end, number);
	to->size += (size_t) (end - start) + divide_up(bits, 8);
}

static void
append_packed_header(ByteBuf *to, uint32_t count)
{
	buf_append_byte(to, (uint8_t) (divide_up(count, GROUP) << 1 | 1));
}

/* At one bit a value, short runs save nothing, so only whole stretches are repeated. */
void
rle_encode_flags(ByteBuf *to, const uint8_t *flags, uint32_t count, uint8_t flip)
{
	for (uint32_t length; count > 0; flags += length, count -= length)
	{
		const uint8_t *other = memchr(flags, flags[0] ^ 1, count);

		length = other != NULL ? (uint32_t) (other - flags) : count;
		if (other == NULL || length >= MAX_PACKED_RUN / 4)
			append_repeated_run(to, 1, flags[0] ^ flip, length);
		else
		{
			length = LESSER(count, MAX_PACKED_RUN);
			append_packed_header(to, length);
			flags_pack(to, flags, length, flip);
		}
	}
}

static SPECIALIZED void
unpack_as(int bits, const uint8_t *restrict from, uint32_t count, uint32_t *restrict numbers)
{
	uint64_t mask = (1ULL << bits) - 1;

	for (uint32_t done = 0; done < count; done += GROUP, from += bits, numbers += GROUP)
	{
#pragma GCC unroll 8
		for (int i = 0; i < GROUP; i++)
			numbers[i] = (uint32_t) (load_u64(from + i * bits / 8) >> (i * bits % 8) & mask);
	}
}

static void
unpack(int bits, const uint8_t *from, uint32_t count, uint32_t *numbers)
{
	uint32_t done = simd_unpack(bits, from, count, numbers);

	from += (size_t) done / GROUP * bits;
	numbers += done;
	count -= done;

#define UNPACK_CASE(width)                                                                         \
	case width:                                                                                    \
		unpack_as(width, from, count, numbers);                                                    \
		break;

	switch (bits)
	{
		FOR_EACH_WIDTH(UNPACK_CASE)
		default:
			unpack_as(bits, from, count, numbers);
	}
}

uint32_t
greatest_number(const uint32_t *numbers, uint32_t count)
{
	uint32_t most[GROUP] = {0};
	uint32_t done = simd_greatest(numbers, count, &most[0]);
	uint32_t greatest = 0;

	/* In this shape the compiler uses what vector instructions it may. */
	for (numbers += done; done + GROUP <= count; done += GROUP, numbers += GROUP)
		for (int i = 0; i < GROUP; i++)
			most[i] = GREATER(most[i], numbers[i]);
	for (uint32_t i = 0; i < count - done; i++)
		greatest = GREATER(greatest, numbers[i]);
	for (uint32_t i = 0; i < GROUP; i++)
		greatest = GREATER(greatest, most[i]);
	return greatest;
}

bool
rle_decode(Slice encoded, int bits, uint32_t count, uint32_t limit, uint32_t *numbers)
{
	ByteReader in = bytes_reader(encoded);
	uint32_t *to = numbers;

	if (bits > 32)
		return false;
	for (uint32_t left = count; left > 0;)
	{
		Run run;

		if (!next_run(&in, bits, left, &run))
			return false;
		if (run.packed != NULL)
			unpack(bits, run.packed, run.count, to);
		else
			for (uint32_t *group = to; group < to + run.count; group += GROUP)
				for (int i = 0; i < GROUP; i++)
					group[i] = run.number;
		to += run.count;
		left -= run.count;
	}
	return count == 0 || greatest_number(numbers, count) < limit;
}

bool
rle_locate(Slice encoded, int bits, uint64_t *places, uint32_t count)
{
	ByteReader in = bytes_reader(encoded);
	uint64_t end = places[count - 1] + 1;
	Run run;

	if (bits < 1 || bits > 32)
		return false;
	for (uint64_t first = 0; first < end; first += run.count)
	{
		if (!next_run(&in, bits, (uint32_t) (end - first), &run))
			return false;
		for (; count > 0 && *places < first + run.count; places++, count--)
		{
			if (run.packed == NULL)
				return false;
			*places = (uint64_t) (run.packed - encoded.data) * 8 + (*places - first) * bits;
		}
	}
	return true;
}

/* Writes up to eight bytes past the last group. */
static SPECIALIZED void
pack_as(int bits, const uint32_t *restrict numbers, uint32_t groups, uint8_t *restrict to)
{
	for (; groups > 0; groups--, numbers += GROUP, to += bits)
	{
		uint8_t *word_start = to;
		uint64_t word = 0;

#pragma GCC unroll 8
		for (int i = 0; i < GROUP; i++)
		{
			int shift = i * bits % 64;

			word |= (uint64_t) numbers[i] << shift;
			if (shift + bits >= 64)
			{
				store_u64(word_start, word);
				word_start += 8;
				word = (uint64_t) numbers[i] >> (64 - shift);
			}
		}
		store_u64(word_start, word);
	}
}

static void
pack(ByteBuf *out, int bits, const uint32_t *numbers, uint32_t groups)
{
	uint8_t *to = buf_reserve(out, (size_t) groups * bits + 8);

#define PACK_CASE(width)                                                                           \
	case width:                                                                                    \
		pack_as(width, numbers, groups, to);                                                       \
		break;

	switch (bits)
	{
		FOR_EACH_WIDTH(PACK_CASE)
		default:
			pack_as(bits, numbers, groups, to);
	}
	out->size += (size_t) groups * bits;
}

static void
append_packed_run(ByteBuf *to, int bits, const uint32_t *numbers, uint32_t count)
{
	uint32_t padded[GROUP] = {0};
	uint32_t rest = count % GROUP;

	append_packed_header(to, count);
	pack(to, bits, numbers, count / GROUP);
	if (rest > 0)
	{
		memcpy(padded, numbers + count - rest, rest * sizeof(uint32_t));
		pack(to, bits, padded, 1);
	}
}

static inline bool
is_uniform(const uint32_t *numbers, uint32_t count)
{
	uint64_t pair = numbers[0] * 0x100000001ULL;
	uint64_t differences = 0;

	for (uint32_t i = 0; i < count; i += 2)
		differences |= load_u64(numbers + i) ^ pair;
	return differences == 0;
}

void
rle_encode(ByteBuf *to, int bits, const uint32_t *numbers, uint32_t count)
{
	/* A shorter run would cost more in headers than it saves. */
	uint32_t least_run = (uint32_t) divide_up(4, bits) * GROUP;

	for (uint32_t length; count > 0; numbers += length, count -= length)
	{
		uint32_t most = LESSER(count, MAX_PACKED_RUN);

		for (length = 0; length < most; length += GROUP)
			if (count - length >= least_run && numbers[length] == numbers[length + least_run - 1] &&
				is_uniform(numbers + length, least_run))
				break;
		if (length > 0)
		{
			length = LESSER(length, most);
			append_packed_run(to, bits, numbers, length);
			continue;
		}
		length = least_run;
		while (length < count && numbers[length] == numbers[0])
			length++;
		append_repeated_run(to, bits, numbers[0], length);
	}
}
