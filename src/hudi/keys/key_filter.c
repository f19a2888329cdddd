/*
 * The footer keys that let Hudi's bloom index skip a base file.
 *
 * The number of keys is not known until the file ends. So bit positions are taken in a row of the
 * widest size, and folded at the end into a row whose size divides that one: a position modulo a
 * divisor is the position that Hudi computes for the narrower row.
 */
#include "hudi/keys/key_filter.h"

#include "base/random_access.h"
#include "hudi/keys/bloom.h"
#include "hudi/schema/schema.h"

#define FOOTER_MIN_KEY "hoodie_min_record_key"
#define FOOTER_MAX_KEY "hoodie_max_record_key"
#define FOOTER_FILTER "org.apache.hudi.bloomfilter"
#define FOOTER_OLD_FILTER "com.uber.hoodie.bloomfilter"
#define FOOTER_FILTER_TYPE "hoodie_bloom_filter_type_code"
#define SIMPLE_FILTER "SIMPLE"
#define DYNAMIC_FILTER "DYNAMIC_V0"

/* These give 1.2% false positives. */
#define HASH_COUNT 4
#define BITS_PER_KEY 10

/* A filter is rebuilt, with room to grow by 40%, once so many bits are set that it gives 2%. */
#define FULLEST_PER_MILLE 376
#define BITS_PER_KEY_REBUILT 12

/* Has a divisor close above any number, and holds about four million keys. */
#define WIDEST_ROW ((uint32_t) 5 * 7 * 9 << 17)
#define KEYS_PER_ROW (WIDEST_ROW / BITS_PER_KEY)
#define NARROWEST_ROW 512

/*
 * Positions wait in a list until it is a quarter of the widest row's size. That spares small files
 * the widest row, and lets the cache misses of setting bits in it overlap.
 */
#define MOST_LISTED_BYTES (WIDEST_ROW / 8 / 4)

struct KeyFilter
{
	MemPool *pool;
	bool has_range;
	ByteBuf min;
	ByteBuf max;
	BloomFilter full;   /* rows that take no more keys */
	uint32_t key_count; /* of the row in the making */
	uint8_t *widest;    /* its bits, or NULL, but for: */
	ByteBuf positions;
	const ParquetReader *source; /* whose keys are in `inherited` only, or NULL */
	BloomFilter inherited;
};

/* Java compares UTF-16, where U+E000 to U+FFFF follow the characters that take four bytes. */
static inline int
compare_as_java(Slice a, Slice b)
{
	size_t shared = LESSER(a.size, b.size);

	for (size_t i = 0; i < shared; i++)
	{
		int left = a.data[i];
		int right = b.data[i];

		if (left == right)
			continue;
		if (left >= 0xee && right >= 0xee && (left >= 0xf0) != (right >= 0xf0))
			return right - left;
		return left - right;
	}
	return (a.size > b.size) - (a.size < b.size);
}

static void
set_bound(ByteBuf *bound, Slice key)
{
	bound->size = 0;
	buf_append(bound, key.data, key.size);
}

static inline void
widen_range(KeyFilter *filter, Slice key)
{
	if (!filter->has_range || compare_as_java(key, buf_slice(&filter->min)) < 0)
		set_bound(&filter->min, key);
	if (!filter->has_range || compare_as_java(key, buf_slice(&filter->max)) > 0)
		set_bound(&filter->max, key);
	filter->has_range = true;
}

/* Adds the keys of the row in the making to a row whose size divides the widest. */
static void
fold_into(const KeyFilter *filter, const BloomRow *row)
{
	size_t size = row->bit_count / 8;

	for (size_t at = 0; at < filter->positions.size; at += sizeof(uint32_t))
		bit_set(row->bits, load_u32(filter->positions.data + at) % row->bit_count);
	for (size_t start = 0; filter->widest != NULL && start < WIDEST_ROW / 8; start += size)
		for (size_t at = 0; at < size; at += sizeof(uint64_t))
		{
			uint64_t word = load_u64(row->bits + at) | load_u64(filter->widest + start + at);

			memcpy(row->bits + at, &word, sizeof(word));
		}
}

static bool
can_fold_into(uint32_t bit_count)
{
	return bit_count % 64 == 0 && WIDEST_ROW % bit_count == 0;
}

static BloomRow
fold(const KeyFilter *filter, MemPool *pool, uint64_t least_bits)
{
	uint32_t parts = (uint32_t) GREATER(WIDEST_ROW / GREATER(least_bits, NARROWEST_ROW), 1);

	while (WIDEST_ROW % parts != 0 || !can_fold_into(WIDEST_ROW / parts))
		parts--;

	BloomRow row = {HASH_COUNT, WIDEST_ROW / parts, pool_calloc(pool, WIDEST_ROW / parts / 8, 1)};

	fold_into(filter, &row);
	return row;
}

static void
set_listed_bits(KeyFilter *filter)
{
	if (filter->widest == NULL)
		filter->widest = table_allocate_zeroed(filter->pool, WIDEST_ROW / 8);

	uint8_t *bits = filter->widest;
	Slice listed = buf_slice(&filter->positions);

	for (size_t at = 0; at < listed.size; at += sizeof(uint32_t))
		bit_set(bits, load_u32(listed.data + at));
	filter->positions.size = 0;
}

static void
close_full_row(KeyFilter *filter)
{
	set_listed_bits(filter);
	*POOL_PUSH(filter->pool, filter->full.rows, filter->full.row_count) =
		(BloomRow){HASH_COUNT, WIDEST_ROW, filter->widest};
	filter->widest = NULL;
	filter->key_count = 0;
}

static void
add_key(KeyFilter *filter, Slice key)
{
	if (filter->key_count == KEYS_PER_ROW)
		close_full_row(filter);
	else if (filter->positions.size >= MOST_LISTED_BYTES)
		set_listed_bits(filter);
	widen_range(filter, key);

	uint32_t *positions =
		(uint32_t *) buf_extend(&filter->positions, HASH_COUNT * sizeof(uint32_t));
	uint32_t hash = 0;

	for (int i = 0; i < HASH_COUNT; i++)
	{
		hash = bloom_hash(key, hash);
		positions[i] = bloom_position(hash, WIDEST_ROW);
	}
	filter->key_count++;
}

void
key_filter_add(KeyFilter *filter, const Vector *record_keys)
{
	for (uint32_t row = 0; row < record_keys->count; row++)
		if (!vector_is_null(record_keys, row))
			add_key(filter, vector_value(record_keys, row));
}

static void
visit_record_keys(MemPool *pool, const ParquetReader *reader,
				  void (*visit)(void *arg, const Vector *keys), void *arg)
{
	int column = parquet_find_column(reader, RECORD_KEY_COLUMN);

	if (column < 0 || parquet_field(reader, column)->type.kind != KIND_STRING)
		return;
	for (int row_group = 0; row_group < parquet_row_group_count(reader); row_group++)
	{
		MemPool *scratch = pool_create(pool);
		ChunkReader *chunk = chunk_open(scratch, reader, row_group, column);
		Vector keys = vector_new(scratch, 0);

		for (uint32_t page = 0; page < chunk_page_count(chunk); page++)
		{
			check_cancel();
			vector_clear(&keys);
			chunk_read_page(chunk, page, &keys);
			visit(arg, &keys);
		}
		pool_destroy(scratch);
	}
}

static void
add_stored_keys(void *filter, const Vector *keys)
{
	key_filter_add(filter, keys);
}

KeyFilter *
key_filter_create(MemPool *pool)
{
	KeyFilter *filter = POOL_NEW(pool, KeyFilter);

	filter->pool = pool;
	filter->min = filter->max = filter->positions = buf_new(pool);
	return filter;
}

struct KeyFooter
{
	MemPool *pool;
	bool has_range;
	Slice min;
	Slice max;
	bool has_filter;
	bool filter_is_sound;
	BloomFilter filter;
	size_t filter_size;
};

/* A filter of a type that we do not know, or larger than `most_bytes`, counts as none. */
static KeyFooter
read_footer(MemPool *pool, const ParquetReader *reader, size_t most_bytes)
{
	KeyFooter footer = {.pool = pool};
	Slice text;
	Slice type;

	if (!parquet_key_value(pool, reader, FOOTER_FILTER_TYPE, &type))
		type = slice_of_text(SIMPLE_FILTER);

	bool is_dynamic = slice_equal(type, slice_of_text(DYNAMIC_FILTER));

	footer.has_range = parquet_key_value(pool, reader, FOOTER_MIN_KEY, &footer.min) &&
					   parquet_key_value(pool, reader, FOOTER_MAX_KEY, &footer.max);

	MemPool *scratch = pool_create(pool);

	footer.has_filter = (is_dynamic || slice_equal(type, slice_of_text(SIMPLE_FILTER))) &&
						parquet_key_value(scratch, reader, FOOTER_FILTER, &text) &&
						text.size <= most_bytes;
	if (footer.has_filter)
	{
		footer.filter_is_sound = bloom_parse(pool, text, is_dynamic, &footer.filter);
		footer.filter_size = text.size;
	}
	pool_destroy(scratch);
	return footer;
}

KeyFooter *
key_footer_read(MemPool *parent, const ParquetReader *reader, size_t *room)
{
	MemPool *pool = pool_create(parent);
	KeyFooter *footer = POOL_NEW(pool, KeyFooter);

	*footer = read_footer(pool, reader, *room);
	if (footer->has_range)
	{
		footer->min = slice_copy(pool, footer->min);
		footer->max = slice_copy(pool, footer->max);
	}
	*room -= footer->filter_size;
	return footer;
}

void
key_footer_release(KeyFooter *footer, size_t *room)
{
	*room += footer->filter_size;
	pool_destroy(footer->pool);
}

/* Spark's row writer orders keys by their UTF-8 bytes, and Hudi's other writers as Java does. */
static bool
range_may_contain(const KeyFooter *footer, Slice key)
{
	return !footer->has_range ||
		   ((compare_as_java(key, footer->min) >= 0 || slice_compare(key, footer->min) >= 0) &&
			(compare_as_java(key, footer->max) <= 0 || slice_compare(key, footer->max) <= 0));
}

bool
key_footer_may_contain(const KeyFooter *footer, Slice record_key)
{
	return range_may_contain(footer, record_key) &&
		   (!footer->filter_is_sound || bloom_may_contain(&footer->filter, record_key));
}

static const BloomRow *
last_row(const BloomFilter *filter)
{
	return &filter->rows[filter->row_count - 1];
}

KeyFilter *
key_filter_continue(MemPool *pool, const ParquetReader *source)
{
	KeyFilter *filter = key_filter_create(pool);
	KeyFooter footer = read_footer(pool, source, SIZE_MAX);

	if (footer.has_range && footer.filter_is_sound &&
		last_row(&footer.filter)->hash_count == HASH_COUNT &&
		can_fold_into(last_row(&footer.filter)->bit_count))
	{
		widen_range(filter, footer.min);
		widen_range(filter, footer.max);
		filter->source = source;
		filter->inherited = footer.filter;
	}
	else
		visit_record_keys(pool, source, add_stored_keys, filter);
	return filter;
}

static uint64_t
count_set_bits(const BloomRow *row)
{
	uint64_t count = 0;

	for (size_t at = 0; at < row->bit_count / 8; at += sizeof(uint64_t))
		count += (uint64_t) __builtin_popcountll(load_u64(row->bits + at));
	return count;
}

/* False if the new keys leave the inherited filter too full. */
static bool
extend_inherited(const KeyFilter *filter)
{
	const BloomRow *row = last_row(&filter->inherited);

	if (filter->full.row_count > 0)
		return false;
	fold_into(filter, row);
	return count_set_bits(row) * 1000 <= (uint64_t) row->bit_count * FULLEST_PER_MILLE;
}

static Slice
format_filter(KeyFilter *filter, MemPool *pool)
{
	uint64_t bits_per_key = BITS_PER_KEY;

	if (filter->source != NULL)
	{
		if (extend_inherited(filter))
			return bloom_format(pool, &filter->inherited, KEYS_PER_ROW,
								(uint32_t) (parquet_row_count(filter->source) % KEYS_PER_ROW) +
									filter->key_count);
		visit_record_keys(pool, filter->source, add_stored_keys, filter);
		filter->source = NULL;
		bits_per_key = BITS_PER_KEY_REBUILT;
	}

	size_t full_count = filter->full.row_count;
	BloomFilter all = {POOL_ARRAY(pool, BloomRow, full_count + 1), full_count + 1};

	copy_bytes(all.rows, filter->full.rows, full_count * sizeof(BloomRow));
	all.rows[full_count] = fold(filter, pool, filter->key_count * bits_per_key);
	return bloom_format(pool, &all, KEYS_PER_ROW, filter->key_count);
}

void
key_filter_store(KeyFilter *filter, ParquetWriter *writer)
{
	MemPool *scratch = pool_create(filter->pool);
	Slice text = format_filter(filter, scratch);
	Slice type = slice_of_text(DYNAMIC_FILTER);
	Slice min = buf_slice(&filter->min);
	Slice max = buf_slice(&filter->max);

	parquet_set_key_value(writer, FOOTER_FILTER, &text);
	parquet_set_key_value(writer, FOOTER_FILTER_TYPE, &type);
	parquet_set_key_value(writer, FOOTER_MIN_KEY, filter->has_range ? &min : NULL);
	parquet_set_key_value(writer, FOOTER_MAX_KEY, filter->has_range ? &max : NULL);
	pool_destroy(scratch);
}

void
key_filter_remove(ParquetWriter *writer)
{
	static const char *const keys[] = {FOOTER_FILTER, FOOTER_OLD_FILTER, FOOTER_FILTER_TYPE,
									   FOOTER_MIN_KEY, FOOTER_MAX_KEY};

	for (size_t i = 0; i < COUNT_OF(keys); i++)
		parquet_set_key_value(writer, keys[i], NULL);
}

typedef struct Verification
{
	KeyFooter footer;
	const char *path;
} Verification;

static void
verify_keys(void *arg, const Vector *keys)
{
	const Verification *check = arg;
	const KeyFooter *footer = &check->footer;

	for (uint32_t row = 0; row < keys->count; row++)
	{
		Slice key = vector_value(keys, row);
		int shown = (int) LESSER(key.size, 200);

		if (vector_is_null(keys, row))
			continue;
		if (!range_may_contain(footer, key))
			fail_damaged(check->path, "its key range leaves out record key \"%.*s\"", shown,
						 key.data);
		if (footer->has_filter && !bloom_may_contain(&footer->filter, key))
			fail_damaged(check->path, "its bloom filter leaves out record key \"%.*s\"", shown,
						 key.data);
	}
}

void
key_filter_verify(MemPool *pool, const ParquetReader *reader, const char *path)
{
	MemPool *scratch = pool_create(pool);
	Verification check = {read_footer(scratch, reader, SIZE_MAX), path};

	if (check.footer.has_filter && !check.footer.filter_is_sound)
		fail_damaged(path, "its bloom filter is malformed");
	if (check.footer.has_range || check.footer.has_filter)
		visit_record_keys(scratch, reader, verify_keys, &check);
	pool_destroy(scratch);
}
