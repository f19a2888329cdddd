/* Matching a relation's attributes with the columns of its stored table. */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "pg/catalog/binding.h"
#include "pg/catalog/hudi_table.h"

void
codec_of_attribute(Codec *codec, const char *table_name, Form_pg_attribute attribute)
{
	const char *name = pstrdup(NameStr(attribute->attname));

	if (!codec_init(codec, attribute->atttypid, attribute->atttypmod, table_name, name))
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("column \"%s\" of Hudi table \"%s\" has type %s, which is not supported",
					   name, table_name,
					   format_type_with_typemod(attribute->atttypid, attribute->atttypmod)),
				errhint("Use boolean, smallint, integer, bigint, real, double precision, numeric, "
						"text, varchar, bytea, date, timestamp, timestamptz, uuid, json or "
						"jsonb."));
}

static _Noreturn void
refuse_stored_type(const Codec *codec, ValueType stored)
{
	Oid type;
	int32 typmod;

	if (!codec_natural_type(stored, &type, &typmod))
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("column \"%s\" of Hudi table \"%s\" is stored as a type that is not "
					   "supported",
					   codec->column_name, codec->table_name),
				errhint("Declare the table without this column."));
	ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
			errmsg("column \"%s\" of Hudi table \"%s\" has type %s, but is stored as %s",
				   codec->column_name, codec->table_name,
				   format_type_with_typemod(codec->type, codec->typmod),
				   format_type_with_typemod(type, typmod)),
			errhint("Declare the column with the stored type."));
}

static void
bind_attribute(TableBinding *binding, const TableSchema *schema, Form_pg_attribute attribute)
{
	BoundAttribute *bound = &binding->attributes[attribute->attnum - 1];
	const char *name = NameStr(attribute->attname);

	codec_of_attribute(&bound->codec, binding->name, attribute);
	bound->column = schema_find(schema, name);
	if (bound->column < 0)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
				errmsg("column \"%s\" of Hudi table \"%s\" matches no single stored column", name,
					   binding->name),
				errhint("Declare the table with an empty column list to get the stored columns."));

	const Field *field = &schema->fields[bound->column];
	AttrNumber earlier = binding->attribute_of_column[bound->column];

	if (earlier != InvalidAttrNumber)
		ereport(ERROR, errcode(ERRCODE_AMBIGUOUS_COLUMN),
				errmsg("columns \"%s\" and \"%s\" of Hudi table \"%s\" both match stored column "
					   "\"%s\"",
					   binding->attributes[earlier - 1].codec.column_name, name, binding->name,
					   field->name));
	if (!value_type_equal(bound->codec.stored, field->type))
		refuse_stored_type(&bound->codec, field->type);
	binding->attribute_of_column[bound->column] = attribute->attnum;
}

TableBinding *
bind_table(Relation foreign_table, const KeyLayout *keys)
{
	TupleDesc description = RelationGetDescr(foreign_table);
	TableBinding *binding = palloc(sizeof(TableBinding));

	binding->name = get_rel_name(user_table_of(RelationGetRelid(foreign_table)));
	binding->attribute_count = description->natts;
	binding->attributes = palloc0(description->natts * sizeof(BoundAttribute));
	binding->attribute_of_column = palloc0(keys->schema->count * sizeof(AttrNumber));
	for (int i = 0; i < description->natts; i++)
	{
		if (TupleDescAttr(description, i)->attisdropped)
			binding->attributes[i].column = -1;
		else
			bind_attribute(binding, keys->schema, TupleDescAttr(description, i));
	}
	return binding;
}
