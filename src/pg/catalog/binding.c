/* Matching a relation's attributes with the columns of its stored table. */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "pg/bridge.h"
#include "pg/catalog/binding.h"
#include "pg/catalog/column_name.h"
#include "pg/catalog/hudi_table.h"
#include "pg/catalog/name_list.h"

static Codec
codec_to_complete(const char *table_name, Form_pg_attribute attribute, ValueType stored)
{
	return (Codec){.type = attribute->atttypid,
				   .typmod = attribute->atttypmod,
				   .stored = stored,
				   .table_name = table_name,
				   .column_name = pstrdup(NameStr(attribute->attname))};
}

void
codec_of_attribute(Codec *codec, const char *table_name, Form_pg_attribute attribute)
{
	*codec = codec_to_complete(
		table_name, attribute,
		codec_stored_type(attribute->atttypid, attribute->atttypmod, attribute->attndims));
	if (!codec_init(codec))
		ereport(
			ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("column \"%s\" of Hudi table \"%s\" has type %s, which is not supported",
				   codec->column_name, table_name,
				   format_type_with_typemod(attribute->atttypid, attribute->atttypmod)),
			errhint(
				"PostgreSQL cannot read values of this type back from text. Cast them to text."));
}

static _Noreturn void
refuse_stored_type(const Codec *codec)
{
	Oid type;
	int32 typmod;

	if (!codec_natural_type(codec->stored, &type, &typmod))
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("column \"%s\" of Hudi table \"%s\" is stored as a type that is not "
					   "supported",
					   codec->column_name, codec->table_name),
				errhint("Declare the table without this column."));

	const char *natural = format_type_with_typemod(type, typmod);
	bool is_nested = type_is_nested(codec->stored);

	ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
			errmsg("column \"%s\" of Hudi table \"%s\" has type %s, but is stored as %s",
				   codec->column_name, codec->table_name,
				   format_type_with_typemod(codec->type, codec->typmod),
				   is_nested ? value_type_name(pool_of_context(CurrentMemoryContext), codec->stored)
							 : natural),
			is_nested
				? errhint("Declare the column as %s, or with a type whose every part is stored.",
						  natural)
				: errhint("Declare the column with the stored type."));
}

static void
bind_attribute(TableBinding *binding, const KeyLayout *keys, Form_pg_attribute attribute)
{
	const TableSchema *schema = keys->schema;
	BoundAttribute *bound = &binding->attributes[attribute->attnum - 1];
	const char *name = NameStr(attribute->attname);

	bound->column = column_name_find(schema, name);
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
	bound->codec = codec_to_complete(binding->name, attribute, field->type);
	bound->codec.is_key =
		keys->config != NULL && (name_list_includes(keys->config->key_fields, field->name) ||
								 name_list_includes(keys->config->partition_fields, field->name));
	if (!codec_init(&bound->codec))
		refuse_stored_type(&bound->codec);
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
			bind_attribute(binding, keys, TupleDescAttr(description, i));
	}
	return binding;
}
