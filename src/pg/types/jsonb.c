/*
 * jsonb for any nested type: a list is an array, and a map or a struct an object. Scalars are as
 * to_jsonb() gives them in the time zone UTC.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "mb/pg_wchar.h"
#include "utils/builtins.h"
#include "utils/json.h"
#include "utils/jsonb.h"
#include "utils/numeric.h"

#include "base/nested.h"
#include "pg/types/conversions.h"
#include "pg/types/text_form.h"

/* A stored type, or a part of one. */
typedef struct JsonNode JsonNode;

struct JsonNode
{
	Codec codec;    /* that of a scalar's natural type; only the names and stored type otherwise */
	TextForm *form; /* of a scalar */
	char *key;      /* of a struct's field, in the server's encoding */
	JsonNode *children;
};

static JsonbValue
json_string(char *text)
{
	return (JsonbValue){.type = jbvString, .val.string = {(int) strlen(text), text}};
}

static JsonbValue
json_number(Numeric number)
{
	return (JsonbValue){.type = jbvNumeric, .val.numeric = number};
}

/* JSON's numbers are finite. */
static bool
is_special_float(const char *text)
{
	return strcmp(text, "NaN") == 0 || strcmp(text, "Infinity") == 0 ||
		   strcmp(text, "-Infinity") == 0;
}

static JsonbValue
json_of_float(char *text)
{
	if (is_special_float(text))
		return json_string(text);
	return json_number(DatumGetNumeric(DirectFunctionCall3(
		numeric_in, CStringGetDatum(text), ObjectIdGetDatum(InvalidOid), Int32GetDatum(-1))));
}

static JsonbValue
json_of_scalar(const JsonNode *node, Slice stored)
{
	const Codec *codec = &node->codec;
	const int utc = 0;

	if (codec->stored.kind == KIND_STRING)
		return json_string(stored_as_cstring(codec, stored));

	Datum value = codec->decode(codec, stored);

	switch (codec->stored.kind)
	{
		case KIND_BOOLEAN:
			return (JsonbValue){.type = jbvBool, .val.boolean = DatumGetBool(value)};
		case KIND_INT32:
			return json_number(int64_to_numeric(DatumGetInt32(value)));
		case KIND_INT64:
			return json_number(int64_to_numeric(DatumGetInt64(value)));
		case KIND_DECIMAL:
			return json_number(DatumGetNumeric(value));
		case KIND_FLOAT:
		case KIND_DOUBLE:
			return json_of_float(text_form_print(node->form, value));
		case KIND_BINARY:
			return json_string(text_form_print(node->form, value));
		default:
			return json_string(JsonEncodeDateTime(NULL, value, codec->type, &utc));
	}
}

static JsonbValue *push_nested(JsonbParseState **state, const JsonNode *node, Slice stored);

static Jsonb *
jsonb_of_nested(const JsonNode *node, Slice stored)
{
	JsonbParseState *state = NULL;

	return JsonbValueToJsonb(push_nested(&state, node, stored));
}

/* Parquet allows keys of any type, which JSON can only have as text. */
static JsonbValue
json_of_key(const JsonNode *node, Cell key)
{
	if (key.is_null)
		codec_refuse_stored(&node->codec, ERRCODE_NULL_VALUE_NOT_ALLOWED, "A map has a null key.");
	if (node->children != NULL)
		return json_string(JsonbToCString(NULL, &jsonb_of_nested(node, key.bytes)->root, 0));

	JsonbValue value = json_of_scalar(node, key.bytes);

	if (value.type == jbvString)
		return value;
	return json_string(JsonbToCString(NULL, &JsonbValueToJsonb(&value)->root, 0));
}

static JsonbValue *
push_nested(JsonbParseState **state, const JsonNode *node, Slice stored)
{
	ValueType type = node->codec.stored;
	bool is_list = type.kind == KIND_LIST;
	JsonbValue value;
	Cell item;

	pushJsonbValue(state, is_list ? WJB_BEGIN_ARRAY : WJB_BEGIN_OBJECT, NULL);
	for (size_t i = 0; nested_next(&stored, &item); i++)
	{
		const JsonNode *child = &node->children[i % type.child_count];
		bool is_map_key = type.kind == KIND_MAP && i % 2 == 0;

		if (is_map_key || type.kind == KIND_STRUCT)
		{
			value = is_map_key ? json_of_key(child, item) : json_string(child->key);
			pushJsonbValue(state, WJB_KEY, &value);
		}
		if (is_map_key)
			continue;
		if (!item.is_null && child->children != NULL)
			push_nested(state, child, item.bytes);
		else
		{
			value =
				item.is_null ? (JsonbValue){.type = jbvNull} : json_of_scalar(child, item.bytes);
			pushJsonbValue(state, is_list ? WJB_ELEM : WJB_VALUE, &value);
		}
	}
	return pushJsonbValue(state, is_list ? WJB_END_ARRAY : WJB_END_OBJECT, NULL);
}

static Datum
decode_jsonb(const Codec *codec, Slice stored)
{
	return JsonbPGetDatum(jsonb_of_nested(codec->state, stored));
}

static const char *
json_kind_of(ValueKind kind)
{
	switch (kind)
	{
		case KIND_BOOLEAN:
			return "boolean";
		case KIND_INT32:
		case KIND_INT64:
		case KIND_FLOAT:
		case KIND_DOUBLE:
		case KIND_DECIMAL:
			return "number";
		case KIND_LIST:
			return "array";
		case KIND_MAP:
		case KIND_STRUCT:
			return "object";
		default:
			return "string";
	}
}

static char *
text_of_string(const JsonbValue *value)
{
	return pnstrdup(value->val.string.val, (Size) value->val.string.len);
}

static void
require_json_kind(const JsonNode *node, JsonbValue *value)
{
	ValueKind kind = node->codec.stored.kind;

	if ((kind == KIND_FLOAT || kind == KIND_DOUBLE) && value->type == jbvString &&
		is_special_float(text_of_string(value)))
		return;
	if (strcmp(JsonbTypeName(value), json_kind_of(kind)) != 0)
		codec_refuse_shape(
			&node->codec, ERRCODE_INVALID_PARAMETER_VALUE,
			psprintf("a JSON %s", JsonbTypeName(value)),
			psprintf("Its stored type takes a JSON %s in that place.", json_kind_of(kind)));
}

static void
encode_scalar(const JsonNode *node, const JsonbValue *value, ByteBuf *to)
{
	const Codec *codec = &node->codec;

	if (value->type == jbvBool)
	{
		codec->encode(codec, BoolGetDatum(value->val.boolean), to);
		return;
	}

	char *text =
		value->type == jbvNumeric ? numeric_normalize(value->val.numeric) : text_of_string(value);

	/* Without a typmod, so that the codec refuses what would be rounded. */
	codec->encode(codec, text_form_parse(node->form, codec, text, -1), to);
}

static void encode_nested(const JsonNode *node, JsonbContainer *container, ByteBuf *to);

/* NULL is a member that is absent. */
static void
encode_item(const JsonNode *parent, int position, JsonbValue *value, ByteBuf *to)
{
	const JsonNode *node = &parent->children[position];

	if (value == NULL || value->type == jbvNull)
	{
		codec_encode_item(&node->codec, &parent->codec.stored.children[position], (Datum) 0, true,
						  to);
		return;
	}
	require_json_kind(node, value);

	size_t start = nested_begin_item(to);

	if (node->children != NULL)
		encode_nested(node, value->val.binary.data, to);
	else
		encode_scalar(node, value, to);
	nested_end_item(to, start);
}

static void
require_known_key(const JsonNode *node, const char *key)
{
	for (int i = 0; i < node->codec.stored.child_count; i++)
		if (strcmp(node->children[i].key, key) == 0)
			return;
	codec_refuse_shape(&node->codec, ERRCODE_INVALID_PARAMETER_VALUE,
					   psprintf("the key \"%s\"", key),
					   "Its stored type is a struct, which has no field of that name.");
}

static void
encode_struct(const JsonNode *node, JsonbContainer *object, ByteBuf *to)
{
	uint32 found = 0;
	JsonbValue value;

	for (int i = 0; i < node->codec.stored.child_count; i++)
	{
		const char *key = node->children[i].key;
		JsonbValue *member = getKeyJsonValueFromContainer(object, key, (int) strlen(key), &value);

		found += member != NULL;
		encode_item(node, i, member, to);
	}
	if (found == JsonContainerSize(object))
		return;

	JsonbIterator *members = JsonbIteratorInit(object);

	for (JsonbIteratorToken token; (token = JsonbIteratorNext(&members, &value, true)) != WJB_DONE;)
		if (token == WJB_KEY)
			require_known_key(node, text_of_string(&value));
}

static void
encode_nested(const JsonNode *node, JsonbContainer *container, ByteBuf *to)
{
	if (node->codec.stored.kind == KIND_STRUCT)
	{
		encode_struct(node, container, to);
		return;
	}

	JsonbIterator *members = JsonbIteratorInit(container);
	JsonbValue value;

	for (JsonbIteratorToken token; (token = JsonbIteratorNext(&members, &value, true)) != WJB_DONE;)
		if (token == WJB_ELEM || token == WJB_KEY || token == WJB_VALUE)
			encode_item(node, token == WJB_VALUE, &value, to);
}

static void
encode_jsonb(const Codec *codec, Datum datum, ByteBuf *to)
{
	Jsonb *jsonb = DatumGetJsonbP(datum);
	JsonbValue value;

	if (!JsonbExtractScalar(&jsonb->root, &value))
		JsonbToJsonbValue(jsonb, &value);
	require_json_kind(codec->state, &value);
	encode_nested(codec->state, &jsonb->root, to);
}

static bool
init_node(JsonNode *node, const Codec *parent, ValueType stored)
{
	Oid type;
	int32 typmod;

	if (!type_is_nested(stored))
	{
		if (!codec_natural_type(stored, &type, &typmod))
			return false;
		node->form = text_form_create(type);
		node->codec = codec_child(parent, node->key, type, typmod, stored);
		return codec_init(&node->codec);
	}
	node->codec = codec_child(parent, node->key, JSONBOID, -1, stored);
	node->children = palloc0(stored.child_count * sizeof(JsonNode));
	for (int i = 0; i < stored.child_count; i++)
	{
		const char *name = stored.children[i].name;

		if (stored.kind == KIND_STRUCT)
			node->children[i].key = pg_any_to_server(name, (int) strlen(name), PG_UTF8);
		if (!init_node(&node->children[i], &node->codec, stored.children[i].type))
			return false;
	}
	return true;
}

bool
jsonb_codec_init(Codec *codec)
{
	if (codec->base_type != JSONBOID)
		return false;

	JsonNode *root = palloc0(sizeof(JsonNode));

	if (!init_node(root, codec, codec->stored))
		return false;
	codec->state = root;
	codec->encode = encode_jsonb;
	codec->decode = decode_jsonb;
	return true;
}
