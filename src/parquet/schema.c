/* Translating between Parquet's schema elements and our columns. */
#include "parquet/schema.h"

#define MAX_NESTING 100
#define ABSENT (-1)

/* Every leaf of a group repeats its name, for messages; this much of it will do. */
#define MAX_GROUP_NAME 128

/* Spark's calendars agree on dates from 1582-10-15 on, and on timestamps from 1900 on. */
#define FIRST_COMMON_DAY (-141427)
#define FIRST_COMMON_MICROSECOND (-2208988800000000)

enum
{
	REPETITION_REQUIRED,
	REPETITION_OPTIONAL,
	REPETITION_REPEATED
};

enum
{
	CONVERTED_UTF8 = 0,
	CONVERTED_ENUM = 4,
	CONVERTED_DECIMAL = 5,
	CONVERTED_DATE = 6,
	CONVERTED_TIMESTAMP_MICROS = 10,
	CONVERTED_INT_8 = 15,
	CONVERTED_INT_64 = 18
};

/* Members of the unions LogicalType and TimeUnit. */
enum
{
	LOGICAL_NONE = 0,
	LOGICAL_STRING = 1,
	LOGICAL_ENUM = 4,
	LOGICAL_DECIMAL = 5,
	LOGICAL_DATE = 6,
	LOGICAL_TIMESTAMP = 8,
	LOGICAL_INTEGER = 10,
	LOGICAL_OTHER = -1,
	UNIT_MICROS = 2
};

/* A logical type, with the first two fields of its struct. */
typedef struct Annotation
{
	int logical;
	int64_t first;  /* scale, adjustment to UTC or bit width */
	int64_t second; /* precision, unit or signedness */
} Annotation;

typedef struct Element
{
	Slice name;
	int64_t physical;
	int64_t length;
	int64_t repetition;
	int64_t children;
	int64_t converted;
	int64_t scale;
	int64_t precision;
	Annotation annotation;
} Element;

/* A boolean, an integer, or which member of a union is set. */
static int64_t
read_parameter(ByteReader *in, ThriftType type)
{
	int64_t member = 0;

	if (type == THRIFT_TRUE || type == THRIFT_FALSE)
		return thrift_read_bool(in, type);
	if (type >= THRIFT_I8 && type <= THRIFT_I64)
		return thrift_read_integer(in, type);
	if (type != THRIFT_STRUCT)
		thrift_skip(in, type);
	else
		for (ThriftField field = {0}; thrift_next_field(in, &field); thrift_skip(in, field.type))
			member = field.id;
	return member;
}

static Annotation
read_annotation(ByteReader *in, ThriftType type)
{
	Annotation annotation = {.logical = LOGICAL_OTHER};

	for (ThriftField member = thrift_read_struct(in, type); thrift_next_field(in, &member);)
	{
		annotation.logical = member.id;
		for (ThriftField field = thrift_read_struct(in, member.type);
			 thrift_next_field(in, &field);)
		{
			int64_t parameter = read_parameter(in, field.type);

			if (field.id == 1)
				annotation.first = parameter;
			else if (field.id == 2)
				annotation.second = parameter;
		}
	}
	return annotation;
}

static Annotation
annotation_of_converted_type(const Element *element)
{
	switch (element->converted)
	{
		case ABSENT:
			return (Annotation){LOGICAL_NONE, 0, 0};
		case CONVERTED_UTF8:
		case CONVERTED_ENUM:
			return (Annotation){LOGICAL_STRING, 0, 0};
		case CONVERTED_DECIMAL:
			return (Annotation){LOGICAL_DECIMAL, element->scale, element->precision};
		case CONVERTED_DATE:
			return (Annotation){LOGICAL_DATE, 0, 0};
		case CONVERTED_TIMESTAMP_MICROS:
			return (Annotation){LOGICAL_TIMESTAMP, true, UNIT_MICROS};
		case CONVERTED_INT_8 ... CONVERTED_INT_64:
			return (Annotation){LOGICAL_INTEGER, 8 << (element->converted - CONVERTED_INT_8), true};
		default:
			return (Annotation){LOGICAL_OTHER, 0, 0};
	}
}

static Element
read_element(ByteReader *in, ThriftType type)
{
	Element element = {.physical = ABSENT, .converted = ABSENT};
	int64_t *const integers[] = {
		[1] = &element.physical,  [2] = &element.length,    [3] = &element.repetition,
		[5] = &element.children,  [6] = &element.converted, [7] = &element.scale,
		[8] = &element.precision,
	};

	for (ThriftField field = thrift_read_struct(in, type); thrift_next_field(in, &field);)
	{
		if (field.id == 4)
			element.name = thrift_read_binary(in, field.type);
		else if (field.id == 10)
			element.annotation = read_annotation(in, field.type);
		else if (field.id > 0 && field.id < (int) COUNT_OF(integers))
			*integers[field.id] = thrift_read_integer(in, field.type);
		else
			thrift_skip(in, field.type);
	}
	if (element.name.data == NULL || element.children < 0)
		bytes_reject(in);
	if (element.annotation.logical == LOGICAL_NONE)
		element.annotation = annotation_of_converted_type(&element);
	return element;
}

static PhysicalType
physical_type_of(ValueKind kind)
{
	static const PhysicalType types[] = {
		[KIND_BOOLEAN] = PHYSICAL_BOOLEAN,   [KIND_INT32] = PHYSICAL_INT32,
		[KIND_INT64] = PHYSICAL_INT64,       [KIND_FLOAT] = PHYSICAL_FLOAT,
		[KIND_DOUBLE] = PHYSICAL_DOUBLE,     [KIND_DECIMAL] = PHYSICAL_FIXED_BYTES,
		[KIND_STRING] = PHYSICAL_BYTE_ARRAY, [KIND_BINARY] = PHYSICAL_BYTE_ARRAY,
		[KIND_DATE] = PHYSICAL_INT32,        [KIND_TIMESTAMP] = PHYSICAL_INT64,
		[KIND_TIMESTAMPTZ] = PHYSICAL_INT64, [KIND_OTHER] = PHYSICAL_INT96,
	};

	return types[kind];
}

static ValueKind
kind_of(const Element *element)
{
	static const ValueKind unannotated[] = {KIND_BOOLEAN, KIND_INT32,  KIND_INT64,  KIND_OTHER,
											KIND_FLOAT,   KIND_DOUBLE, KIND_BINARY, KIND_OTHER};
	Annotation annotation = element->annotation;

	switch (annotation.logical)
	{
		case LOGICAL_NONE:
			return unannotated[element->physical];
		case LOGICAL_STRING:
		case LOGICAL_ENUM:
			return KIND_STRING;
		case LOGICAL_DATE:
			return KIND_DATE;
		case LOGICAL_DECIMAL:
			if (annotation.second < 1 || annotation.second > MAX_DECIMAL_PRECISION ||
				annotation.first < 0 || annotation.first > annotation.second)
				return KIND_OTHER;
			return KIND_DECIMAL;
		case LOGICAL_TIMESTAMP:
			if (annotation.second != UNIT_MICROS)
				return KIND_OTHER;
			return annotation.first ? KIND_TIMESTAMPTZ : KIND_TIMESTAMP;
		case LOGICAL_INTEGER:
			if (!annotation.second)
				return KIND_OTHER;
			return annotation.first == 64 ? KIND_INT64 : KIND_INT32;
		default:
			return KIND_OTHER;
	}
}

static ValueType
value_type_of(const Element *element, const ParquetColumn *column)
{
	ValueType type = {.kind = kind_of(element)};

	if (type.kind == KIND_DECIMAL)
	{
		type.scale = (uint8_t) element->annotation.first;
		type.precision = (uint8_t) element->annotation.second;
	}
	if (column->depth > 1 || column->max_repetition > 0 ||
		column->physical != physical_type_of(type.kind) || column->width != value_width(type))
		return (ValueType){.kind = KIND_OTHER};
	return type;
}

/* The path runs from a top-level field to the leaf. */
static void
describe_leaf(MemPool *pool, ParquetColumn *column, const Element *path, int depth)
{
	static const uint32_t widths[] = {1, 4, 8, 12, 4, 8, 0};
	const Element *leaf = &path[depth - 1];
	ByteBuf name = buf_new(pool);

	column->depth = depth;
	column->path = POOL_ARRAY(pool, Slice, depth);
	for (int i = 0; i < depth; i++)
	{
		column->path[i] = path[i].name;
		column->max_definition += path[i].repetition != REPETITION_REQUIRED;
		column->max_repetition += path[i].repetition == REPETITION_REPEATED;
		buf_append_text(&name, i > 0 ? "." : "");
		buf_append(&name, path[i].name.data,
				   i < depth - 1 ? LESSER(path[i].name.size, MAX_GROUP_NAME) : path[i].name.size);
	}
	column->physical = (PhysicalType) leaf->physical;
	column->width =
		leaf->physical == PHYSICAL_FIXED_BYTES ? (uint32_t) leaf->length : widths[leaf->physical];
	column->field = (Field){buf_text(&name), value_type_of(leaf, column),
							path[0].repetition == REPETITION_OPTIONAL};
	if (column->field.type.kind == KIND_INT32 && leaf->annotation.logical == LOGICAL_INTEGER &&
		(leaf->annotation.first == 8 || leaf->annotation.first == 16))
		column->integer_bits = (uint8_t) leaf->annotation.first;
}

static bool
is_valid_member(const Element *element)
{
	if (element->repetition < REPETITION_REQUIRED || element->repetition > REPETITION_REPEATED)
		return false;
	if (element->children > 0)
		return true;
	if (element->physical == PHYSICAL_FIXED_BYTES)
		return element->length > 0 && element->length <= INT32_MAX;
	return element->physical >= ABSENT && element->physical < PHYSICAL_FIXED_BYTES;
}

ParquetSchema
parquet_schema_read(MemPool *pool, ByteReader *in, ThriftType type)
{
	ParquetSchema schema = {.encoded.data = in->at};
	ThriftType element_type;
	uint32_t count = thrift_read_list(in, type, 1, &element_type);
	Element path[MAX_NESTING + 1]; /* the root first; `children` counts those still to come */
	int depth = 0;

	path[0] = read_element(in, element_type);
	for (uint32_t i = 1; i < count && !in->failed; i++)
	{
		Element element = read_element(in, element_type);

		if (in->failed || path[depth].children == 0 || depth == MAX_NESTING ||
			!is_valid_member(&element))
		{
			bytes_reject(in);
			break;
		}
		path[depth++].children--;
		path[depth] = element;
		if (element.children == 0 && element.physical != ABSENT)
			describe_leaf(pool, POOL_PUSH(pool, schema.columns, schema.count), path + 1, depth);
		while (depth > 0 && path[depth].children == 0)
			depth--;
	}
	if (count == 0 || path[depth].children != 0)
		bytes_reject(in);
	schema.encoded.size = (size_t) (in->at - schema.encoded.data);
	return schema;
}

/* Older readers know only the converted type, so both are written. */
static void
write_annotation(ThriftWriter *out, ValueType type, int converted, int logical)
{
	thrift_write_i32(out, 6, converted);
	if (logical == LOGICAL_DECIMAL)
	{
		thrift_write_i32(out, 7, type.scale);
		thrift_write_i32(out, 8, type.precision);
	}
	thrift_begin_struct(out, 10);
	thrift_begin_struct(out, logical);
	if (logical == LOGICAL_DECIMAL)
	{
		thrift_write_i32(out, 1, type.scale);
		thrift_write_i32(out, 2, type.precision);
	}
	else if (logical == LOGICAL_TIMESTAMP)
	{
		thrift_write_bool(out, 1, type.kind == KIND_TIMESTAMPTZ);
		thrift_begin_struct(out, 2);
		thrift_begin_struct(out, UNIT_MICROS);
		thrift_end_struct(out);
		thrift_end_struct(out);
	}
	thrift_end_struct(out);
	thrift_end_struct(out);
}

static void
write_leaf(ThriftWriter *out, const Field *field)
{
	ValueType type = field->type;

	if (type.kind == KIND_OTHER)
		fail(SQLSTATE_NOT_SUPPORTED, "cannot create column \"%s\", whose type is not supported",
			 field->name);
	thrift_begin_struct(out, THRIFT_ELEMENT);
	thrift_write_i32(out, 1, physical_type_of(type.kind));
	if (type.kind == KIND_DECIMAL)
		thrift_write_i32(out, 2, (int32_t) value_width(type));
	thrift_write_i32(out, 3, field->nullable ? REPETITION_OPTIONAL : REPETITION_REQUIRED);
	thrift_write_binary(out, 4, slice_of_text(field->name));
	if (type.kind == KIND_STRING)
		write_annotation(out, type, CONVERTED_UTF8, LOGICAL_STRING);
	else if (type.kind == KIND_DECIMAL)
		write_annotation(out, type, CONVERTED_DECIMAL, LOGICAL_DECIMAL);
	else if (type.kind == KIND_DATE)
		write_annotation(out, type, CONVERTED_DATE, LOGICAL_DATE);
	else if (type.kind == KIND_TIMESTAMP || type.kind == KIND_TIMESTAMPTZ)
		write_annotation(out, type, CONVERTED_TIMESTAMP_MICROS, LOGICAL_TIMESTAMP);
	thrift_end_struct(out);
}

ParquetSchema
parquet_schema_build(MemPool *pool, const char *record_name, const Field *fields, int count)
{
	ByteBuf encoded = buf_new(pool);
	ThriftWriter out = {.out = &encoded};

	thrift_begin_list(&out, THRIFT_ELEMENT, THRIFT_STRUCT, (size_t) count + 1);
	thrift_begin_struct(&out, THRIFT_ELEMENT);
	thrift_write_binary(&out, 4, slice_of_text(record_name));
	thrift_write_i32(&out, 5, count);
	thrift_end_struct(&out);
	for (int i = 0; i < count; i++)
		write_leaf(&out, &fields[i]);

	ByteReader in = bytes_reader(buf_slice(&encoded));
	ParquetSchema schema = parquet_schema_read(pool, &in, THRIFT_LIST);

	for (int i = 0; i < schema.count; i++)
		if (!value_type_equal(schema.columns[i].field.type, fields[i].type))
			fail(SQLSTATE_NOT_SUPPORTED, "Parquet cannot store column \"%s\" as %s", fields[i].name,
				 value_type_name(pool, fields[i].type));
	return schema;
}

void
column_check_range(const ParquetColumn *column, const Vector *values, uint32_t first)
{
	if (column->integer_bits == 0 && !column->julian_calendar)
		return;
	for (uint32_t row = first; row < values->count; row++)
	{
		const uint8_t *bytes = vector_value(values, row).data;
		bool is_narrow = column->width == 4;
		int64_t number = is_narrow ? (int32_t) load_u32(bytes) : (int64_t) load_u64(bytes);

		if (column->julian_calendar &&
			number < (is_narrow ? FIRST_COMMON_DAY : FIRST_COMMON_MICROSECOND))
			fail(SQLSTATE_NOT_SUPPORTED,
				 "column \"%s\" uses Spark's legacy calendar, in which %s are not supported",
				 column->field.name,
				 is_narrow ? "dates before 1582-10-15" : "timestamps before 1900");
		if (column->integer_bits != 0 && (number < -(1 << (column->integer_bits - 1)) ||
										  number >= 1 << (column->integer_bits - 1)))
			fail(SQLSTATE_DATA_EXCEPTION, "value %d does not fit column \"%s\", which has %d bits",
				 (int) number, column->field.name, column->integer_bits);
	}
}
