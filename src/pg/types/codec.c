/* Choosing the stored type and the conversions for a column. */
#include "postgres.h"

#include "access/transam.h"
#include "catalog/pg_type.h"
#include "fmgr.h"
#include "miscadmin.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "base/nested.h"
#include "pg/types/conversions.h"

struct DomainCheck
{
	Datum (*decode_base)(const Codec *codec, Slice stored);
	void *cache;
	MemoryContext memory;
};

/* No built-in type is a domain, which spares most columns a look in the catalog. */
static Oid
base_type_of(Oid type, int32 *typmod)
{
	return type < FirstGenbkiObjectId ? type : getBaseTypeAndTypmod(type, typmod);
}

/* The input functions of such types as pg_node_tree refuse every value. */
static bool
is_output_only(Oid type)
{
	char category;
	bool is_preferred;

	get_type_category_preferred(type, &category, &is_preferred);
	return type == GTSVECTOROID || category == TYPCATEGORY_PSEUDOTYPE ||
		   (category == TYPCATEGORY_INTERNAL && type != CHAROID);
}

static ValueType
list_of(ValueType element_type, int dimensions)
{
	Field *element = palloc(sizeof(Field));

	*element = (Field){"element",
					   dimensions > 1 ? list_of(element_type, dimensions - 1) : element_type, true};
	return element_type.kind == KIND_OTHER
			   ? element_type
			   : (ValueType){.kind = KIND_LIST, .child_count = 1, .children = element};
}

ValueType
codec_stored_type(Oid type, int32 typmod, int dimensions)
{
	check_stack_depth();
	type = base_type_of(type, &typmod);

	ValueKind kind = scalar_stored_kind(type);
	Oid element = array_element_type(type);

	if (kind != KIND_OTHER)
		return (ValueType){.kind = kind};
	if (type == NUMERICOID)
		return numeric_stored_type(typmod);
	if (OidIsValid(element))
		return list_of(codec_stored_type(element, typmod, 0), Min(dimensions, MAXDIM));
	if (is_output_only(type))
		return (ValueType){.kind = KIND_OTHER};
	if (type_is_rowtype(type))
		return composite_stored_type(type);
	return (ValueType){.kind = type == BYTEAOID ? KIND_BINARY : KIND_STRING};
}

static void
check_domain(const Codec *codec, Datum value, bool is_null)
{
	ErrorContextCallback frame;

	push_column_context(&frame, codec);
	domain_check(value, is_null, codec->type, &codec->domain->cache, codec->domain->memory);
	error_context_stack = frame.previous;
}

/* PostgreSQL has checked what statements write, but other engines know no constraints. */
static Datum
decode_domain(const Codec *codec, Slice stored)
{
	Datum value = codec->domain->decode_base(codec, stored);

	check_domain(codec, value, false);
	return value;
}

void
codec_check_null(const Codec *codec)
{
	if (codec->domain != NULL)
		check_domain(codec, (Datum) 0, true);
}

static bool
choose_conversions(Codec *codec)
{
	if (scalar_codec_init(codec) || numeric_codec_init(codec) || string_codec_init(codec))
		return true;
	if (type_is_nested(codec->stored))
		return jsonb_codec_init(codec) || array_codec_init(codec) || composite_codec_init(codec);

	/* A number or a date that is declared over a string is far more likely a mistake. */
	if (codec->stored.kind != KIND_STRING || scalar_stored_kind(codec->base_type) != KIND_OTHER ||
		is_output_only(codec->base_type))
		return false;
	text_form_codec_init(codec);
	return true;
}

bool
codec_init(Codec *codec)
{
	codec->width = value_width(codec->stored);
	codec->base_typmod = codec->typmod;
	codec->base_type = base_type_of(codec->type, &codec->base_typmod);
	if (!choose_conversions(codec))
		return false;
	codec->can_order |= codec->keeps_order;
	if (codec->base_type != codec->type && DomainHasConstraints(codec->type))
	{
		codec->domain = palloc(sizeof(DomainCheck));
		*codec->domain = (DomainCheck){codec->decode, NULL, CurrentMemoryContext};
		codec->decode = decode_domain;
	}
	return true;
}

Codec
codec_child(const Codec *parent, const char *field_name, Oid type, int32 typmod, ValueType stored)
{
	return (Codec){
		.type = type,
		.typmod = typmod,
		.stored = stored,
		.table_name = parent->table_name,
		.column_name = field_name != NULL ? psprintf("%s.%s", parent->column_name, field_name)
										  : parent->column_name,
	};
}

bool
codec_can_read(Oid type, int32 typmod, ValueType stored)
{
	return codec_init(&(Codec){
		.type = type, .typmod = typmod, .stored = stored, .table_name = "", .column_name = ""});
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
		[KIND_TIME] = TIMEOID,
		[KIND_LIST] = JSONBOID,
		[KIND_MAP] = JSONBOID,
		[KIND_STRUCT] = JSONBOID,
		[KIND_OTHER] = InvalidOid,
	};

	*type = InvalidOid;
	*typmod = -1;
	for (int i = 0; i < stored.child_count; i++)
		if (!codec_natural_type(stored.children[i].type, type, typmod))
			return false;
	if (stored.kind == KIND_LIST && !type_is_nested(stored.children[0].type))
	{
		*type = get_array_type(*type);
		return true;
	}
	*type = types[stored.kind];
	if (stored.kind == KIND_DECIMAL)
		*typmod = decimal_typmod(stored);
	else
		*typmod = stored.precision == MILLISECOND_PRECISION ? MILLISECOND_PRECISION : -1;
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
		case CIDROID:
			return INETOID;
		default:
			return type;
	}
}

bool
codec_takes_operand(const Codec *codec, Oid operand_type)
{
	return codec->keeps_equality &&
		   (widest_of(operand_type) == widest_of(codec->base_type) ||
			(operand_type == ANYENUMOID && type_is_enum(codec->base_type)));
}

bool
encode_plain_operand(const Codec *codec, Oid operand_type, Datum operand, ByteBuf *to)
{
	codec->encode(codec, operand, to);
	return true;
}

void
codec_encode_item(const Codec *codec, const Field *field, Datum value, bool is_null, ByteBuf *to)
{
	if (is_null && !field->nullable)
		codec_refuse_shape(codec, ERRCODE_NOT_NULL_VIOLATION, "a null within its value",
						   "The table's schema requires a value in that place.");
	if (is_null)
	{
		nested_append_null(to);
		return;
	}

	size_t start = nested_begin_item(to);

	codec->encode(codec, value, to);
	nested_end_item(to, start);
}

Datum
codec_decode_item(const Codec *codec, Cell item)
{
	if (!item.is_null)
		return codec->decode(codec, item.bytes);
	codec_check_null(codec);
	return (Datum) 0;
}

static void
column_error_context(void *arg)
{
	const Codec *codec = arg;

	errcontext("column \"%s\" of Hudi table \"%s\"", codec->column_name, codec->table_name);
}

void
push_column_context(ErrorContextCallback *frame, const Codec *codec)
{
	*frame = (ErrorContextCallback){error_context_stack, column_error_context, (void *) codec};
	error_context_stack = frame;
}

void
codec_refuse_shape(const Codec *codec, int sqlstate, const char *what, const char *hint)
{
	ereport(ERROR, errcode(sqlstate),
			errmsg("column \"%s\" of Hudi table \"%s\" cannot store %s", codec->column_name,
				   codec->table_name, what),
			errhint("%s", hint));
}

void
codec_refuse_value(const Codec *codec, int sqlstate, Datum value, const char *hint)
{
	Oid output;
	bool is_varlena;

	getTypeOutputInfo(codec->type, &output, &is_varlena);
	codec_refuse_shape(codec, sqlstate,
					   psprintf("the value %s", OidOutputFunctionCall(output, value)), hint);
}

char *
codec_misfit_message(const Codec *codec)
{
	return psprintf(
		"column \"%s\" of Hudi table \"%s\" has a stored value that type %s cannot hold",
		codec->column_name, codec->table_name,
		format_type_with_typemod(codec->type, codec->typmod));
}

void
codec_refuse_stored(const Codec *codec, int sqlstate, const char *cause)
{
	ereport(ERROR, errcode(sqlstate), errmsg_internal("%s", codec_misfit_message(codec)),
			errdetail("%s", cause));
}
