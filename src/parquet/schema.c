/* Parsing a schema's elements, and finding its leaves. */
#include "parquet/schema_element.h"

/* An element has at least a name and an end. */
#define LEAST_ELEMENT_BYTES 3

/*
 * Every leaf repeats the names of its groups, for messages; this much of each and of all will do.
 */
#define MAX_GROUP_NAME 128
#define MAX_GROUP_NAMES 512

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
		case CONVERTED_JSON:
			return (Annotation){LOGICAL_STRING, 0, 0};
		case CONVERTED_MAP:
		case CONVERTED_MAP_KEY_VALUE:
			return (Annotation){LOGICAL_MAP, 0, 0};
		case CONVERTED_LIST:
			return (Annotation){LOGICAL_LIST, 0, 0};
		case CONVERTED_DECIMAL:
			return (Annotation){LOGICAL_DECIMAL, element->scale, element->precision};
		case CONVERTED_DATE:
			return (Annotation){LOGICAL_DATE, 0, 0};
		case CONVERTED_TIME_MILLIS:
			return (Annotation){LOGICAL_TIME, true, UNIT_MILLIS};
		case CONVERTED_TIME_MICROS:
			return (Annotation){LOGICAL_TIME, true, UNIT_MICROS};
		case CONVERTED_TIMESTAMP_MILLIS:
			return (Annotation){LOGICAL_TIMESTAMP, true, UNIT_MILLIS};
		case CONVERTED_TIMESTAMP_MICROS:
			return (Annotation){LOGICAL_TIMESTAMP, true, UNIT_MICROS};
		case CONVERTED_UINT_8 ... CONVERTED_UINT_64:
			return (Annotation){LOGICAL_INTEGER, 8 << (element->converted - CONVERTED_UINT_8),
								false};
		case CONVERTED_INT_8 ... CONVERTED_INT_64:
			return (Annotation){LOGICAL_INTEGER, 8 << (element->converted - CONVERTED_INT_8), true};
		default:
			return (Annotation){LOGICAL_OTHER, 0, 0};
	}
}

static Element
read_element(ByteReader *in, ThriftType type)
{
	Element element = {.physical = ABSENT, .converted = ABSENT, .encoded.data = in->at};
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

/* The path runs from a top-level field to the leaf. */
static ParquetColumn
describe_column(MemPool *pool, Element *const *path, int depth)
{
	static const uint32_t widths[] = {1, 4, 8, 12, 4, 8, 0};
	const Element *leaf = path[depth - 1];
	Slice *names = POOL_ARRAY(pool, Slice, depth);
	ByteBuf name = buf_new(pool);

	for (int i = 0; i < depth; i++)
	{
		names[i] = path[i]->name;
		if (i < depth - 1 && name.size > MAX_GROUP_NAMES)
			continue;
		buf_append_text(&name, i > 0 ? "." : "");
		buf_append(&name, names[i].data,
				   i < depth - 1 ? LESSER(names[i].size, MAX_GROUP_NAME) : names[i].size);
	}
	return (ParquetColumn){
		.name = buf_text(&name),
		.ordered_as.kind = KIND_OTHER,
		.path = names,
		.depth = depth,
		.physical = (PhysicalType) leaf->physical,
		.width = leaf->physical == PHYSICAL_FIXED_BYTES ? (uint32_t) leaf->length
														: widths[leaf->physical],
		.max_definition = leaf->definition_level,
		.max_repetition = leaf->repetition_level,
	};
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

/* Reads the members of path[depth], and their descendants, into the array that holds it. */
static void
read_members(MemPool *pool, ByteReader *in, const Element *end, Element **path, int depth,
			 const char *file, ParquetSchema *schema)
{
	Element *group = path[depth];

	for (int64_t i = 0; i < group->children && !in->failed; i++)
	{
		Element *member = group + 1 + group->descendants;

		if (member < end)
			*member = read_element(in, THRIFT_STRUCT);
		if (member == end || in->failed || !is_valid_member(member))
		{
			bytes_reject(in);
			return;
		}
		require_within_limit(file, "levels in a schema", (uint64_t) depth + 1, MAX_PARQUET_DEPTH);
		path[depth + 1] = member;
		member->definition_level =
			group->definition_level + (member->repetition != REPETITION_REQUIRED);
		member->repetition_level =
			group->repetition_level + (member->repetition == REPETITION_REPEATED);
		member->first_leaf = schema->count;
		if (member->children == 0 && member->physical != ABSENT)
			schema->columns[schema->count++] = describe_column(pool, path + 1, depth + 1);
		read_members(pool, in, end, path, depth + 1, file, schema);
		member->leaf_count = schema->count - member->first_leaf;
		member->encoded.size = (size_t) (in->at - member->encoded.data);
		group->descendants += member->descendants + 1;
	}
}

ParquetSchema
parquet_schema_read(MemPool *pool, ByteReader *in, ThriftType type, const char *file)
{
	ParquetSchema schema = {.encoded.data = in->at};
	ThriftType element_type;
	uint32_t count = thrift_read_list(in, type, LEAST_ELEMENT_BYTES, &element_type);

	/* The first is the record itself. */
	require_within_limit(file, "fields in a schema", count - (count > 0), MAX_SCHEMA_FIELDS);

	Element *root = pool_resize(pool, NULL, ((size_t) count + 1) * sizeof(Element));
	Element *path[MAX_PARQUET_DEPTH + 1] = {root};

	*root = read_element(in, element_type);
	schema.columns = POOL_ARRAY(pool, ParquetColumn, count);
	if (count > 0)
		read_members(pool, in, root + count, path, 0, file, &schema);
	if (root->descendants + 1 != count)
		bytes_reject(in);
	if (!in->failed)
	{
		schema.record_name = root->name;
		schema.fields = POOL_ARRAY(pool, SchemaNode, root->children);
		for (const Element *field = root + 1; field < root + count; field += field->descendants + 1)
			schema.fields[schema.field_count++] =
				schema_describe_field(pool, field, schema.columns);
	}
	pool_release(root);
	schema.encoded.size = (size_t) (in->at - schema.encoded.data);
	return schema;
}
