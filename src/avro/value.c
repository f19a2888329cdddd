/* Avro values in the forms of base/value_type.h and base/nested.h. */
#include "avro/value.h"

#include "base/nested.h"

static void
require_kind(const AvroReader *reader, bool matches)
{
	if (!matches)
		fail_damaged(reader->source, "its Avro schema is inconsistent");
}

bool
avro_decimal_load(Slice bytes, __int128 *number)
{
	if (bytes.size > sizeof(*number))
		bytes = avro_decimal_trim(bytes);
	if (bytes.size == 0 || bytes.size > sizeof(*number))
		return false;
	*number = decimal_load(bytes);
	return true;
}

static void
append_decimal(const AvroReader *reader, Slice bytes, ValueType type, ByteBuf *to)
{
	uint32_t width = value_width(type);
	uint8_t *stored = buf_extend(to, width);
	__int128 number = 0;
	bool is_number = avro_decimal_load(bytes, &number);

	decimal_store(stored, width, number);
	if (!is_number || decimal_load(slice_of(stored, width)) != number)
		fail_damaged(reader->source, "a value does not fit decimal(%d,%d)", type.precision,
					 type.scale);
}

static void
append_bytes(const AvroReader *reader, Slice bytes, ValueType type, ByteBuf *to)
{
	if (type.kind == KIND_DECIMAL)
	{
		append_decimal(reader, bytes, type, to);
		return;
	}
	require_kind(reader, type.kind == KIND_STRING || type.kind == KIND_BINARY);
	buf_append(to, bytes.data, bytes.size);
}

static void
append_integer(const AvroReader *reader, int64_t number, ValueType type, ByteBuf *to)
{
	if (type.kind == KIND_INT32 || type.kind == KIND_DATE)
	{
		buf_append(to, &(int32_t){(int32_t) number}, sizeof(int32_t));
		return;
	}
	require_kind(reader, value_width(type) == sizeof(number));
	if (type.precision == MILLISECOND_PRECISION && __builtin_mul_overflow(number, 1000, &number))
		fail(SQLSTATE_OUT_OF_RANGE, "file \"%s\" holds a timestamp that is out of range",
			 reader->source);
	buf_append(to, &number, sizeof(number));
}

static void
read_item(AvroReader *reader, const AvroSchema *schema, ValueType type, ByteBuf *to)
{
	size_t before = to->size;
	size_t start = nested_begin_item(to);

	if (avro_read_value(reader, schema, type, to))
		nested_end_item(to, start);
	else
	{
		to->size = before;
		nested_append_null(to);
	}
}

static void
read_record(AvroReader *reader, const AvroSchema *schema, ValueType type, ByteBuf *to)
{
	require_kind(reader, type.kind == KIND_STRUCT && type.child_count == schema->member_count);
	avro_enter(reader);
	for (size_t i = 0; i < schema->member_count; i++)
		read_item(reader, schema->members[i].type, type.children[i].type, to);
	avro_leave(reader);
}

static void
read_collection(AvroReader *reader, const AvroSchema *schema, ValueType type, ByteBuf *to)
{
	require_kind(reader, type.kind == (schema->kind == AVRO_MAP ? KIND_MAP : KIND_LIST));
	avro_enter(reader);
	for (uint64_t left = 0; avro_next_item(reader, &left);)
	{
		if (type.kind == KIND_MAP)
			nested_append(to, (Cell){.bytes = avro_read_bytes(reader)});
		read_item(reader, schema->items, type.children[type.child_count - 1].type, to);
	}
	avro_leave(reader);
}

bool
avro_read_value(AvroReader *reader, const AvroSchema *schema, ValueType type, ByteBuf *to)
{
	if (schema->kind == AVRO_UNION)
		schema = avro_read_member(reader, schema)->type;
	switch (schema->kind)
	{
		case AVRO_NULL:
		case AVRO_UNION: /* never a branch */
			return false;
		case AVRO_BOOLEAN:
			require_kind(reader, type.kind == KIND_BOOLEAN);
			buf_append_byte(to, avro_read_boolean(reader));
			break;
		case AVRO_INT:
			append_integer(reader, avro_read_int(reader), type, to);
			break;
		case AVRO_LONG:
			append_integer(reader, avro_read_long(reader), type, to);
			break;
		case AVRO_FLOAT:
		case AVRO_DOUBLE:
			require_kind(reader,
						 type.kind == (schema->kind == AVRO_FLOAT ? KIND_FLOAT : KIND_DOUBLE));
			buf_append(to, avro_read_fixed(reader, value_width(type)).data, value_width(type));
			break;
		case AVRO_BYTES:
		case AVRO_STRING:
			append_bytes(reader, avro_read_bytes(reader), type, to);
			break;
		case AVRO_FIXED:
			append_bytes(reader, avro_read_fixed(reader, schema->size), type, to);
			break;
		case AVRO_ENUM:
			append_bytes(reader, slice_of_text(avro_read_member(reader, schema)->name), type, to);
			break;
		case AVRO_RECORD:
			read_record(reader, schema, type, to);
			break;
		case AVRO_ARRAY:
		case AVRO_MAP:
			read_collection(reader, schema, type, to);
			break;
	}
	return true;
}
