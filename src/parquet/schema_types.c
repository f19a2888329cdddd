/* What schema elements mean: the type and layout of a leaf, and the rules for lists and maps. */
#include "parquet/schema_element.h"

#define UINT64_DIGITS 20

typedef struct Describer
{
	MemPool *pool;
	const ParquetColumn *columns;
	bool is_unsupported;
} Describer;

typedef struct LeafType
{
	ValueType type;
	LayoutForm form;
} LeafType;

static const LeafType unsupported = {{.kind = KIND_OTHER}, LAYOUT_SAME};

static LeafType
leaf_type(ValueKind kind, LayoutForm form)
{
	return (LeafType){{.kind = kind}, form};
}

/* An annotation has no meaning on another physical type than its own. */
static LeafType
provided(bool condition, LeafType leaf)
{
	return condition ? leaf : unsupported;
}

static LeafType
unannotated_leaf(PhysicalType physical)
{
	static const ValueKind kinds[] = {KIND_BOOLEAN, KIND_INT32,  KIND_INT64,  KIND_TIMESTAMP,
									  KIND_FLOAT,   KIND_DOUBLE, KIND_BINARY, KIND_BINARY};

	if (physical == PHYSICAL_INT96)
		return leaf_type(kinds[physical], LAYOUT_INT96);
	return leaf_type(kinds[physical],
					 physical == PHYSICAL_FIXED_BYTES ? LAYOUT_FIXED_BYTES : LAYOUT_SAME);
}

static LeafType
decimal_leaf(Annotation annotation, const ParquetColumn *column)
{
	if (annotation.second < 1 || annotation.second > MAX_DECIMAL_PRECISION ||
		annotation.first < 0 || annotation.first > annotation.second)
		return unsupported;

	ValueType type = decimal_type((int) annotation.second, (int) annotation.first);

	if (column->physical == PHYSICAL_INT32 || column->physical == PHYSICAL_INT64)
		return (LeafType){type, LAYOUT_INTEGER_DECIMAL};
	return provided(
		column->physical >= PHYSICAL_BYTE_ARRAY,
		(LeafType){type, column->width == value_width(type) ? LAYOUT_SAME : LAYOUT_BYTES_DECIMAL});
}

static LeafType
clock_leaf(ValueKind kind, int64_t unit, PhysicalType physical)
{
	bool is_narrow = kind == KIND_TIME && unit == UNIT_MILLIS;

	if (physical != (is_narrow ? PHYSICAL_INT32 : PHYSICAL_INT64))
		return unsupported;
	if (unit == UNIT_MILLIS)
		return (LeafType){{.kind = kind, .precision = MILLISECOND_PRECISION}, LAYOUT_MILLIS};
	return provided(unit == UNIT_MICROS || unit == UNIT_NANOS,
					leaf_type(kind, unit == UNIT_NANOS ? LAYOUT_NANOS : LAYOUT_SAME));
}

static LeafType
integer_leaf(int64_t bits, bool is_signed, PhysicalType physical)
{
	if (physical != (bits == 64 ? PHYSICAL_INT64 : PHYSICAL_INT32))
		return unsupported;
	if (bits == 8 || bits == 16)
		return leaf_type(KIND_INT32, LAYOUT_NARROW);
	if (is_signed)
		return unannotated_leaf(physical);
	if (bits == 64)
		return (LeafType){decimal_type(UINT64_DIGITS, 0), LAYOUT_UINT64};
	return leaf_type(KIND_INT64, LAYOUT_UINT32);
}

static LeafType
annotated_leaf(Annotation annotation, const ParquetColumn *column)
{
	PhysicalType physical = column->physical;
	uint32_t fixed_width = physical == PHYSICAL_FIXED_BYTES ? column->width : 0;

	switch (annotation.logical)
	{
		case LOGICAL_STRING:
		case LOGICAL_ENUM:
		case LOGICAL_JSON:
			return provided(physical == PHYSICAL_BYTE_ARRAY, leaf_type(KIND_STRING, LAYOUT_SAME));
		case LOGICAL_DECIMAL:
			return decimal_leaf(annotation, column);
		case LOGICAL_DATE:
			return provided(physical == PHYSICAL_INT32, leaf_type(KIND_DATE, LAYOUT_SAME));
		case LOGICAL_TIME:
			return clock_leaf(KIND_TIME, annotation.second, physical);
		case LOGICAL_TIMESTAMP:
			return clock_leaf(annotation.first ? KIND_TIMESTAMPTZ : KIND_TIMESTAMP,
							  annotation.second, physical);
		case LOGICAL_INTEGER:
			return integer_leaf(annotation.first, annotation.second != 0, physical);
		case LOGICAL_NULL:
			return leaf_type(unannotated_leaf(physical).type.kind, LAYOUT_VOID);
		case LOGICAL_UUID:
			return provided(fixed_width == 16, leaf_type(KIND_STRING, LAYOUT_UUID));
		case LOGICAL_FLOAT16:
			return provided(fixed_width == 2, leaf_type(KIND_FLOAT, LAYOUT_FLOAT16));
		default:
			return unannotated_leaf(physical);
	}
}

static void
describe_leaf(Describer *describer, const Element *element, SchemaNode *node)
{
	const ParquetColumn *column = &describer->columns[element->first_leaf];
	Annotation annotation = element->annotation;
	LeafType leaf = annotated_leaf(annotation, column);

	node->field.type = leaf.type;
	node->layout = (ValueLayout){
		.form = leaf.form, .stored_width = column->width, .memory_width = value_width(leaf.type)};
	if (leaf.form == LAYOUT_NARROW)
	{
		int32_t span = annotation.first == 8 ? 1 << 8 : 1 << 16;

		node->layout.least = annotation.second ? -span / 2 : 0;
		node->layout.greatest = node->layout.least + span - 1;
	}
	describer->is_unsupported |= leaf.type.kind == KIND_OTHER;
}

static SchemaNode
node_for(Describer *describer, const Element *element)
{
	return (SchemaNode){
		.field = {.name = pool_strndup(describer->pool, element->name.data, element->name.size),
				  .nullable = element->repetition == REPETITION_OPTIONAL},
		.first_leaf = element->first_leaf,
		.leaf_count = element->leaf_count,
		.definition = element->definition_level,
	};
}

static void
adopt_children(Describer *describer, SchemaNode *node, ValueKind kind, SchemaNode *children,
			   int count)
{
	Field *fields = POOL_ARRAY(describer->pool, Field, count);

	for (int i = 0; i < count; i++)
	{
		fields[i] = children[i].field;

		node->has_legacy_shape |= children[i].has_legacy_shape;
	}
	node->children = children;
	node->field.type = (ValueType){.kind = kind, .child_count = count, .children = fields};
}

static SchemaNode describe_member(Describer *describer, const Element *element, int depth);
static SchemaNode describe_value(Describer *describer, const Element *element, int depth);

/* Makes the group's members the node's children. */
static void
adopt_members(Describer *describer, SchemaNode *node, ValueKind kind, const Element *group,
			  int depth)
{
	SchemaNode *children = POOL_ARRAY(describer->pool, SchemaNode, group->children);
	const Element *member = group + 1;

	for (int i = 0; i < group->children; i++, member += member->descendants + 1)
		children[i] = describe_member(describer, member, depth + 1);
	/* Some writers declare keys optional, but none may be null. */
	if (kind == KIND_MAP)
		children[0].field.nullable = false;
	adopt_children(describer, node, kind, children, (int) group->children);
}

/* Makes the node a list whose elements are the repeated element itself. */
static void
adopt_repeated(Describer *describer, SchemaNode *node, const Element *repeated, int depth)
{
	SchemaNode *child = POOL_NEW(describer->pool, SchemaNode);

	*child = describe_value(describer, repeated, depth + 1);
	node->repetition = repeated->repetition_level;
	node->has_legacy_shape = true;
	adopt_children(describer, node, KIND_LIST, child, 1);
}

/* The format's rules for the lists of older writers, which have no group around an element. */
static bool
is_two_level_list(MemPool *pool, const SchemaNode *list, const Element *repeated)
{
	return repeated->children != 1 || repeated[1].repetition == REPETITION_REPEATED ||
		   slice_equal(repeated->name, slice_of_text("array")) ||
		   slice_equal(repeated->name,
					   slice_of_text(pool_printf(pool, "%s_tuple", list->field.name)));
}

static void
describe_group(Describer *describer, const Element *group, SchemaNode *node, int depth)
{
	const Element *inner = group + 1;
	bool wraps_entries = group->children == 1 && inner->repetition == REPETITION_REPEATED;
	bool is_list = wraps_entries && group->annotation.logical == LOGICAL_LIST;
	bool is_map = wraps_entries && group->annotation.logical == LOGICAL_MAP &&
				  (inner->children == 1 || inner->children == 2);

	if (is_list && is_two_level_list(describer->pool, node, inner))
		adopt_repeated(describer, node, inner, depth);
	else if (is_list || is_map)
	{
		node->repetition = inner->repetition_level;
		node->has_legacy_shape =
			inner->converted == CONVERTED_MAP_KEY_VALUE ||
			!slice_equal(inner->name, slice_of_text(is_map ? "key_value" : "list"));
		/* A map without values is a list of its keys. */
		adopt_members(describer, node, inner->children == 2 ? KIND_MAP : KIND_LIST, inner, depth);
	}
	else
		adopt_members(describer, node, KIND_STRUCT, group, depth);
}

/* One occurrence of the element, even if it is repeated. */
static SchemaNode
describe_value(Describer *describer, const Element *element, int depth)
{
	SchemaNode node = node_for(describer, element);

	if (element->leaf_count == 0 || element->children > UINT16_MAX || depth > MAX_NESTING_DEPTH)
		describer->is_unsupported = true;
	else if (element->children == 0)
		describe_leaf(describer, element, &node);
	else
		describe_group(describer, element, &node, depth);
	return node;
}

static SchemaNode
describe_member(Describer *describer, const Element *element, int depth)
{
	if (element->repetition != REPETITION_REPEATED)
		return describe_value(describer, element, depth);

	SchemaNode list = node_for(describer, element);

	list.definition--;
	adopt_repeated(describer, &list, element, depth);
	return list;
}

static ValueType
stored_order(const Element *element, const SchemaNode *node, const ParquetColumn *column)
{
	int logical = element->annotation.logical;

	switch (node->layout.form)
	{
		case LAYOUT_SAME:
			/* A type that we do not know may have an order of its own. */
			return logical == LOGICAL_OTHER || logical > LOGICAL_JSON ? unsupported.type
																	  : node->field.type;
		case LAYOUT_NARROW:
		case LAYOUT_INTEGER_DECIMAL:
		case LAYOUT_MILLIS:
		case LAYOUT_NANOS:
			return unannotated_leaf(column->physical).type;
		case LAYOUT_BYTES_DECIMAL:
			return column->width > 0 && column->width <= sizeof(__int128) ? node->field.type
																		  : unsupported.type;
		default:
			return unsupported.type;
	}
}

SchemaNode
schema_describe_field(MemPool *pool, const Element *element, ParquetColumn *columns)
{
	Describer describer = {.pool = pool, .columns = columns};
	SchemaNode node = describe_member(&describer, element, 0);

	if (describer.is_unsupported)
	{
		node.field.type = unsupported.type;
		node.children = NULL;
	}
	else if (node.children == NULL)
		columns[node.first_leaf].ordered_as =
			stored_order(element, &node, &columns[node.first_leaf]);
	node.encoded = element->encoded;
	node.element_count = element->descendants + 1;
	return node;
}

static void
mark_calendar(SchemaNode *node, LegacyCalendar calendar)
{
	for (int i = 0; i < node->field.type.child_count; i++)
		mark_calendar(&node->children[i], calendar);
	if (node->layout.form == LAYOUT_INT96)
		node->layout.julian_calendar = calendar.in_int96;
	else if (node->field.type.kind == KIND_DATE || type_is_timestamp(node->field.type))
		node->layout.julian_calendar = calendar.in_annotated;
}

void
schema_mark_calendar(ParquetSchema *schema, LegacyCalendar calendar)
{
	for (int i = 0; (calendar.in_annotated || calendar.in_int96) && i < schema->field_count; i++)
		mark_calendar(&schema->fields[i], calendar);
}
