/* Types stored as UTF-8 strings, and bytea. */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "mb/pg_wchar.h"
#include "utils/builtins.h"
#include "utils/jsonb.h"
#include "utils/memutils.h"
#include "utils/uuid.h"

#include "pg/types/conversions.h"

#define UUID_TEXT_LENGTH 36

static inline Slice
varlena_bytes(Datum value)
{
	struct varlena *bytes = (struct varlena *) DatumGetPointer(value);

	if (unlikely(VARATT_IS_COMPRESSED(bytes) || VARATT_IS_EXTERNAL(bytes)))
		bytes = pg_detoast_datum_packed(bytes);
	return slice_of(VARDATA_ANY(bytes), VARSIZE_ANY_EXHDR(bytes));
}

StaticAssertDecl(MAX_VALUE_BYTES == MaxAllocSize - VARHDRSZ, "the limit is PostgreSQL's");

static inline void
require_allocatable(const Codec *codec, Slice stored)
{
	if (stored.size > MAX_VALUE_BYTES)
		codec_refuse_stored(codec, ERRCODE_PROGRAM_LIMIT_EXCEEDED, "It is longer than 1 GB.");
}

/* Whether every byte is from 1 to 127, which means the same in every server encoding. */
static inline bool
is_plain_ascii(Slice text)
{
	const uint64 ones = UINT64CONST(0x0101010101010101);
	uint64 seen = 0;

	/* Taking one from a zero byte sets its high bit. */
	if (text.size < sizeof(uint64))
	{
		for (size_t i = 0; i < text.size; i++)
			seen |= text.data[i] | (text.data[i] - UINT64CONST(1));
	}
	else
	{
		size_t last = text.size - sizeof(uint64);

		seen = load_u64(text.data + last) | (load_u64(text.data + last) - ones);
		for (size_t i = 0; i < last; i += sizeof(uint64))
			seen |= load_u64(text.data + i) | (load_u64(text.data + i) - ones);
	}
	return (seen & ones << 7) == 0;
}

static bool
is_utf8(Slice text)
{
	return pg_encoding_verifymbstr(PG_UTF8, (const char *) text.data, (int) text.size) ==
		   (int) text.size;
}

/* `convert` is pg_server_to_any() or pg_any_to_server(). */
static Slice
recode(const Codec *codec, Slice text, char *(*convert)(const char *, int, int) )
{
	ErrorContextCallback frame;

	push_column_context(&frame, codec);

	const char *converted = convert((const char *) text.data, (int) text.size, PG_UTF8);

	error_context_stack = frame.previous;
	return converted == (const char *) text.data ? text : slice_of_text(converted);
}

void
append_as_utf8(const Codec *codec, Slice text, ByteBuf *to)
{
	if (GetDatabaseEncoding() != PG_UTF8 && !is_plain_ascii(text))
		text = recode(codec, text, pg_server_to_any);
	if (unlikely(text.size > MAX_VALUE_BYTES))
		codec_refuse_shape(codec, ERRCODE_PROGRAM_LIMIT_EXCEEDED,
						   "a value whose text is longer than 1 GB", "Split the value.");
	buf_append(to, text.data, text.size);
}

static inline Slice
in_server_encoding(const Codec *codec, Slice stored)
{
	require_allocatable(codec, stored);
	if (is_plain_ascii(stored))
		return stored;
	if (!is_utf8(stored))
		codec_refuse_stored(codec, ERRCODE_CHARACTER_NOT_IN_REPERTOIRE,
							"It is not valid UTF-8, or has a zero byte.");
	return GetDatabaseEncoding() == PG_UTF8 ? stored : recode(codec, stored, pg_any_to_server);
}

char *
stored_as_cstring(const Codec *codec, Slice stored)
{
	Slice text = in_server_encoding(codec, stored);

	return pnstrdup(text.size > 0 ? (const char *) text.data : "", text.size);
}

static Datum
parse_stored(const Codec *codec, Slice stored, PGFunction input)
{
	char *copy = stored_as_cstring(codec, stored);
	ErrorContextCallback frame;

	push_column_context(&frame, codec);

	Datum value = DirectFunctionCall3(input, CStringGetDatum(copy), ObjectIdGetDatum(InvalidOid),
									  Int32GetDatum(-1));

	error_context_stack = frame.previous;
	return value;
}

static void
encode_bytea(const Codec *codec, Datum value, ByteBuf *to)
{
	Slice bytes = varlena_bytes(value);

	buf_append(to, bytes.data, bytes.size);
}

static Datum
decode_bytea(const Codec *codec, Slice stored)
{
	require_allocatable(codec, stored);

	struct varlena *result = palloc(VARHDRSZ + stored.size);

	SET_VARSIZE(result, VARHDRSZ + stored.size);
	copy_bytes(VARDATA(result), stored.data, stored.size);
	return PointerGetDatum(result);
}

static void
encode_text(const Codec *codec, Datum value, ByteBuf *to)
{
	append_as_utf8(codec, varlena_bytes(value), to);
}

static Datum
decode_text(const Codec *codec, Slice stored)
{
	return decode_bytea(codec, in_server_encoding(codec, stored));
}

static Datum
decode_varchar(const Codec *codec, Slice stored)
{
	Slice text = in_server_encoding(codec, stored);
	int limit = codec->base_typmod - VARHDRSZ;

	if (limit >= 0 && (int) text.size > limit &&
		pg_mbstrlen_with_len((const char *) text.data, (int) text.size) > limit)
		codec_refuse_stored(codec, ERRCODE_STRING_DATA_RIGHT_TRUNCATION, "It is too long.");
	return decode_bytea(codec, text);
}

static void
encode_bytea_as_string(const Codec *codec, Datum value, ByteBuf *to)
{
	Slice bytes = varlena_bytes(value);

	/* Zero bytes are valid in a stored string, which is one reason to declare it as bytea. */
	for (size_t start = 0, end; start < bytes.size; start = end + 1)
	{
		end = start + strnlen((const char *) bytes.data + start, bytes.size - start);
		if (!is_utf8(slice_of(bytes.data + start, end - start)))
			codec_refuse_shape(codec, ERRCODE_CHARACTER_NOT_IN_REPERTOIRE,
							   "bytes that are not UTF-8", "It is stored as a string.");
	}
	buf_append(to, bytes.data, bytes.size);
}

static Slice
without_padding(Slice text)
{
	while (text.size > 0 && text.data[text.size - 1] == ' ')
		text.size--;
	return text;
}

/* The padding of char(n) means nothing, and other engines would not ignore it. */
static void
encode_padded(const Codec *codec, Datum value, ByteBuf *to)
{
	append_as_utf8(codec, without_padding(varlena_bytes(value)), to);
}

static Datum
decode_padded(const Codec *codec, Slice stored)
{
	Slice trimmed = without_padding(stored);
	Slice text = in_server_encoding(codec, trimmed);
	int padding = codec->base_typmod - VARHDRSZ -
				  pg_mbstrlen_with_len((const char *) text.data, (int) text.size);

	if (padding < 0)
		codec_refuse_stored(codec, ERRCODE_STRING_DATA_RIGHT_TRUNCATION, "It is too long.");
	if (codec->is_key && trimmed.size != stored.size)
		codec_refuse_stored(codec, ERRCODE_INVALID_TEXT_REPRESENTATION,
							"It ends in a space, which is significant in a stored key.");

	struct varlena *result = palloc(VARHDRSZ + text.size + padding);

	SET_VARSIZE(result, VARHDRSZ + text.size + padding);
	copy_bytes(VARDATA(result), text.data, text.size);
	memset(VARDATA(result) + text.size, ' ', padding);
	return PointerGetDatum(result);
}

static inline bool
hyphen_precedes(int uuid_byte)
{
	return uuid_byte == 4 || uuid_byte == 6 || uuid_byte == 8 || uuid_byte == 10;
}

static void
encode_uuid(const Codec *codec, Datum value, ByteBuf *to)
{
	static const char digits[] = "0123456789abcdef";
	const pg_uuid_t *uuid = DatumGetUUIDP(value);
	uint8 *next = buf_extend(to, UUID_TEXT_LENGTH);

	for (int i = 0; i < UUID_LEN; i++)
	{
		if (hyphen_precedes(i))
			*next++ = '-';
		*next++ = digits[uuid->data[i] >> 4];
		*next++ = digits[uuid->data[i] & 0xF];
	}
}

static inline int
lowercase_hex_value(uint8 digit)
{
	if (digit >= '0' && digit <= '9')
		return digit - '0';
	return digit >= 'a' && digit <= 'f' ? digit - 'a' + 10 : -1;
}

static bool
parse_uuid(Slice text, pg_uuid_t *uuid)
{
	const uint8 *next = text.data;

	if (text.size != UUID_TEXT_LENGTH)
		return false;
	for (int i = 0; i < UUID_LEN; i++)
	{
		if (hyphen_precedes(i) && *next++ != '-')
			return false;

		int high = lowercase_hex_value(*next++);
		int low = lowercase_hex_value(*next++);

		if (high < 0 || low < 0)
			return false;
		uuid->data[i] = (uint8) (high << 4 | low);
	}
	return true;
}

/* Only one spelling is read, since lookups and pruning compare the stored bytes. */
static Datum
decode_uuid(const Codec *codec, Slice stored)
{
	pg_uuid_t *uuid = palloc(sizeof(pg_uuid_t));

	if (!parse_uuid(stored, uuid))
		codec_refuse_stored(codec, ERRCODE_INVALID_TEXT_REPRESENTATION,
							"It is not a UUID in lower case with four hyphens.");
	return UUIDPGetDatum(uuid);
}

static void
encode_binary_uuid(const Codec *codec, Datum value, ByteBuf *to)
{
	buf_append(to, DatumGetUUIDP(value)->data, UUID_LEN);
}

static Datum
decode_binary_uuid(const Codec *codec, Slice stored)
{
	if (stored.size != UUID_LEN)
		codec_refuse_stored(codec, ERRCODE_INVALID_BINARY_REPRESENTATION,
							"It is not 16 bytes long.");
	return PointerGetDatum(memcpy(palloc(sizeof(pg_uuid_t)), stored.data, UUID_LEN));
}

static Datum
decode_json(const Codec *codec, Slice stored)
{
	return parse_stored(codec, stored, json_in);
}

static void
encode_jsonb(const Codec *codec, Datum value, ByteBuf *to)
{
	append_as_utf8(codec, slice_of_text(DatumGetCString(DirectFunctionCall1(jsonb_out, value))),
				   to);
}

static Datum
decode_jsonb(const Codec *codec, Slice stored)
{
	return parse_stored(codec, stored, jsonb_in);
}

static bool
encode_text_operand(const Codec *codec, Oid operand_type, Datum operand, ByteBuf *to)
{
	if (GetDatabaseEncoding() == PG_SQL_ASCII && !is_utf8(varlena_bytes(operand)))
		return false;
	codec->encode(codec, operand, to);
	return true;
}

static bool
encode_bytea_operand(const Codec *codec, Oid operand_type, Datum operand, ByteBuf *to)
{
	encode_bytea(codec, operand, to);
	return true;
}

bool
string_codec_init(Codec *codec)
{
	static const struct
	{
		Oid type;
		ValueKind kind;
		void (*encode)(const Codec *codec, Datum value, ByteBuf *to);
		Datum (*decode)(const Codec *codec, Slice stored);

		/* NULL if equal values may be stored differently. */
		bool (*encode_operand)(const Codec *codec, Oid operand_type, Datum operand, ByteBuf *to);
	} strings[] = {
		{TEXTOID, KIND_STRING, encode_text, decode_text, encode_text_operand},
		{TEXTOID, KIND_BINARY, encode_text, decode_text, encode_text_operand},
		{VARCHAROID, KIND_STRING, encode_text, decode_varchar, encode_text_operand},
		{VARCHAROID, KIND_BINARY, encode_text, decode_varchar, encode_text_operand},
		{BPCHAROID, KIND_STRING, encode_padded, decode_padded, encode_text_operand},
		{BYTEAOID, KIND_BINARY, encode_bytea, decode_bytea, encode_bytea_operand},
		{BYTEAOID, KIND_STRING, encode_bytea_as_string, decode_bytea, encode_bytea_operand},
		{UUIDOID, KIND_STRING, encode_uuid, decode_uuid, encode_plain_operand},
		{UUIDOID, KIND_BINARY, encode_binary_uuid, decode_binary_uuid, encode_plain_operand},
		{JSONOID, KIND_STRING, encode_text, decode_json, NULL},
		{JSONBOID, KIND_STRING, encode_jsonb, decode_jsonb, NULL},
	};
	bool is_padded = codec->base_type == BPCHAROID;

	/* Without a length, the trailing spaces are part of the value's text. */
	if (is_padded && codec->base_typmod < 0)
		return false;
	for (size_t i = 0; i < COUNT_OF(strings); i++)
	{
		if (strings[i].type != codec->base_type || strings[i].kind != codec->stored.kind)
			continue;
		codec->encode = strings[i].encode;
		codec->decode = strings[i].decode;
		codec->encode_operand = strings[i].encode_operand;
		codec->can_order = codec->encode_operand != NULL;
		codec->keeps_equality = codec->can_order && (codec->is_key || !is_padded);

		/* Other encodings put their characters in another order than UTF-8 does. */
		codec->keeps_order =
			codec->keeps_equality &&
			(codec->encode_operand != encode_text_operand || GetDatabaseEncoding() == PG_UTF8);
		return true;
	}
	return false;
}
