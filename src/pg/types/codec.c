/* Choosing the conversions for a column. */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "fmgr.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "pg/types/conversions.h"

bool
codec_init(Codec *codec, Oid type, int32 typmod, const char *table_name, const char *column_name)
{
	*codec = (Codec){
		.type = type, .typmod = typmod, .table_name = table_name, .column_name = column_name};

	/* A numeric that no decimal can hold falls through to the strings. */
	if (!scalar_codec_init(codec) && !decimal_codec_init(codec) && !string_codec_init(codec))
		return false;
	codec->width = value_width(codec->stored);
	return true;
}

bool
codec_natural_type(ValueType stored, Oid *type, int32 *typmod)
{
	static const Oid types[] = {
		[KIND_BOOLEAN] = BOOLOID,
		[KIND_INT32] = INT4OID,
		[KIND_INT64] = INT8OID,
		[KIND_FLOAT] = FLOAT4OID,
		[KIND_DOUBLE] = FLOAT8OID,
		[KIND_DECIMAL] = NUMERICOID,
		[KIND_STRING] = TEXTOID,
		[KIND_BINARY] = BYTEAOID,
		[KIND_DATE] = DATEOID,
		[KIND_TIMESTAMP] = TIMESTAMPOID,
		[KIND_TIMESTAMPTZ] = TIMESTAMPTZOID,
		[KIND_OTHER] = InvalidOid,
	};

	*type = types[stored.kind];
	*typmod = stored.kind == KIND_DECIMAL ? decimal_typmod(stored) : -1;
	return OidIsValid(*type);
}

/* Types whose values compare with each other without rounding have the same widest type. */
static Oid
widest_of(Oid type)
{
	switch (type)
	{
		case INT2OID:
		case INT4OID:
			return INT8OID;
		case FLOAT4OID:
			return FLOAT8OID;
		case VARCHAROID:
			return TEXTOID;
		default:
			return type;
	}
}

bool
codec_takes_operand(const Codec *codec, Oid operand_type)
{
	return codec->keeps_equality && widest_of(operand_type) == widest_of(codec->type);
}

bool
codec_encode_operand(const Codec *codec, Oid operand_type, Datum operand, ByteBuf *to)
{
	switch (codec->stored.kind)
	{
		case KIND_DECIMAL:
			return decimal_encode_operand(codec, operand, to);
		case KIND_STRING:
		case KIND_BINARY:
			return string_encode_operand(codec, operand, to);
		default:
			return scalar_encode_operand(codec, operand_type, operand, to);
	}
}

void
codec_refuse_value(const Codec *codec, int sqlstate, Datum value, const char *hint)
{
	Oid output;
	bool is_varlena;

	getTypeOutputInfo(codec->type, &output, &is_varlena);

	const char *text = OidOutputFunctionCall(output, value);

	ereport(ERROR, errcode(sqlstate),
			errmsg("column \"%s\" of Hudi table \"%s\" cannot store the value %s",
				   codec->column_name, codec->table_name, text),
			errhint("%s", hint));
}

void
codec_refuse_stored(const Codec *codec, int sqlstate, const char *cause)
{
	ereport(ERROR, errcode(sqlstate),
			errmsg("column \"%s\" of Hudi table \"%s\" has a stored value that type %s cannot hold",
				   codec->column_name, codec->table_name,
				   format_type_with_typemod(codec->type, codec->typmod)),
			errdetail("%s", cause));
}
