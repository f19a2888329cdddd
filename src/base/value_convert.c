/* Reading a value that was stored under an older schema as the type that its column has now. */
#include "base/value_convert.h"

#include "base/nested.h"
#include "base/value_text.h"

static int
find_child(ValueType type, const char *name)
{
	return field_find(type.children, type.child_count, name);
}

static bool
children_convert(ValueType from, ValueType to)
{
	for (int i = 0; i < to.child_count; i++)
	{
		int source = to.kind == KIND_STRUCT ? find_child(from, to.children[i].name) : i;

		if (source >= 0 && !value_type_converts(from.children[source].type, to.children[i].type))
			return false;
	}
	return true;
}

static bool
is_integer(ValueType type)
{
	return type.kind == KIND_INT32 || type.kind == KIND_INT64;
}

static bool
is_real(ValueType type)
{
	return type.kind == KIND_FLOAT || type.kind == KIND_DOUBLE;
}

bool
value_type_converts(ValueType from, ValueType to)
{
	if (from.kind == to.kind && type_is_nested(to))
		return children_convert(from, to);
	switch (to.kind)
	{
		case KIND_INT64:
			return is_integer(from);
		case KIND_FLOAT:
			return is_integer(from) || from.kind == KIND_FLOAT;
		case KIND_DOUBLE:
			return is_integer(from) || is_real(from);
		case KIND_DECIMAL:
			return is_integer(from) || (from.kind == KIND_DECIMAL && from.scale <= to.scale &&
										from.precision - from.scale <= to.precision - to.scale);
		case KIND_STRING:
			return is_integer(from) || is_real(from) || from.kind == KIND_DECIMAL ||
				   from.kind == KIND_DATE || from.kind == KIND_STRING || from.kind == KIND_BINARY;
		case KIND_BINARY:
			return from.kind == KIND_STRING || from.kind == KIND_BINARY;
		case KIND_TIMESTAMP:
		case KIND_TIMESTAMPTZ:
			/* Writers disagree on the annotation, so the table's schema decides. */
			return type_is_timestamp(from);
		default:
			return from.kind == to.kind && to.kind != KIND_OTHER;
	}
}

bool
value_type_same_bytes(ValueType from, ValueType to)
{
	if (to.kind == KIND_DECIMAL)
		return from.kind == KIND_DECIMAL && from.scale == to.scale &&
			   value_width(from) == value_width(to);
	if (to.kind == KIND_STRING || to.kind == KIND_BINARY)
		return from.kind == KIND_STRING || from.kind == KIND_BINARY;
	if (from.child_count != to.child_count)
		return false;
	for (int i = 0; i < to.child_count; i++)
		if ((to.kind == KIND_STRUCT && find_child(from, to.children[i].name) != i) ||
			!value_type_same_bytes(from.children[i].type, to.children[i].type))
			return false;
	return from.kind == to.kind || (type_is_timestamp(from) && type_is_timestamp(to));
}

static void
convert_to_decimal(ValueType from, ValueType to, Slice value, ByteBuf *result)
{
	__int128 number = is_integer(from) ? integer_load(value) : decimal_load(value);
	__int128 limit = 1;
	uint32_t width = value_width(to);

	for (int digits = to.precision - (to.scale - from.scale); digits > 0; digits--)
		limit *= 10;
	if (number >= limit || number <= -limit)
		fail(SQLSTATE_OUT_OF_RANGE, "a stored number does not fit decimal(%d,%d)", to.precision,
			 to.scale);
	for (int scale = from.scale; scale < to.scale; scale++)
		number *= 10;
	decimal_store(buf_extend(result, width), width, number);
}

static void
convert_item(const Field *from, const Field *to, Cell item, ByteBuf *result)
{
	if (item.is_null)
	{
		nested_append_null(result);
		return;
	}

	size_t start = nested_begin_item(result);

	value_convert(from->type, to->type, item.bytes, result);
	nested_end_item(result, start);
}

static void
convert_struct(ValueType from, ValueType to, Slice value, ByteBuf *result)
{
	for (int i = 0; i < to.child_count; i++)
	{
		int source = find_child(from, to.children[i].name);
		Cell item = {.is_null = true};
		Slice rest = value;

		for (int passed = 0; passed <= source; passed++)
			(void) nested_next(&rest, &item);
		convert_item(&from.children[GREATER(source, 0)], &to.children[i], item, result);
	}
}

/* Hudi widens a float by way of its text, so that 0.1 stays 0.1. */
static double
load_as_double(ValueType type, Slice value)
{
	return is_integer(type) ? (double) integer_load(value) : real_as_spelled(value);
}

void
value_convert(ValueType from, ValueType to, Slice value, ByteBuf *result)
{
	Cell item;

	if (value_type_same_bytes(from, to))
		buf_append(result, value.data, value.size);
	else if (to.kind == KIND_INT64)
		buf_append(result, &(int64_t){integer_load(value)}, sizeof(int64_t));
	else if (to.kind == KIND_FLOAT)
		buf_append(result, &(float){(float) integer_load(value)}, sizeof(float));
	else if (to.kind == KIND_DOUBLE)
		buf_append(result, &(double){load_as_double(from, value)}, sizeof(double));
	else if (to.kind == KIND_DECIMAL)
		convert_to_decimal(from, to, value, result);
	else if (to.kind == KIND_STRING)
		value_text_append(from, value, result);
	else if (to.kind == KIND_STRUCT)
		convert_struct(from, to, value, result);
	else
		for (size_t i = 0; nested_next(&value, &item); i++)
			convert_item(nested_child(from, i), nested_child(to, i), item, result);
}

void
vector_convert(ValueType from, ValueType to, const Vector *values, Vector *result)
{
	for (uint32_t row = 0; row < values->count; row++)
	{
		if (vector_is_null(values, row))
		{
			vector_append_null(result);
			continue;
		}
		value_convert(from, to, vector_value(values, row), &result->values);
		vector_end_row(result, false);
	}
}
