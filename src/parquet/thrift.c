/* Thrift's compact protocol. */
#include "parquet/thrift.h"

#define LONG_LIST 15

bool
thrift_next_field(ByteReader *in, ThriftField *field)
{
	uint8_t head = bytes_take_byte(in);

	if (head == THRIFT_STOP)
		return false;

	int64_t id = head >> 4 != 0 ? field->id + (head >> 4) : bytes_take_zigzag(in);

	if (id < INT16_MIN || id > INT16_MAX)
		bytes_reject(in);
	*field = (ThriftField){(int) id, (ThriftType) (head & 0x0f)};
	return !in->failed;
}

static void
expect(ByteReader *in, bool condition)
{
	if (!condition)
		bytes_reject(in);
}

bool
thrift_read_bool(ByteReader *in, ThriftType type)
{
	expect(in, type == THRIFT_TRUE || type == THRIFT_FALSE);
	return type == THRIFT_TRUE;
}

int64_t
thrift_read_integer(ByteReader *in, ThriftType type)
{
	if (type == THRIFT_I8)
		return (int8_t) bytes_take_byte(in);
	expect(in, type >= THRIFT_I16 && type <= THRIFT_I64);
	return bytes_take_zigzag(in);
}

uint64_t
thrift_read_size(ByteReader *in, ThriftType type, uint64_t limit)
{
	int64_t size = thrift_read_integer(in, type);

	expect(in, size >= 0 && (uint64_t) size <= limit);
	return in->failed ? 0 : (uint64_t) size;
}

Slice
thrift_read_binary(ByteReader *in, ThriftType type)
{
	expect(in, type == THRIFT_BINARY);
	return bytes_take(in, bytes_take_varint(in));
}

ThriftField
thrift_read_struct(ByteReader *in, ThriftType type)
{
	expect(in, type == THRIFT_STRUCT);
	return (ThriftField){0};
}

uint32_t
thrift_read_list(ByteReader *in, ThriftType type, size_t least_bytes, ThriftType *element)
{
	expect(in, type == THRIFT_LIST || type == THRIFT_SET);

	uint8_t head = bytes_take_byte(in);
	uint64_t count = head >> 4 == LONG_LIST ? bytes_take_varint(in) : head >> 4U;

	*element = (ThriftType) (head & 0x0f);
	expect(in, count <= INT32_MAX && count <= bytes_left(in) / least_bytes);
	return in->failed ? 0 : (uint32_t) count;
}

/* A struct, list or map that thrift_skip() has entered. */
typedef struct OpenValue
{
	bool is_struct;
	uint64_t left;       /* of a list's elements, or a map's keys and values */
	ThriftType types[2]; /* of those, by the parity of `left` */
} OpenValue;

static OpenValue
open_value(ByteReader *in, ThriftType type)
{
	OpenValue open = {.is_struct = type == THRIFT_STRUCT};

	if (type == THRIFT_MAP)
	{
		open.left = 2 * bytes_take_varint(in);

		uint8_t types = open.left > 0 ? bytes_take_byte(in) : 0;

		open.types[1] = (ThriftType) (types >> 4);
		open.types[0] = (ThriftType) (types & 0x0f);
	}
	else if (!open.is_struct)
	{
		open.left = thrift_read_list(in, type, 1, &open.types[0]);
		open.types[1] = open.types[0];
	}
	return open;
}

static bool
next_member(ByteReader *in, OpenValue *open, ThriftType *type)
{
	if (open->is_struct)
	{
		ThriftField field = {0};
		bool found = thrift_next_field(in, &field);

		*type = field.type;
		return found;
	}
	if (open->left == 0)
		return false;
	*type = open->types[--open->left % 2];
	/* Outside a struct, a boolean takes a byte of its own. */
	if (*type == THRIFT_TRUE || *type == THRIFT_FALSE)
		*type = THRIFT_I8;
	return true;
}

static void
skip_scalar(ByteReader *in, ThriftType type)
{
	if (type == THRIFT_BINARY)
		thrift_read_binary(in, type);
	else if (type == THRIFT_DOUBLE || type == THRIFT_UUID)
		bytes_take(in, type == THRIFT_DOUBLE ? 8 : 16);
	else if (type != THRIFT_TRUE && type != THRIFT_FALSE)
		thrift_read_integer(in, type);
}

Slice
thrift_skip(ByteReader *in, ThriftType type)
{
	const uint8_t *start = in->at;
	OpenValue open[THRIFT_MAX_DEPTH];
	int depth = 0;

	do
	{
		if (type < THRIFT_LIST || type > THRIFT_STRUCT)
			skip_scalar(in, type);
		else if (depth < THRIFT_MAX_DEPTH)
			open[depth++] = open_value(in, type);
		else
			bytes_reject(in);
		while (depth > 0 && !next_member(in, &open[depth - 1], &type))
			depth--;
	} while (depth > 0 && !in->failed);
	return slice_of(start, (size_t) (in->at - start));
}

static void
write_varint(ThriftWriter *out, uint64_t number)
{
	uint8_t *start = buf_reserve(out->out, 10);

	out->out->size += (size_t) (store_varint(start, number) - start);
}

static void
write_zigzag(ThriftWriter *out, int64_t number)
{
	write_varint(out, (uint64_t) number << 1 ^ (number < 0 ? UINT64_MAX : 0));
}

static void
write_field(ThriftWriter *out, int id, ThriftType type)
{
	if (id == THRIFT_ELEMENT)
		return;

	int step = id - out->last_id[out->depth];

	if (step > 0 && step <= 15)
		buf_append_byte(out->out, (uint8_t) (step << 4 | (int) type));
	else
	{
		buf_append_byte(out->out, (uint8_t) type);
		write_zigzag(out, id);
	}
	out->last_id[out->depth] = id;
}

void
thrift_begin_struct(ThriftWriter *out, int id)
{
	write_field(out, id, THRIFT_STRUCT);
	out->last_id[++out->depth] = 0;
}

void
thrift_end_struct(ThriftWriter *out)
{
	buf_append_byte(out->out, THRIFT_STOP);
	out->depth--;
}

void
thrift_begin_list(ThriftWriter *out, int id, ThriftType element, size_t count)
{
	write_field(out, id, THRIFT_LIST);
	buf_append_byte(out->out, (uint8_t) (LESSER(count, LONG_LIST) << 4 | element));
	if (count >= LONG_LIST)
		write_varint(out, count);
}

void
thrift_write_bool(ThriftWriter *out, int id, bool value)
{
	ThriftType type = value ? THRIFT_TRUE : THRIFT_FALSE;

	if (id == THRIFT_ELEMENT)
		buf_append_byte(out->out, (uint8_t) type);
	else
		write_field(out, id, type);
}

void
thrift_write_i32(ThriftWriter *out, int id, int32_t value)
{
	write_field(out, id, THRIFT_I32);
	write_zigzag(out, value);
}

void
thrift_write_i64(ThriftWriter *out, int id, int64_t value)
{
	write_field(out, id, THRIFT_I64);
	write_zigzag(out, value);
}

void
thrift_write_binary(ThriftWriter *out, int id, Slice value)
{
	write_field(out, id, THRIFT_BINARY);
	write_varint(out, value.size);
	buf_append(out->out, value.data, value.size);
}

void
thrift_write_encoded(ThriftWriter *out, int id, ThriftType type, Slice encoded)
{
	if (encoded.size == 0)
		return;
	write_field(out, id, type);
	buf_append(out->out, encoded.data, encoded.size);
}
