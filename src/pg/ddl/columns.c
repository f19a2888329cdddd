/* A declared table's columns: inferring them, checking them, and making the stored table. */
#include "postgres.h"

#include "access/table.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "engine/services/row_sorter.h"
#include "pg/bridge.h"
#include "pg/catalog/binding.h"
#include "pg/catalog/column_name.h"
#include "pg/catalog/parquet_table.h"
#include "pg/compat.h"
#include "pg/ddl/claim.h"
#include "pg/ddl/columns.h"
#include "pg/ddl/files.h"
#include "pg/ddl/guards.h"
#include "pg/services/keeper.h"

static ColumnDef *
infer_column(const TableSchema *schema, int column)
{
	const Field *field = &schema->fields[column];
	const char *stored_name = pg_any_to_server(field->name, (int) strlen(field->name), PG_UTF8);
	char *name = column_name_for(field->name);
	Oid type;
	int32 typmod;

	if (!codec_natural_type(field->type, &type, &typmod))
		ereport(NOTICE,
				errmsg("leaving out column \"%s\", whose type is not supported", stored_name));
	else if (column_name_find(schema, name) != column)
		ereport(
			NOTICE,
			errmsg("leaving out column \"%s\", since it would share the name \"%s\" with another",
				   stored_name, name));
	else
	{
		if (strcmp(name, stored_name) != 0)
			ereport(NOTICE, errmsg("column \"%s\" is declared as \"%s\"", stored_name, name));
		return makeColumnDef(name, type, typmod, InvalidOid);
	}
	return NULL;
}

static const TableSchema *
schema_of_parquet_files(const Declaration *declaration)
{
	const TableVersion *files = parquet_table_survey(declaration->pool, &declaration->location,
													 GetUserId(), declaration->name);

	if (files->group_count == 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_TABLE_DEFINITION),
				errmsg("location \"%s\" holds no Parquet file to take the columns of \"%s\" from",
					   declaration->location.written, declaration->name),
				errhint("List the table's columns."));
	return files->schema;
}

static const TableSchema *
schema_of_stored_table(const Declaration *declaration)
{
	if (declaration->stored == NULL)
		ereport(
			ERROR, errcode(ERRCODE_INVALID_TABLE_DEFINITION),
			declaration->chose_location
				? errmsg("Hudi table \"%s\" has no columns", declaration->name)
				: errmsg("location \"%s\" holds no Hudi table to take the columns of \"%s\" from",
						 declaration->location.written, declaration->name),
			errhint("List the columns of a new table, or give the location of an existing "
					"one."));
	return declaration->stored->schema;
}

List *
columns_infer(const Declaration *declaration)
{
	const TableSchema *schema = declaration_is_parquet(declaration)
									? schema_of_parquet_files(declaration)
									: schema_of_stored_table(declaration);
	List *columns = NIL;

	for (int i = declaration->declared->meta_columns ? 0 : META_COLUMN_COUNT; i < schema->count;
		 i++)
	{
		ColumnDef *column = infer_column(schema, i);

		if (column != NULL)
			columns = lappend(columns, column);
	}
	if (columns == NIL)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("Hudi table \"%s\" has no column of a supported type", declaration->name));
	return columns;
}

typedef enum ColumnPart
{
	PART_KEY,
	PART_PARTITION,
	PART_ORDERING
} ColumnPart;

static const char *const part_names[] = {"key", "partition", "ordering"};

/* A relation's columns, with the stored or the intended schema. */
typedef struct BoundColumns
{
	const Declaration *declaration;
	const TableSchema *schema;
	Relation relation;
	const TableBinding *binding;
} BoundColumns;

static BoundColumns
bind_columns(const Declaration *declaration, Relation relation, const TableSchema *schema)
{
	KeyLayout keys = {.config = &declaration->config, .schema = schema};

	return (BoundColumns){declaration, schema, relation, bind_table(relation, &keys)};
}

static _Noreturn void
refuse_part_type(const Codec *codec, ColumnPart part, const char *hint)
{
	refuse_for_table(codec->table_name,
					 psprintf("%s column \"%s\" of type %s", part_names[part], codec->column_name,
							  format_type_with_typemod(codec->type, codec->typmod)),
					 hint);
}

static void
check_part(const BoundColumns *bound, AttrNumber attribute, ColumnPart part)
{
	const Codec *codec = &bound->binding->attributes[attribute - 1].codec;
	Oid collation = TupleDescAttr(RelationGetDescr(bound->relation), attribute - 1)->attcollation;

	if (part == PART_ORDERING)
	{
		if (!codec->can_order)
			refuse_part_type(codec, part,
							 "Use a type that other engines order as PostgreSQL does, such as a "
							 "number, text, date or timestamp.");
		return;
	}

	/* A table that another engine keyed on a type that we cannot spell can still be read. */
	if (type_can_be_key(codec->stored) ? !codec->keeps_equality
									   : bound->declaration->stored == NULL)
		refuse_part_type(codec, part,
						 "Use a type whose equal values are stored alike, such as an integer, "
						 "numeric(p,s), text, uuid, date or timestamp.");
	if (OidIsValid(collation) && !get_collation_isdeterministic(collation))
		refuse_for_table(codec->table_name,
						 psprintf("a nondeterministic collation on %s column \"%s\"",
								  part_names[part], codec->column_name),
						 "Hudi compares keys and partitions byte by byte.");
}

static int
find_data_column(const BoundColumns *bound, const char *name, const char *role)
{
	int column = schema_find(bound->schema, name);

	if (column < META_COLUMN_COUNT)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
				errmsg("%s column \"%s\" is not a data column of Hudi table \"%s\"", role, name,
					   bound->declaration->name));
	return column;
}

/* Returns the names as the schema spells them. */
static NameList
check_parts(const BoundColumns *bound, NameList names, ColumnPart part)
{
	NameList spelled = {palloc(names.count * sizeof(char *)), names.count};

	for (int i = 0; i < names.count; i++)
	{
		int column = find_data_column(bound, names.names[i], part_names[part]);
		AttrNumber attribute = bound->binding->attribute_of_column[column];

		if (attribute != InvalidAttrNumber)
			check_part(bound, attribute, part);
		spelled.names[i] = bound->schema->fields[column].name;
	}
	return spelled;
}

static void
check_bloom_columns(const BoundColumns *bound)
{
	NameList names = bound->declaration->declared->table.bloom_columns;

	for (int i = 0; i < names.count; i++)
	{
		int column = find_data_column(bound, names.names[i], "bloom");
		ValueType type = bound->schema->fields[column].type;

		if (type_is_nested(type) || type.kind == KIND_BOOLEAN || type.kind == KIND_OTHER)
			refuse_for_table(bound->declaration->name,
							 psprintf("a bloom filter on column \"%s\"", names.names[i]),
							 "Parquet has none for booleans, arrays, maps and structs.");
	}
}

static void
check_cluster_columns(const BoundColumns *bound)
{
	const Declaration *declaration = bound->declaration;
	NameList names = declaration->declared->table.cluster_by;

	if (names.count > 0 && declaration->config.index.type == INDEX_BUCKET)
		refuse_for_table(declaration->name, "cluster_by together with a bucket index",
						 "Its buckets decide which file each row is in.");
	for (int i = 0; i < names.count; i++)
	{
		int column = find_data_column(bound, names.names[i], "cluster_by");

		if (!type_is_sortable(bound->schema->fields[column].type))
			refuse_for_table(declaration->name,
							 psprintf("clustering by column \"%s\"", names.names[i]),
							 "Arrays, maps and structs have no order in Parquet.");
	}
}

/* Other engines would find nothing in it. */
static void
refuse_virtual_columns(const Declaration *declaration, TupleDesc description)
{
	for (int i = 0; i < description->natts; i++)
	{
		Form_pg_attribute attribute = TupleDescAttr(description, i);

		if (attribute->attgenerated == ATTRIBUTE_GENERATED_VIRTUAL)
			refuse_for_table(
				declaration->name,
				psprintf("virtual generated column \"%s\"", NameStr(attribute->attname)),
				"Add STORED to its definition.");
	}
}

void
columns_check(const Declaration *declaration, Oid relid)
{
	Relation relation = table_open(relid, NoLock);

	refuse_virtual_columns(declaration, RelationGetDescr(relation));
	if (declaration_is_parquet(declaration))
	{
		parquet_table_open(declaration->pool, &declaration->location, GetUserId(), relation);
		table_close(relation, NoLock);
		return;
	}

	BoundColumns bound = bind_columns(declaration, relation, declaration->stored->schema);

	check_parts(&bound, declaration->unique, PART_KEY);
	check_parts(&bound, declaration->declared->table.ordering_fields, PART_ORDERING);
	check_bloom_columns(&bound);
	check_cluster_columns(&bound);
	table_close(relation, NoLock);
}

/* Every column is nullable in Avro, so that NOT NULL can come and go in PostgreSQL alone. */
static const TableSchema *
schema_of_relation(const Declaration *declaration, Relation relation)
{
	TupleDesc description = RelationGetDescr(relation);
	Field *fields = palloc(description->natts * sizeof(Field));
	int count = 0;

	refuse_virtual_columns(declaration, description);
	for (int i = 0; i < description->natts; i++)
	{
		Codec codec;

		codec_of_attribute(&codec, declaration->name, TupleDescAttr(description, i));
		if (!schema_is_meta_name(codec.column_name))
			fields[count++] = (Field){codec.column_name, codec.stored, true};
	}
	if (count == 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_TABLE_DEFINITION),
				errmsg("Hudi table \"%s\" has no data columns", declaration->name));

	ErrorContextCallback frame;

	table_errors_begin(&frame, declaration->name);

	const TableSchema *schema =
		schema_create(declaration->pool, declaration->config.name, fields, count);

	table_errors_end(&frame);
	return schema;
}

void
columns_store(Declaration *declaration, Oid relid)
{
	TableConfig *config = &declaration->config;
	Relation relation = table_open(relid, NoLock);

	declaration_require_creatable(declaration);
	config->name = pg_server_to_any(declaration->name, (int) strlen(declaration->name), PG_UTF8);

	BoundColumns bound =
		bind_columns(declaration, relation, schema_of_relation(declaration, relation));

	config->key_fields = check_parts(&bound, config->key_fields, PART_KEY);
	config->partition_fields = check_parts(&bound, config->partition_fields, PART_PARTITION);
	config->index.bucket_fields = check_parts(&bound, config->index.bucket_fields, PART_KEY);
	config->ordering_fields = check_parts(&bound, config->ordering_fields, PART_ORDERING);
	check_bloom_columns(&bound);
	check_cluster_columns(&bound);
	table_close(relation, NoLock);
	location_require_access(&declaration->location, GetUserId(), true, declaration->name);

	ErrorContextCallback frame;

	table_errors_begin(&frame, declaration->name);
	files_create(declaration->pool, config, bound.schema);
	keeper_appoint(config->location, relid, true);
	if (declaration->chose_location)
		files_claim(declaration->pool, config->location, relid);
	table_errors_end(&frame);
}

Bitmapset *
columns_required(const Declaration *declaration, Oid relid)
{
	if (declaration_is_parquet(declaration))
		return NULL;

	Relation relation = table_open(relid, NoLock);
	const TableSchema *schema = declaration->stored != NULL
									? declaration->stored->schema
									: schema_of_relation(declaration, relation);
	const AttrNumber *attributes =
		bind_columns(declaration, relation, schema).binding->attribute_of_column;
	Bitmapset *required = NULL;

	for (int i = 0; i < declaration->never_null.count; i++)
		required = bms_add_member(
			required, attributes[schema_find(schema, declaration->never_null.names[i])]);
	for (int column = META_COLUMN_COUNT; column < schema->count; column++)
	{
		if (!schema->fields[column].nullable)
			required = bms_add_member(required, attributes[column]);
	}
	table_close(relation, NoLock);
	return bms_del_member(required, InvalidAttrNumber);
}

List *
columns_of_relation(Relation relation)
{
	TupleDesc description = RelationGetDescr(relation);
	List *columns = NIL;

	for (int i = 0; i < description->natts; i++)
	{
		Form_pg_attribute attribute = TupleDescAttr(description, i);

		if (attribute->attisdropped)
			continue;

		ColumnDef *column = makeColumnDef(NameStr(attribute->attname), attribute->atttypid,
										  attribute->atttypmod, attribute->attcollation);

		column->generated = attribute->attgenerated;
		columns = lappend(columns, column);
	}
	return columns;
}

const ColumnDef *
columns_find(List *columns, const char *name)
{
	const ColumnDef *found = NULL;
	ListCell *cell;

	foreach(cell, columns)
	{
		const ColumnDef *column = lfirst(cell);

		if (strcmp(column->colname, name) == 0)
			return column;
		if (pg_strcasecmp(column->colname, name) == 0)
			found = column;
	}
	return found;
}
