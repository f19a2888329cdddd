/*
 * numeric(p,s) as a decimal.
 *
 * PostgreSQL exports no quick way in or out of a numeric, so this reads and builds its on-disk
 * form, which pg_upgrade keeps from ever changing: a header, then groups of four decimal digits,
 * the most significant first, with no zero group at either end. The first group counts units of
 * 10000^weight.
 */
#include "postgres.h"

#include "fmgr.h"

#include "pg/compat.h"
#include "pg/types/conversions.h"
#include "pg/types/decimal.h"

#define HEADER_FORM_MASK 0xC000
#define HEADER_LONG_NEGATIVE 0x4000
#define HEADER_SHORT 0x8000
#define HEADER_SPECIAL 0xC000 /* NaN or an infinity */
#define SHORT_NEGATIVE 0x2000
#define SHORT_SCALE_SHIFT 7
#define SHORT_WEIGHT_SIGN 0x0040
#define SHORT_WEIGHT_MASK 0x003F

#define GROUP_BASE 10000
#define GROUP_DIGITS 4

/* A "limb" is four groups, the most that always fit 64 bits. */
#define LIMB_GROUPS 4
#define LIMB_DIGITS (LIMB_GROUPS * GROUP_DIGITS)
#define LIMB_BASE UINT64CONST(10000000000000000)

#define MAX_NARROW_PRECISION 18
#define MAX_GROUPS 12 /* 128 bits are 39 digits, and the point may split a group */

typedef struct NumericParts
{
	const char *groups; /* unaligned */
	int count;
	int weight;
	bool negative;
} NumericParts;

static const uint64 powers_of_ten[LIMB_DIGITS + 1] = {1,
													  10,
													  100,
													  1000,
													  10000,
													  100000,
													  1000000,
													  10000000,
													  100000000,
													  1000000000,
													  10000000000,
													  100000000000,
													  1000000000000,
													  10000000000000,
													  100000000000000,
													  1000000000000000,
													  LIMB_BASE};

/* False for NaN and the infinities. */
static inline bool
numeric_split(Datum value, NumericParts *parts)
{
	struct varlena *number = (struct varlena *) DatumGetPointer(value);

	if (unlikely(VARATT_IS_COMPRESSED(number) || VARATT_IS_EXTERNAL(number)))
		number = pg_detoast_datum_packed(number);

	const char *data = VARDATA_ANY(number);
	int words = (int) (VARSIZE_ANY_EXHDR(number) / sizeof(uint16));
	uint16 header = load_u16(data);
	int form = header & HEADER_FORM_MASK;

	if (form == HEADER_SPECIAL)
		return false;
	if (form == HEADER_SHORT)
		*parts = (NumericParts){data + 2, words - 1,
								(header & SHORT_WEIGHT_MASK) - (header & SHORT_WEIGHT_SIGN),
								(header & SHORT_NEGATIVE) != 0};
	else
		*parts = (NumericParts){data + 4, words - 2, (int16) load_u16(data + 2),
								form == HEADER_LONG_NEGATIVE};
	return true;
}

static inline uint32
group_at(const NumericParts *parts, int position)
{
	return position < parts->count ? load_u16(parts->groups + 2 * position) : 0;
}

/* Negative if zeros follow the point. The number must not be zero. */
static inline int
digits_before_point(int weight, uint32 first_group)
{
	return weight * GROUP_DIGITS + 1 + (first_group >= 10) + (first_group >= 100) +
		   (first_group >= 1000);
}

static inline int
groups_after_point(ValueType type)
{
	return (type.scale + GROUP_DIGITS - 1) / GROUP_DIGITS;
}

/* How many digits of the last group lie within the scale: 1 to 4. */
static inline int
last_group_digits(ValueType type)
{
	return (type.scale + GROUP_DIGITS - 1) % GROUP_DIGITS + 1;
}

/* Division by constants, which is several times quicker than by a number from a table. */
static inline uint64
drop_digits(uint64 number, int digits)
{
	switch (digits)
	{
		case 0:
			return number;
		case 1:
			return number / 10;
		case 2:
			return number / 100;
		case 3:
			return number / 1000;
		default:
			return number / GROUP_BASE;
	}
}

static inline uint64
join_groups(const NumericParts *parts, int first, int end)
{
	uint64 number = 0;

	for (int i = first; i < end; i++)
		number = number * GROUP_BASE + group_at(parts, i);
	return number;
}

static unsigned __int128
join_groups_wide(const NumericParts *parts, int end)
{
	int next = end % LIMB_GROUPS;
	unsigned __int128 number = join_groups(parts, 0, next);

	for (; next < end; next += LIMB_GROUPS)
		number = number * LIMB_BASE + join_groups(parts, next, next + LIMB_GROUPS);
	return number;
}

/* The stored bytes come first in it. */
static inline uint64
narrow_word(uint64 number, bool negative, uint32 width)
{
	return __builtin_bswap64((negative ? -number : number) << (64 - 8 * width));
}

static inline void
append_word(uint64 word, uint32 width, ByteBuf *to)
{
	store_u64(buf_reserve(to, sizeof(word)), word);
	to->size += width;
}

static pg_noinline bool
encode_any_numeric(const Codec *codec, Datum value, ByteBuf *to)
{
	ValueType type = codec->stored;
	NumericParts parts;

	if (!numeric_split(value, &parts))
		return false;

	int last = parts.weight + groups_after_point(type);

	if (parts.count == 0)
		last = 0;
	else if (parts.count > last + 1 ||
			 digits_before_point(parts.weight, group_at(&parts, 0)) > type.precision - type.scale)
		return false;

	int kept = last_group_digits(type);
	uint64 tail = drop_digits(group_at(&parts, last), GROUP_DIGITS - kept);

	if (tail * powers_of_ten[GROUP_DIGITS - kept] != group_at(&parts, last))
		return false;

	uint32 width = codec->width;

	if (type.precision <= MAX_NARROW_PRECISION)
		append_word(narrow_word(join_groups(&parts, 0, last) * powers_of_ten[kept] + tail,
								parts.negative, width),
					width, to);
	else
	{
		unsigned __int128 number = join_groups_wide(&parts, last) * powers_of_ten[kept] + tail;

		decimal_store(buf_extend(to, width), width, (__int128) (parts.negative ? -number : number));
	}
	return true;
}

/* Most values come from a heap tuple in the shortest form, and fit one limb. */
bool
decimal_try_word(const Codec *codec, Datum value, uint64 *word)
{
	const char *number = DatumGetPointer(value);
	ValueType type = codec->stored;

	if (!VARATT_IS_1B(number) || VARATT_IS_1B_E(number) || type.precision > LIMB_DIGITS)
		return false;

	uint32 header = load_u16(VARDATA_1B(number));
	uint32 count = (VARSIZE_1B(number) - VARHDRSZ_SHORT) / sizeof(uint16) - 1;
	uint32 groups = (header & SHORT_WEIGHT_MASK) - (header & SHORT_WEIGHT_SIGN) + 1 +
					(uint32) groups_after_point(type);

	if ((header & HEADER_FORM_MASK) != HEADER_SHORT || groups > LIMB_GROUPS || count > groups)
		return false;

	uint64 limb = 0;
	int dropped = GROUP_DIGITS - last_group_digits(type);

	for (size_t i = 1; i <= count; i++)
		limb = limb * GROUP_BASE + load_u16(VARDATA_1B(number) + i * sizeof(uint16));
	limb *= powers_of_ten[(size_t) (groups - count) * GROUP_DIGITS];

	uint64 unscaled = drop_digits(limb, dropped);

	*word = narrow_word(unscaled, (header & SHORT_NEGATIVE) != 0, codec->width);
	return unscaled * powers_of_ten[dropped] == limb && unscaled < powers_of_ten[type.precision];
}

bool
decimal_try_encode(const Codec *codec, Datum value, ByteBuf *to)
{
	uint64 word;

	if (!decimal_try_word(codec, value, &word))
		return encode_any_numeric(codec, value, to);
	append_word(word, codec->width, to);
	return true;
}

/* The split_ functions put groups in front of `start`, and return the new start. */
static inline uint16 *
split_groups(uint64 number, uint16 *start)
{
	for (; number != 0; number /= GROUP_BASE)
		*--start = (uint16) (number % GROUP_BASE);
	return start;
}

static inline uint16 *
split_narrow(uint64 number, int kept, uint16 *start)
{
	uint64 rest = drop_digits(number, kept);

	*--start =
		(uint16) ((number - rest * powers_of_ten[kept]) * powers_of_ten[GROUP_DIGITS - kept]);
	return split_groups(rest, start);
}

static uint16 *
split_wide(unsigned __int128 number, int kept, uint16 *start)
{
	if (number <= PG_UINT64_MAX)
		return split_narrow((uint64) number, kept, start);

	start = split_narrow((uint64) (number % powers_of_ten[kept]), kept, start);
	for (number /= powers_of_ten[kept]; number > PG_UINT64_MAX; number /= LIMB_BASE)
	{
		uint16 *limb = start - LIMB_GROUPS;

		memset(limb, 0, LIMB_GROUPS * sizeof(uint16));
		split_groups((uint64) (number % LIMB_BASE), start);
		start = limb;
	}
	return split_groups((uint64) number, start);
}

static inline uint64
load_narrow(Slice stored)
{
	uint64 number = (stored.data[0] & 0x80) != 0 ? PG_UINT64_MAX : 0;

	for (size_t i = 0; i < stored.size; i++)
		number = number << 8 | stored.data[i];
	return number;
}

Datum
decimal_decode(const Codec *codec, Slice stored)
{
	ValueType type = codec->stored;
	bool negative = (stored.data[0] & 0x80) != 0;
	uint16 groups[2 * MAX_GROUPS]; /* the second half lets the copy below have a fixed size */
	uint16 *end = groups + MAX_GROUPS;
	uint16 *start;

	if (type.precision <= MAX_NARROW_PRECISION)
	{
		uint64 number = load_narrow(stored);

		start = split_narrow(negative ? -number : number, last_group_digits(type), end);
	}
	else
	{
		unsigned __int128 number = (unsigned __int128) decimal_load(stored);

		start = split_wide(negative ? -number : number, last_group_digits(type), end);
	}

	int weight = (int) (end - start) - 1 - groups_after_point(type);

	while (end > start && end[-1] == 0)
		end--;
	if (end == start)
		weight = 0;
	else if (digits_before_point(weight, *start) > type.precision - type.scale)
		codec_refuse_stored(codec, ERRCODE_NUMERIC_VALUE_OUT_OF_RANGE,
							"It has more digits than the precision allows.");

	/* Every decimal's scale and weight fit the short header. */
	struct varlena *result = palloc(VARHDRSZ + (1 + MAX_GROUPS) * sizeof(uint16));
	uint16 *words = (uint16 *) VARDATA(result);

	SET_VARSIZE(result, VARHDRSZ + (1 + end - start) * sizeof(uint16));
	words[0] = HEADER_SHORT | (negative ? SHORT_NEGATIVE : 0) | type.scale << SHORT_SCALE_SHIFT |
			   (weight & (SHORT_WEIGHT_SIGN | SHORT_WEIGHT_MASK));
	memcpy(words + 1, start, MAX_GROUPS * sizeof(uint16));
	return PointerGetDatum(result);
}
