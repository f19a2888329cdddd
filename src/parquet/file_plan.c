/* Deciding the schema of a file that is written from another, and which chunks it can keep. */
#include "parquet/file_plan.h"

static bool
leaf_can_hold(const SchemaNode *leaf, ValueType wanted)
{
	ValueType stored = leaf->field.type;

	/* Writers disagree on this annotation, and the table's schema decides what it means. */
	if (type_is_timestamp(stored))
		stored.kind = wanted.kind == KIND_TIMESTAMP ? KIND_TIMESTAMP : KIND_TIMESTAMPTZ;
	return value_type_equal(stored, wanted) && leaf->layout.form != LAYOUT_NARROW &&
		   leaf->layout.form != LAYOUT_VOID;
}

/* Whether the stored node has the wanted type, and room for its nulls. */
static bool
node_can_hold(const SchemaNode *node, const Field *wanted)
{
	ValueType stored = node->field.type;

	if (wanted->nullable && !node->field.nullable)
		return false;
	if (node->children == NULL)
		return leaf_can_hold(node, wanted->type);
	if (stored.kind != wanted->type.kind || stored.child_count != wanted->type.child_count)
		return false;
	for (int i = 0; i < stored.child_count; i++)
	{
		Field child = wanted->type.children[i];

		child.nullable &= stored.kind != KIND_MAP || i > 0;
		if ((stored.kind == KIND_STRUCT && strcmp(stored.children[i].name, child.name) != 0) ||
			!node_can_hold(&node->children[i], &child))
			return false;
	}
	return true;
}

static bool
can_keep(const ParquetReader *source, const ReaderColumn *column)
{
	if (column->stored == NULL || column->is_ambiguous)
		return false;
	return !source->is_projection || column->field.type.kind == KIND_OTHER ||
		   (strcmp(column->stored->field.name, column->field.name) == 0 &&
			node_can_hold(column->stored, &column->field));
}

static bool
has_collection(ValueType type)
{
	for (int i = 0; i < type.child_count; i++)
		if (type.kind != KIND_STRUCT || has_collection(type.children[i].type))
			return true;
	return false;
}

/* Hudi's Avro reader takes all of a file's lists and maps to be spelled in one style. */
static void
avoid_mixing_styles(const Field *fields, const SchemaNode **kept, int count)
{
	bool writes_collection = false;

	for (int i = 0; i < count; i++)
		writes_collection |= kept[i] == NULL && has_collection(fields[i].type);
	for (int i = 0; writes_collection && i < count; i++)
		if (kept[i] != NULL && kept[i]->has_legacy_shape && fields[i].type.kind != KIND_OTHER)
			kept[i] = NULL;
}

/* The bounds in copied chunks and pages follow the order that their file declared. */
static void
inherit_orders(ParquetSchema *schema, const ParquetSchema *old, const SchemaNode *const *kept)
{
	for (int i = 0; i < schema->field_count; i++)
		for (int leaf = 0; kept[i] != NULL && leaf < kept[i]->leaf_count; leaf++)
			schema->columns[schema->fields[i].first_leaf + leaf] =
				old->columns[kept[i]->first_leaf + leaf];
}

static const SchemaNode *
as_opaque(MemPool *pool, const SchemaNode *node)
{
	SchemaNode *opaque = POOL_NEW(pool, SchemaNode);

	*opaque = *node;
	opaque->field.type = (ValueType){.kind = KIND_OTHER};
	opaque->children = NULL;
	return opaque;
}

FilePlan
plan_new_file(MemPool *pool, const char *record_name, const Field *fields, int count)
{
	FilePlan plan = {
		.schema = parquet_schema_build(pool, slice_of_text(record_name), fields, NULL, count),
		.fields = POOL_ARRAY(pool, FieldPlan, count),
	};

	for (int i = 0; i < count; i++)
		plan.fields[i] = (FieldPlan){.node = &plan.schema.fields[i], .column = i};
	return plan;
}

FilePlan
plan_file_like(MemPool *pool, const ParquetReader *source)
{
	const ParquetSchema *old = &source->meta.schema;
	FilePlan plan = {.schema = *old, .fields = POOL_ARRAY(pool, FieldPlan, source->column_count)};
	const SchemaNode **kept = POOL_ARRAY(pool, const SchemaNode *, source->column_count);
	Field *fields = POOL_ARRAY(pool, Field, source->column_count);
	int count = 0;

	for (int i = 0; i < source->column_count; i++)
	{
		const ReaderColumn *column = &source->columns[i];

		if (column->stored == NULL && column->field.type.kind == KIND_OTHER)
			continue;
		fields[count] = column->field;
		kept[count] = can_keep(source, column) ? column->stored : NULL;
		plan.changes_schema |= count >= old->field_count || kept[count] != &old->fields[count];
		plan.fields[count++].column = i;
	}
	plan.changes_schema |= count != old->field_count;
	if (plan.changes_schema)
	{
		avoid_mixing_styles(fields, kept, count);
		plan.schema = parquet_schema_build(pool, old->record_name, fields, kept, count);
		inherit_orders(&plan.schema, old, kept);
		schema_mark_calendar(&plan.schema, source->calendar);
	}
	for (int i = 0; i < count; i++)
	{
		const SchemaNode *node = &plan.schema.fields[i];

		plan.fields[i].kept = kept[i];
		plan.fields[i].node = fields[i].type.kind == KIND_OTHER ? as_opaque(pool, node) : node;
	}
	return plan;
}
