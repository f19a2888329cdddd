/* Writing values in the forms of base/value_type.h and base/nested.h as Avro. */
#include "avro/value_write.h"

#include "avro/value.h"
#include "base/calendar.h"
#include "base/nested.h"

static void
require_fit(const Field *field, bool fits)
{
	if (!fits)
		fail(SQLSTATE_NOT_SUPPORTED, "a value of \"%s\" does not fit its type in the Avro schema",
			 field->name);
}

/* A union that has a ValueType has one branch besides null, which may come first or second. */
static const AvroSchema *
write_branch(ByteBuf *to, const AvroSchema *schema, bool is_null)
{
	for (size_t i = 0; i < schema->member_count; i++)
		if ((schema->members[i].type->kind == AVRO_NULL) == is_null)
		{
			avro_write_long(to, (int64_t) i);
			return schema->members[i].type;
		}
	return schema;
}

static void
write_integer(ByteBuf *to, const AvroSchema *schema, const Field *field, Slice value)
{
	require_fit(field, value.size == sizeof(int32_t) || value.size == sizeof(int64_t));

	int64_t number = integer_load(value);

	if (field->type.precision == MILLISECOND_PRECISION)
		number = divide_down(number, 1000);
	require_fit(field, schema->kind == AVRO_LONG || number == (int32_t) number);
	avro_write_long(to, number);
}

static void
write_fixed(ByteBuf *to, const AvroSchema *schema, const Field *field, Slice value)
{
	if (field->type.kind == KIND_DECIMAL && value.size != schema->size)
	{
		value = avro_decimal_trim(value);
		require_fit(field, value.size <= schema->size);

		size_t padding = schema->size - value.size;

		memset(buf_extend(to, padding), value.data[0] < 0x80 ? 0 : 0xff, padding);
	}
	else
		require_fit(field, value.size == schema->size);
	buf_append(to, value.data, value.size);
}

static void
write_symbol(ByteBuf *to, const AvroSchema *schema, const Field *field, Slice value)
{
	size_t symbol = 0;

	while (symbol < schema->member_count &&
		   !slice_equal(value, slice_of_text(schema->members[symbol].name)))
		symbol++;
	require_fit(field, symbol < schema->member_count);
	avro_write_long(to, (int64_t) symbol);
}

static void
write_struct(ByteBuf *to, const AvroSchema *schema, const Field *field, Slice items)
{
	Cell item;

	require_fit(field,
				field->type.kind == KIND_STRUCT && field->type.child_count == schema->member_count);
	for (size_t i = 0; i < schema->member_count; i++)
	{
		require_fit(field, nested_next(&items, &item));
		avro_write_value(to, schema->members[i].type, &field->type.children[i], item);
	}
}

static void
write_collection(ByteBuf *to, const AvroSchema *schema, const Field *field, Slice items)
{
	bool is_map = schema->kind == AVRO_MAP;
	int64_t count = 0;
	Cell item;

	require_fit(field, field->type.kind == (is_map ? KIND_MAP : KIND_LIST));
	for (Slice rest = items; nested_next(&rest, &item);)
		count++;
	if (count > 0)
		avro_write_long(to, is_map ? count / 2 : count);
	for (size_t i = 0; nested_next(&items, &item); i++)
	{
		if (is_map && i % 2 == 0)
			avro_write_bytes(to, item.bytes);
		else
			avro_write_value(to, schema->items, nested_child(field->type, i), item);
	}
	avro_write_long(to, 0);
}

void
avro_write_value(ByteBuf *to, const AvroSchema *schema, const Field *field, Cell value)
{
	ValueKind kind = field->type.kind;

	if (schema->kind == AVRO_UNION)
		schema = write_branch(to, schema, value.is_null);
	if (value.is_null && schema->kind != AVRO_NULL)
		fail(SQLSTATE_NULL_KEY, "\"%s\" is null, which its Avro schema does not allow",
			 field->name);
	switch (schema->kind)
	{
		case AVRO_NULL:
		case AVRO_UNION:
			require_fit(field, value.is_null);
			break;
		case AVRO_BOOLEAN:
			require_fit(field, kind == KIND_BOOLEAN);
			buf_append_byte(to, value.bytes.data[0] != 0);
			break;
		case AVRO_INT:
		case AVRO_LONG:
			write_integer(to, schema, field, value.bytes);
			break;
		case AVRO_FLOAT:
		case AVRO_DOUBLE:
			require_fit(field, kind == (schema->kind == AVRO_FLOAT ? KIND_FLOAT : KIND_DOUBLE));
			buf_append(to, value.bytes.data, value.bytes.size);
			break;
		case AVRO_BYTES:
		case AVRO_STRING:
			avro_write_bytes(to,
							 kind == KIND_DECIMAL ? avro_decimal_trim(value.bytes) : value.bytes);
			break;
		case AVRO_FIXED:
			write_fixed(to, schema, field, value.bytes);
			break;
		case AVRO_ENUM:
			write_symbol(to, schema, field, value.bytes);
			break;
		case AVRO_RECORD:
			write_struct(to, schema, field, value.bytes);
			break;
		case AVRO_ARRAY:
		case AVRO_MAP:
			write_collection(to, schema, field, value.bytes);
			break;
	}
}

void
avro_write_record(ByteBuf *to, const AvroSchema *record, const Field *fields, const Cell *cells)
{
	for (size_t i = 0; i < record->member_count; i++)
		avro_write_value(to, record->members[i].type, &fields[i], cells[i]);
}
