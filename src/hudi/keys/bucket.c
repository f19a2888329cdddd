/*
 * Hudi's simple bucket index. The hash is that of a Java list of the hashed fields' values, which
 * Hudi cuts back out of the record key at its commas and colons, each release in its own way.
 */
#include "hudi/keys/bucket.h"

#include <stdlib.h>

#include "hudi/timeline/file_names.h"

#define FIXED_ID_ENDING "-0000-0000-0000-000000000000-0"
#define BUCKET_DIGITS 8
#define EMPTY_LIST_HASH 1
#define NOWHERE SIZE_MAX

uint32_t
java_string_hash(Slice text)
{
	uint32_t hash = 0;

	for (size_t i = 0; i < text.size;)
	{
		uint32_t code = text.data[i++];
		int trailing = (code >= 0xc0) + (code >= 0xe0) + (code >= 0xf0);

		if (trailing > 0)
			code &= 0x3fU >> trailing;
		for (; trailing > 0 && i < text.size; trailing--)
			code = code << 6 | (text.data[i++] & 0x3f);
		if (code >= 0x10000)
		{
			hash = 31 * hash + 0xd800 + ((code - 0x10000) >> 10);
			code = 0xdc00 + (code & 0x3ff);
		}
		hash = 31 * hash + code;
	}
	return hash;
}

static uint32_t
add_text(uint32_t list_hash, Slice text)
{
	return 31 * list_hash + java_string_hash(text);
}

/* Null and the empty string both hash to 0. */
static uint32_t
add_value(uint32_t list_hash, Slice value)
{
	bool is_placeholder = slice_is(value, NULL_PLACEHOLDER) || slice_is(value, EMPTY_PLACEHOLDER);

	return is_placeholder ? 31 * list_hash : add_text(list_hash, value);
}

static size_t
find(Slice key, char wanted, size_t from)
{
	const uint8_t *at = from < key.size ? memchr(key.data + from, wanted, key.size - from) : NULL;

	return at != NULL ? (size_t) (at - key.data) : NOWHERE;
}

static Slice
part(Slice key, size_t start, size_t end)
{
	return slice_of(key.data + start, LESSER(end, key.size) - start);
}

static bool
is_hashed(const TableConfig *config, Slice name)
{
	NameList fields =
		config->index.bucket_fields.count > 0 ? config->index.bucket_fields : config->key_fields;

	for (int i = 0; i < fields.count; i++)
		if (slice_is(name, fields.names[i]))
			return true;
	return false;
}

/* A value ends at the last comma before the next colon that has a comma before it. */
static size_t
value_end(Slice key, size_t start)
{
	size_t end = find(key, ',', start);
	size_t colon = find(key, ':', end);

	if (colon == NOWHERE)
		return NOWHERE;
	while (find(key, ',', end + 1) < colon)
		end = find(key, ',', end + 1);
	return end;
}

/* As Hudi 1.x does it. */
static uint32_t
hash_of_key(const TableConfig *config, Slice key)
{
	uint32_t hash = EMPTY_LIST_HASH;
	bool has_value = false;

	if (find(key, ':', 0) == NOWHERE || find(key, ',', 0) == NOWHERE)
		return add_text(EMPTY_LIST_HASH, key);
	for (size_t start = 0, end = 0; end != NOWHERE; start = end + 1)
	{
		size_t colon = find(key, ':', start);

		end = value_end(key, colon);
		if (is_hashed(config, part(key, start, colon)))
		{
			hash = add_value(hash, part(key, colon + 1, end));
			has_value = true;
		}
	}
	return has_value ? hash : add_text(EMPTY_LIST_HASH, key);
}

/* As Hudi 0.x does it, for a key that has a colon: every comma ends a value. */
static uint32_t
old_hash_of_key(const TableConfig *config, Slice key)
{
	uint32_t hash = EMPTY_LIST_HASH;

	while (key.data[key.size - 1] == ',')
		key.size--;
	for (size_t start = 0, end = 0; end != NOWHERE; start = end + 1)
	{
		end = find(key, ',', start);

		Slice piece = part(key, start, end);
		size_t colon = find(piece, ':', 0);

		if (colon == NOWHERE)
			hash = add_text(hash, piece);
		else if (is_hashed(config, part(piece, 0, colon)))
			hash = add_value(hash, part(piece, colon + 1, NOWHERE));
	}
	return hash;
}

static uint32_t
bucket_of_hash(const TableConfig *config, uint32_t hash)
{
	return (hash & INT32_MAX) % config->index.buckets;
}

uint32_t
bucket_of_key(const TableConfig *config, Slice record_key)
{
	uint32_t bucket = bucket_of_hash(config, hash_of_key(config, record_key));

	if (config->version < 8 && !config->created_by_us && find(record_key, ':', 0) != NOWHERE &&
		bucket != bucket_of_hash(config, old_hash_of_key(config, record_key)))
		fail_with_hint(SQLSTATE_NOT_SUPPORTED,
					   "Keep colons and commas out of the key's values, or upgrade the table to "
					   "version 8 or 9.",
					   "cannot add the record key \"%.*s\" to the Hudi table at \"%s\": Hudi 0.x "
					   "and 1.x put it into different buckets",
					   (int) LESSER(record_key.size, 200), record_key.data, config->location);
	return bucket;
}

uint32_t
bucket_of_row(const KeyLayout *layout, const Cell *row, ByteBuf *scratch)
{
	key_layout_require_spellable(layout);
	scratch->size = 0;
	record_key_append(layout, row, scratch);
	return bucket_of_key(layout->config, buf_slice(scratch));
}

bool
bucket_of_file_id(const char *file_id, uint32_t *bucket)
{
	if (strspn(file_id, "0123456789") != BUCKET_DIGITS)
		return false;
	*bucket = (uint32_t) strtoul(file_id, NULL, 10);
	return true;
}

const char *
bucket_file_id_generate(MemPool *pool, uint32_t bucket, bool is_fixed)
{
	return pool_printf(pool, "%0*u%s", BUCKET_DIGITS, bucket,
					   is_fixed ? FIXED_ID_ENDING : file_id_generate(pool) + BUCKET_DIGITS);
}

bool
bucket_file_id_is_fixed(const char *file_id)
{
	return strstr(file_id, FIXED_ID_ENDING) != NULL;
}
