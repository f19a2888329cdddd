/*
 * Spelling fields as schema elements. Lists have three levels, as only those allow null elements.
 */
#include "parquet/schema_element.h"

typedef struct SchemaWriter
{
	ThriftWriter out;
	size_t element_count;
} SchemaWriter;

static PhysicalType
physical_type_of(ValueType type)
{
	static const PhysicalType types[] = {
		[KIND_BOOLEAN] = PHYSICAL_BOOLEAN,   [KIND_INT32] = PHYSICAL_INT32,
		[KIND_INT64] = PHYSICAL_INT64,       [KIND_FLOAT] = PHYSICAL_FLOAT,
		[KIND_DOUBLE] = PHYSICAL_DOUBLE,     [KIND_DECIMAL] = PHYSICAL_FIXED_BYTES,
		[KIND_STRING] = PHYSICAL_BYTE_ARRAY, [KIND_BINARY] = PHYSICAL_BYTE_ARRAY,
		[KIND_DATE] = PHYSICAL_INT32,        [KIND_TIMESTAMP] = PHYSICAL_INT64,
		[KIND_TIMESTAMPTZ] = PHYSICAL_INT64, [KIND_TIME] = PHYSICAL_INT64,
	};

	if (type.kind == KIND_TIME && type.precision == MILLISECOND_PRECISION)
		return PHYSICAL_INT32;
	return types[type.kind];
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
	else if (logical == LOGICAL_TIMESTAMP || logical == LOGICAL_TIME)
	{
		thrift_write_bool(out, 1, type.kind != KIND_TIMESTAMP);
		thrift_begin_struct(out, 2);
		thrift_begin_struct(out,
							type.precision == MILLISECOND_PRECISION ? UNIT_MILLIS : UNIT_MICROS);
		thrift_end_struct(out);
		thrift_end_struct(out);
	}
	thrift_end_struct(out);
	thrift_end_struct(out);
}

static void
annotate(ThriftWriter *out, ValueType type)
{
	bool in_millis = type.precision == MILLISECOND_PRECISION;

	if (type.kind == KIND_STRING)
		write_annotation(out, type, CONVERTED_UTF8, LOGICAL_STRING);
	else if (type.kind == KIND_DECIMAL)
		write_annotation(out, type, CONVERTED_DECIMAL, LOGICAL_DECIMAL);
	else if (type.kind == KIND_DATE)
		write_annotation(out, type, CONVERTED_DATE, LOGICAL_DATE);
	else if (type_is_timestamp(type))
		write_annotation(out, type,
						 in_millis ? CONVERTED_TIMESTAMP_MILLIS : CONVERTED_TIMESTAMP_MICROS,
						 LOGICAL_TIMESTAMP);
	else if (type.kind == KIND_TIME)
		write_annotation(out, type, in_millis ? CONVERTED_TIME_MILLIS : CONVERTED_TIME_MICROS,
						 LOGICAL_TIME);
	else if (type.kind == KIND_LIST)
		write_annotation(out, type, CONVERTED_LIST, LOGICAL_LIST);
	else if (type.kind == KIND_MAP)
		write_annotation(out, type, CONVERTED_MAP, LOGICAL_MAP);
}

static void
write_element(SchemaWriter *writer, const char *name, ValueType type, int repetition)
{
	ThriftWriter *out = &writer->out;

	thrift_begin_struct(out, THRIFT_ELEMENT);
	if (!type_is_nested(type))
		thrift_write_i32(out, 1, physical_type_of(type));
	if (type.kind == KIND_DECIMAL)
		thrift_write_i32(out, 2, (int32_t) value_width(type));
	thrift_write_i32(out, 3, repetition);
	thrift_write_binary(out, 4, slice_of_text(name));
	if (type_is_nested(type))
		thrift_write_i32(out, 5, type.kind == KIND_STRUCT ? type.child_count : 1);
	annotate(out, type);
	thrift_end_struct(out);
	writer->element_count++;
}

/* False if the type, or a part of it, cannot be written. */
static bool
write_field(SchemaWriter *writer, const char *name, ValueType type, bool nullable)
{
	if (type.kind >= KIND_LIST && !type_is_nested(type))
		return false;
	write_element(writer, name, type, nullable ? REPETITION_OPTIONAL : REPETITION_REQUIRED);
	if (type.kind == KIND_LIST || type.kind == KIND_MAP)
		write_element(writer, type.kind == KIND_LIST ? "list" : "key_value",
					  (ValueType){.kind = KIND_STRUCT, .child_count = type.child_count},
					  REPETITION_REPEATED);
	for (int i = 0; i < type.child_count; i++)
	{
		const Field *child = &type.children[i];
		bool is_key = type.kind == KIND_MAP && i == 0;
		const char *child_name = type.kind == KIND_LIST ? "element" : child->name;

		if (type.kind == KIND_MAP)
			child_name = is_key ? "key" : "value";
		if (!write_field(writer, child_name, child->type, child->nullable && !is_key))
			return false;
	}
	return true;
}

static Slice
under_root(MemPool *pool, Slice record_name, int field_count, const SchemaWriter *fields)
{
	ByteBuf encoded = buf_new(pool);
	ThriftWriter out = {.out = &encoded};

	thrift_begin_list(&out, THRIFT_ELEMENT, THRIFT_STRUCT, fields->element_count + 1);
	thrift_begin_struct(&out, THRIFT_ELEMENT);
	thrift_write_binary(&out, 4, record_name);
	thrift_write_i32(&out, 5, field_count);
	thrift_end_struct(&out);
	buf_append(&encoded, fields->out.out->data, fields->out.out->size);
	return buf_slice(&encoded);
}

ParquetSchema
parquet_schema_build(MemPool *pool, Slice record_name, const Field *fields,
					 const SchemaNode *const *kept, int count)
{
	ByteBuf elements = buf_new(pool);
	SchemaWriter writer = {.out.out = &elements};

	for (int i = 0; i < count; i++)
	{
		if (kept != NULL && kept[i] != NULL)
		{
			buf_append(&elements, kept[i]->encoded.data, kept[i]->encoded.size);
			writer.element_count += kept[i]->element_count;
		}
		else if (!write_field(&writer, fields[i].name, fields[i].type, fields[i].nullable))
			fail(SQLSTATE_NOT_SUPPORTED, "cannot create column \"%s\", whose type is not supported",
				 fields[i].name);
	}

	ByteReader in = bytes_reader(under_root(pool, record_name, count, &writer));
	ParquetSchema schema = parquet_schema_read(pool, &in, THRIFT_LIST, NULL);

	buf_release(&elements);
	if (in.failed)
		fail(SQLSTATE_INTERNAL, "a new Parquet schema is malformed");
	for (int i = 0; i < count; i++)
		if ((kept == NULL || kept[i] == NULL) &&
			!value_type_equal(schema.fields[i].field.type, fields[i].type))
			fail(SQLSTATE_NOT_SUPPORTED, "Parquet cannot store column \"%s\" as %s", fields[i].name,
				 value_type_name(pool, fields[i].type));
	return schema;
}
