/* The one type that a column takes when files store it in different ways. */
#include "base/type_union.h"

#include "base/value_convert.h"

#define INT32_DIGITS 10
#define INT64_DIGITS 19

static bool
is_exact_number(ValueType type)
{
	return type.kind == KIND_INT32 || type.kind == KIND_INT64 || type.kind == KIND_DECIMAL;
}

static int
whole_digits(ValueType type)
{
	if (type.kind == KIND_DECIMAL)
		return type.precision - type.scale;
	return type.kind == KIND_INT32 ? INT32_DIGITS : INT64_DIGITS;
}

static bool
decimal_union(ValueType a, ValueType b, ValueType *both)
{
	int scale = GREATER(a.scale, b.scale);
	int precision = GREATER(whole_digits(a), whole_digits(b)) + scale;

	*both = decimal_type(precision, scale);
	return precision <= MAX_DECIMAL_PRECISION;
}

static bool
nested_union(MemPool *pool, ValueType a, ValueType b, ValueType *both)
{
	Field *children = POOL_ARRAY(pool, Field, (size_t) a.child_count + b.child_count);
	int count = a.child_count;

	copy_bytes(children, a.children, a.child_count * sizeof(Field));
	for (int i = 0; i < b.child_count; i++)
	{
		int place = a.kind == KIND_STRUCT ? 0 : i;

		while (a.kind == KIND_STRUCT && place < count &&
			   strcmp(children[place].name, b.children[i].name) != 0)
			place++;
		if (place == count)
			children[count++] = b.children[i];
		else if (!type_union(pool, children[place].type, b.children[i].type, &children[place].type))
			return false;
	}
	for (int i = 0; i < count; i++)
		children[i].nullable = true;
	*both = (ValueType){.kind = a.kind, .child_count = (uint16_t) count, .children = children};
	return count <= UINT16_MAX;
}

bool
type_union(MemPool *pool, ValueType a, ValueType b, ValueType *both)
{
	/* The kinds are listed so that of two which mix, the later is the wider. */
	ValueType narrow = a.kind <= b.kind ? a : b;
	ValueType wide = a.kind <= b.kind ? b : a;

	if (value_type_equal(a, b))
	{
		*both = a;
		return true;
	}
	if (a.kind == b.kind && type_is_nested(a))
		return nested_union(pool, a, b, both);
	if (wide.kind == KIND_DECIMAL && is_exact_number(narrow))
		return decimal_union(a, b, both);

	/* Hudi would spell the floats as Java does. */
	if (wide.kind == KIND_STRING && (narrow.kind == KIND_FLOAT || narrow.kind == KIND_DOUBLE))
		return false;

	/* A float has fewer digits than any integer, and two precisions of time give the finer. */
	*both = (ValueType){.kind = wide.kind == KIND_FLOAT ? KIND_DOUBLE : wide.kind};
	return !type_is_nested(wide) && wide.kind != KIND_DECIMAL && value_type_converts(narrow, *both);
}
