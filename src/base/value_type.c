/* The types of stored values. */
#include "base/value_type.h"

#include <math.h>
#include <strings.h>

#define THREE_WAY(a, b) (((a) > (b)) - ((a) < (b)))

static uint32_t
decimal_width(int precision)
{
	/* The most digits that 1, 2, ... bytes hold. */
	static const uint8_t digits[] = {2, 4, 6, 9, 11, 14, 16, 18, 21, 23, 26, 28, 31, 33, 35, 38};
	uint32_t width = 1;

	while (width < COUNT_OF(digits) && digits[width - 1] < precision)
		width++;
	return width;
}

uint32_t
value_width(ValueType type)
{
	switch (type.kind)
	{
		case KIND_BOOLEAN:
			return 1;
		case KIND_INT32:
		case KIND_FLOAT:
		case KIND_DATE:
			return 4;
		case KIND_INT64:
		case KIND_DOUBLE:
		case KIND_TIMESTAMP:
		case KIND_TIMESTAMPTZ:
		case KIND_TIME:
			return 8;
		case KIND_DECIMAL:
			return decimal_width(type.precision);
		default:
			return 0;
	}
}

bool
value_type_equal(ValueType a, ValueType b)
{
	if (a.kind != b.kind || a.precision != b.precision || a.scale != b.scale ||
		a.child_count != b.child_count)
		return false;
	for (int i = 0; i < a.child_count; i++)
		if ((a.kind == KIND_STRUCT && strcmp(a.children[i].name, b.children[i].name) != 0) ||
			!value_type_equal(a.children[i].type, b.children[i].type))
			return false;
	return true;
}

bool
value_type_contains(ValueType type, ValueKind kind)
{
	for (int i = 0; i < type.child_count; i++)
		if (value_type_contains(type.children[i].type, kind))
			return true;
	return type.kind == kind;
}

ValueType
value_type_copy(MemPool *pool, ValueType type)
{
	if (!type_is_nested(type))
		return type;

	Field *children = POOL_ARRAY(pool, Field, type.child_count);

	for (int i = 0; i < type.child_count; i++)
		children[i] =
			(Field){pool_strdup(pool, type.children[i].name),
					value_type_copy(pool, type.children[i].type), type.children[i].nullable};
	type.children = children;
	return type;
}

static const char *
nested_type_name(MemPool *pool, const char *kind, ValueType type)
{
	ByteBuf name = buf_new(pool);

	buf_append_text(&name, kind);
	for (int i = 0; i < type.child_count; i++)
	{
		buf_append_text(&name, i == 0 ? "<" : ", ");
		if (type.kind == KIND_STRUCT)
			buf_append_text(&name, pool_printf(pool, "%s: ", type.children[i].name));
		buf_append_text(&name, value_type_name(pool, type.children[i].type));
	}
	buf_append_byte(&name, '>');
	return buf_text(&name);
}

const char *
value_type_name(MemPool *pool, ValueType type)
{
	static const char *const names[] = {
		[KIND_BOOLEAN] = "boolean",
		[KIND_INT32] = "int",
		[KIND_INT64] = "long",
		[KIND_FLOAT] = "float",
		[KIND_DOUBLE] = "double",
		[KIND_STRING] = "string",
		[KIND_BINARY] = "bytes",
		[KIND_DATE] = "date",
		[KIND_TIMESTAMP] = "local-timestamp",
		[KIND_TIMESTAMPTZ] = "timestamp",
		[KIND_TIME] = "time",
		[KIND_LIST] = "array",
		[KIND_MAP] = "map",
		[KIND_STRUCT] = "struct",
		[KIND_OTHER] = "an unsupported type",
	};

	if (type.kind == KIND_DECIMAL)
		return pool_printf(pool, "decimal(%d,%d)", type.precision, type.scale);
	if (type_is_timestamp(type) || type.kind == KIND_TIME)
		return pool_printf(pool, "%s-%s", names[type.kind],
						   type.precision == MILLISECOND_PRECISION ? "millis" : "micros");
	return type_is_nested(type) ? nested_type_name(pool, names[type.kind], type) : names[type.kind];
}

double
real_load(Slice bytes)
{
	float narrow;
	double wide;

	if (bytes.size == sizeof(narrow))
	{
		memcpy(&narrow, bytes.data, sizeof(narrow));
		return narrow;
	}
	memcpy(&wide, bytes.data, sizeof(wide));
	return wide;
}

static int
compare_reals(double a, double b)
{
	if (isnan(a) || isnan(b))
		return (isnan(a) != 0) - (isnan(b) != 0);
	return THREE_WAY(a, b);
}

int
value_compare(ValueType type, Slice a, Slice b)
{
	switch (type.kind)
	{
		case KIND_INT32:
		case KIND_DATE:
			return THREE_WAY((int32_t) load_u32(a.data), (int32_t) load_u32(b.data));
		case KIND_INT64:
		case KIND_TIMESTAMP:
		case KIND_TIMESTAMPTZ:
		case KIND_TIME:
			return THREE_WAY((int64_t) load_u64(a.data), (int64_t) load_u64(b.data));
		case KIND_FLOAT:
		case KIND_DOUBLE:
			return compare_reals(real_load(a), real_load(b));
		case KIND_DECIMAL:
			return THREE_WAY(decimal_load(a), decimal_load(b));
		default:
			return slice_compare(a, b);
	}
}

int
field_find(const Field *fields, int count, const char *name)
{
	int similar = -1;
	int similar_count = 0;

	for (int i = 0; i < count; i++)
		if (strcmp(fields[i].name, name) == 0)
			return i;
	for (int i = 0; i < count; i++)
		if (strcasecmp(fields[i].name, name) == 0)
		{
			similar = i;
			similar_count++;
		}
	return similar_count == 1 ? similar : -1;
}
