/* Composite types as structs, whose fields they match by name. */
#include "postgres.h"

#include "access/htup_details.h"
#include "funcapi.h"
#include "mb/pg_wchar.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "base/nested.h"
#include "pg/types/conversions.h"

typedef struct BoundField
{
	AttrNumber attribute; /* InvalidAttrNumber if the type leaves the field out */
	Codec codec;
} BoundField;

typedef struct CompositeCodec
{
	TupleDesc description;
	BoundField fields[FLEXIBLE_ARRAY_MEMBER]; /* in the struct's order */
} CompositeCodec;

ValueType
composite_stored_type(Oid type)
{
	TupleDesc description = lookup_rowtype_tupdesc_copy(type, -1);
	Field *fields = palloc(description->natts * sizeof(Field));
	uint16 count = 0;

	for (int i = 0; i < description->natts; i++)
	{
		Form_pg_attribute attribute = TupleDescAttr(description, i);
		const char *name = NameStr(attribute->attname);

		if (attribute->attisdropped)
			continue;
		fields[count] = (Field){
			pg_server_to_any(name, (int) strlen(name), PG_UTF8),
			codec_stored_type(attribute->atttypid, attribute->atttypmod, attribute->attndims),
			true};
		if (fields[count++].type.kind == KIND_OTHER)
			return (ValueType){.kind = KIND_OTHER};
	}

	/* Parquet has no empty groups. */
	if (count == 0)
		return (ValueType){.kind = KIND_STRING};
	return (ValueType){.kind = KIND_STRUCT, .child_count = count, .children = fields};
}

static void
encode_composite(const Codec *codec, Datum value, ByteBuf *to)
{
	const CompositeCodec *composite = codec->state;
	HeapTupleHeader header = DatumGetHeapTupleHeader(value);
	HeapTupleData tuple = {.t_len = HeapTupleHeaderGetDatumLength(header), .t_data = header};
	Datum *values = palloc(composite->description->natts * sizeof(Datum));
	bool *nulls = palloc(composite->description->natts * sizeof(bool));

	heap_deform_tuple(&tuple, composite->description, values, nulls);
	for (int i = 0; i < codec->stored.child_count; i++)
	{
		const BoundField *bound = &composite->fields[i];
		const Field *field = &codec->stored.children[i];

		/* An update of one field would wipe out the one that it cannot see. */
		if (bound->attribute == InvalidAttrNumber)
			codec_refuse_shape(
				codec, ERRCODE_DATATYPE_MISMATCH,
				psprintf("a value without field \"%s\"", field->name),
				"Declare the column with a type that has every stored field, or as jsonb.");
		codec_encode_item(&bound->codec, field, values[bound->attribute - 1],
						  nulls[bound->attribute - 1], to);
	}
}

static Datum
decode_composite(const Codec *codec, Slice stored)
{
	const CompositeCodec *composite = codec->state;
	int count = composite->description->natts;
	Datum *values = palloc0(count * sizeof(Datum));
	bool *nulls = memset(palloc(count * sizeof(bool)), true, count * sizeof(bool));
	Cell item;

	for (const BoundField *bound = composite->fields; nested_next(&stored, &item); bound++)
	{
		if (bound->attribute == InvalidAttrNumber)
			continue;
		nulls[bound->attribute - 1] = item.is_null;
		values[bound->attribute - 1] = codec_decode_item(&bound->codec, item);
	}
	return HeapTupleGetDatum(heap_form_tuple(composite->description, values, nulls));
}

bool
composite_codec_init(Codec *codec)
{
	ValueType stored = codec->stored;

	if (stored.kind != KIND_STRUCT || get_typtype(codec->base_type) != TYPTYPE_COMPOSITE)
		return false;

	CompositeCodec *composite =
		palloc0(offsetof(CompositeCodec, fields) + stored.child_count * sizeof(BoundField));

	composite->description = lookup_rowtype_tupdesc_copy(codec->base_type, -1);
	for (int i = 0; i < composite->description->natts; i++)
	{
		Form_pg_attribute attribute = TupleDescAttr(composite->description, i);
		const char *name = NameStr(attribute->attname);

		if (attribute->attisdropped)
			continue;

		int field = field_find(stored.children, stored.child_count,
							   pg_server_to_any(name, (int) strlen(name), PG_UTF8));

		if (field < 0 || composite->fields[field].attribute != InvalidAttrNumber)
			return false;
		composite->fields[field] = (BoundField){
			attribute->attnum, codec_child(codec, name, attribute->atttypid, attribute->atttypmod,
										   stored.children[field].type)};
		if (!codec_init(&composite->fields[field].codec))
			return false;
	}
	codec->state = composite;
	codec->encode = encode_composite;
	codec->decode = decode_composite;
	return true;
}
