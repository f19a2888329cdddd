/* The hottest loops over a page, in AVX2. */
#include "parquet/simd.h"

#ifdef __x86_64__

#include <immintrin.h>

#define AVX2 __attribute__((target("avx2")))
#define IF_AVX2(call) (uses_avx2 ? (call) : 0)

#define LANES 8
#define FLAG_LANES 32
#define EACH_BYTE 0x0101010101010101ULL

/* With seven bits before it, a number must still lie within four bytes. */
#define MOST_UNPACKED_BITS 25

static bool uses_avx2;

/* By a mask of nulls: the other lanes' numbers, a byte each. */
static uint64_t present_lanes[1 << LANES];

void
simd_allow(bool allowed)
{
	uses_avx2 = allowed && __builtin_cpu_supports("avx2");
}

static __attribute__((constructor)) void
prepare_simd(void)
{
	__builtin_cpu_init();
	simd_allow(true);
	for (size_t nulls = 0; nulls < COUNT_OF(present_lanes); nulls++)
		for (int lane = LANES - 1; lane >= 0; lane--)
			if ((nulls >> lane & 1) == 0)
				present_lanes[nulls] = present_lanes[nulls] << 8 | (uint64_t) lane;
}

static inline AVX2 __m256i
load(const void *from)
{
	return _mm256_loadu_si256(from);
}

static inline AVX2 void
store(void *to, __m256i vector)
{
	_mm256_storeu_si256(to, vector);
}

static inline AVX2 __m256i
lanes_of_bytes(uint64_t bytes)
{
	return _mm256_cvtepi8_epi32(_mm_cvtsi64_si128((long long) bytes));
}

static inline AVX2 uint32_t
mask_of_flags(const uint8_t *flags)
{
	return (uint32_t) _mm256_movemask_epi8(_mm256_slli_epi64(load(flags), 7));
}

static AVX2 uint32_t
spread(const uint8_t **from, const uint8_t *nulls, uint32_t count, uint8_t *slots)
{
	const uint8_t *at = *from;
	size_t done = 0;

	for (; done + LANES <= count; done += LANES)
	{
		/* Each byte of the product counts the values up to its lane. A null's gets a sign. */
		uint64_t absent = load_u64(nulls + done);
		uint64_t sums = (absent ^ EACH_BYTE) * EACH_BYTE;
		__m256i sources = lanes_of_bytes(sums << 8 | absent << 7);
		__m256i values = _mm256_permutevar8x32_epi32(load(at), sources);

		store(slots + done * sizeof(uint32_t),
			  _mm256_andnot_si256(_mm256_srai_epi32(sources, 31), values));
		at += (sums >> 56) * sizeof(uint32_t);
	}
	*from = at;
	return (uint32_t) done;
}

static AVX2 uint32_t
compact(const uint8_t *slots, const uint8_t *nulls, uint32_t count, uint8_t **to)
{
	uint8_t *at = *to;
	size_t done = 0;

	while (done + FLAG_LANES <= count)
	{
		uint32_t masks = mask_of_flags(nulls + done);

#pragma GCC unroll 4
		for (int part = 0; part < FLAG_LANES / LANES; part++, done += LANES, masks >>= LANES)
		{
			__m256i sources = lanes_of_bytes(present_lanes[masks & UINT8_MAX]);

			store(at, _mm256_permutevar8x32_epi32(load(slots + done * sizeof(uint32_t)), sources));
			at += (size_t) __builtin_popcount(~masks & UINT8_MAX) * sizeof(uint32_t);
		}
	}
	*to = at;
	return (uint32_t) done;
}

static AVX2 uint32_t
range(const uint8_t *values, uint32_t count, bool big_endian, int32_t *min, int32_t *max)
{
	__m256i in_order = _mm256_broadcastsi128_si256(
		_mm_setr_epi8(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15));
	__m256i order = _mm256_xor_si256(in_order, _mm256_set1_epi8(big_endian ? 3 : 0));
	__m256i least = _mm256_set1_epi32(*min);
	__m256i greatest = _mm256_set1_epi32(*max);
	int32_t lanes[2][LANES];
	size_t done = 0;

	for (; done + LANES <= count; done += LANES)
	{
		__m256i numbers = _mm256_shuffle_epi8(load(values + done * sizeof(int32_t)), order);

		least = _mm256_min_epi32(least, numbers);
		greatest = _mm256_max_epi32(greatest, numbers);
	}
	store(lanes[0], least);
	store(lanes[1], greatest);
	for (int lane = 0; lane < LANES; lane++)
	{
		*min = LESSER(*min, lanes[0][lane]);
		*max = GREATER(*max, lanes[1][lane]);
	}
	return (uint32_t) done;
}

static AVX2 uint32_t
find_greatest(const uint32_t *numbers, uint32_t count, uint32_t *greatest)
{
	__m256i most = _mm256_setzero_si256();
	uint32_t lanes[LANES];
	uint32_t done = 0;

	for (; count - done >= LANES; done += LANES)
		most = _mm256_max_epu32(most, load(numbers + done));
	store(lanes, most);
	for (int lane = 0; lane < LANES; lane++)
		*greatest = GREATER(*greatest, lanes[lane]);
	return done;
}

/* Bytes move only within half a vector, so each half is loaded from where its numbers start. */
static AVX2 uint32_t
unpack(int bits, const uint8_t *from, uint32_t count, uint32_t *numbers)
{
	int half = bits * (LANES / 2) / 8;
	__m256i starts = _mm256_sub_epi32(
		_mm256_mullo_epi32(_mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7), _mm256_set1_epi32(bits)),
		_mm256_set_m128i(_mm_set1_epi32(8 * half), _mm_setzero_si128()));
	__m256i bytes = _mm256_add_epi32(
		_mm256_mullo_epi32(_mm256_srli_epi32(starts, 3), _mm256_set1_epi32(0x01010101)),
		_mm256_set1_epi32(0x03020100));
	__m256i shifts = _mm256_and_si256(starts, _mm256_set1_epi32(7));
	__m256i mask = _mm256_set1_epi32((1 << bits) - 1);
	uint32_t done = 0;

	for (; count - done >= LANES; done += LANES, from += bits)
	{
		__m256i packed = _mm256_loadu2_m128i((const void *) (from + half), (const void *) from);
		__m256i words = _mm256_shuffle_epi8(packed, bytes);

		store(numbers + done, _mm256_and_si256(_mm256_srlv_epi32(words, shifts), mask));
	}
	return done;
}

static AVX2 uint32_t
unpack_flags(const uint8_t *from, uint32_t count, uint8_t flip, uint8_t *flags)
{
	__m256i bytes = _mm256_setr_epi64x(0, EACH_BYTE, 2 * EACH_BYTE, 3 * EACH_BYTE);
	__m256i bits = _mm256_set1_epi64x((long long) 0x8040201008040201ULL);
	uint32_t done = 0;

	for (; count - done >= FLAG_LANES; done += FLAG_LANES)
	{
		__m256i packed = _mm256_set1_epi32((int) (load_u32(from + done / 8) ^ -(uint32_t) flip));
		__m256i set = _mm256_and_si256(_mm256_shuffle_epi8(packed, bytes), bits);

		store(flags + done, _mm256_min_epu8(set, _mm256_set1_epi8(1)));
	}
	return done;
}

static AVX2 uint32_t
pack_flags(const uint8_t *flags, uint32_t count, uint8_t flip, uint8_t *to)
{
	uint32_t done = 0;

	for (; count - done >= FLAG_LANES; done += FLAG_LANES)
		store_u32(to + done / 8, mask_of_flags(flags + done) ^ -(uint32_t) flip);
	return done;
}

#else

#define IF_AVX2(call) 0

void
simd_allow(bool allowed)
{
}

#endif

uint32_t
simd_spread(const uint8_t **from, const uint8_t *nulls, uint32_t count, uint8_t *slots)
{
	return IF_AVX2(spread(from, nulls, count, slots));
}

uint32_t
simd_compact(const uint8_t *slots, const uint8_t *nulls, uint32_t count, uint8_t **to)
{
	return IF_AVX2(compact(slots, nulls, count, to));
}

uint32_t
simd_range(const uint8_t *values, uint32_t count, bool big_endian, int32_t *min, int32_t *max)
{
	return IF_AVX2(range(values, count, big_endian, min, max));
}

uint32_t
simd_greatest(const uint32_t *numbers, uint32_t count, uint32_t *greatest)
{
	return IF_AVX2(find_greatest(numbers, count, greatest));
}

uint32_t
simd_unpack(int bits, const uint8_t *from, uint32_t count, uint32_t *numbers)
{
	return IF_AVX2(bits <= MOST_UNPACKED_BITS ? unpack(bits, from, count, numbers) : 0);
}

uint32_t
simd_unpack_flags(const uint8_t *from, uint32_t count, uint8_t flip, uint8_t *flags)
{
	return IF_AVX2(unpack_flags(from, count, flip, flags));
}

uint32_t
simd_pack_flags(const uint8_t *flags, uint32_t count, uint8_t flip, uint8_t *to)
{
	return IF_AVX2(pack_flags(flags, count, flip, to));
}
