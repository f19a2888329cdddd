/* Types that Hudi has no counterpart of, stored as their text. */
#include "postgres.h"

#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "utils/datum.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"

#include "pg/types/conversions.h"
#include "pg/types/text_form.h"

enum
{
	SETTING_FLOAT_DIGITS,
	SETTING_BYTEA_OUTPUT,
	SETTING_INTERVAL_STYLE,
	SETTING_DATE_STYLE,
	SETTING_TIME_ZONE,
	SETTING_MONETARY,
	SETTING_SEARCH_PATH,
	SETTING_QUOTE_ALL,
	SETTING_XML_OPTION,
	SETTING_ARRAY_NULLS,
	SETTING_COUNT
};

#define ALL_SETTINGS ((1 << SETTING_COUNT) - 1)

/* Output functions heed these two, and call themselves immutable all the same. */
#define IMMUTABLE_OUTPUT_SETTINGS (1 << SETTING_FLOAT_DIGITS | 1 << SETTING_BYTEA_OUTPUT)

/* Each is spelled as SHOW spells it, so that one which already has the value is left alone. */
static const struct
{
	const char *name;
	const char *value;
} fixed_settings[SETTING_COUNT] = {
	[SETTING_FLOAT_DIGITS] = {"extra_float_digits", "1"},
	[SETTING_BYTEA_OUTPUT] = {"bytea_output", "hex"},
	[SETTING_INTERVAL_STYLE] = {"IntervalStyle", "iso_8601"},
	[SETTING_DATE_STYLE] = {"DateStyle", "ISO, MDY"},
	[SETTING_TIME_ZONE] = {"TimeZone", "UTC"},
	[SETTING_MONETARY] = {"lc_monetary", "C"},
	[SETTING_SEARCH_PATH] = {"search_path", "pg_catalog"},
	[SETTING_QUOTE_ALL] = {"quote_all_identifiers", "off"},
	[SETTING_XML_OPTION] = {"xmloption", "content"},
	[SETTING_ARRAY_NULLS] = {"array_nulls", "on"},
};

/* Changing a setting costs far more than most conversions, so common types name their few. */
static int
settings_that_matter(Oid type, Oid function, int if_immutable)
{
	if (func_volatile(function) == PROVOLATILE_IMMUTABLE)
		return if_immutable;
	switch (type)
	{
		case TIMEOID:
		case INT4RANGEOID:
		case INT8RANGEOID:
		case NUMRANGEOID:
			return 0;
		case INTERVALOID:
			return 1 << SETTING_INTERVAL_STYLE;
		case DATEOID:
		case TIMESTAMPOID:
		case DATERANGEOID:
		case TSRANGEOID:
			return 1 << SETTING_DATE_STYLE;
		case TIMETZOID:
		case TIMESTAMPTZOID:
		case TSTZRANGEOID:
			return 1 << SETTING_DATE_STYLE | 1 << SETTING_TIME_ZONE;
		default:
			return type_is_enum(type) ? 0 : ALL_SETTINGS;
	}
}

/* Returns the level to restore, or 0. After an error, the abort restores it. */
static int
fix_settings(int settings)
{
	int level = 0;

	for (int i = 0; settings >> i != 0; i++)
	{
		const char *name = fixed_settings[i].name;

		if ((settings >> i & 1) == 0 ||
			strcmp(GetConfigOption(name, false, false), fixed_settings[i].value) == 0)
			continue;
		if (level == 0)
			level = NewGUCNestLevel();
		(void) set_config_option(name, fixed_settings[i].value, PGC_USERSET, PGC_S_SESSION,
								 GUC_ACTION_SAVE, true, 0, false);
	}
	return level;
}

static void
restore_settings(int level)
{
	if (level != 0)
		AtEOXact_GUC(true, level);
}

TextForm *
text_form_create(Oid type)
{
	TextForm *form = palloc(sizeof(TextForm));
	Oid input;
	Oid output;
	bool is_varlena;

	getTypeInputInfo(type, &input, &form->input_parameter);
	getTypeOutputInfo(type, &output, &is_varlena);
	fmgr_info(input, &form->input);
	fmgr_info(output, &form->output);
	form->input_settings = settings_that_matter(type, input, 0);
	form->output_settings = settings_that_matter(type, output, IMMUTABLE_OUTPUT_SETTINGS);
	return form;
}

char *
text_form_print(TextForm *form, Datum value)
{
	int level = fix_settings(form->output_settings);
	char *text = OutputFunctionCall(&form->output, value);

	restore_settings(level);
	return text;
}

Datum
text_form_parse(TextForm *form, const Codec *codec, char *text, int32 typmod)
{
	int level = fix_settings(form->input_settings);
	ErrorContextCallback frame;

	push_column_context(&frame, codec);

	Datum value = InputFunctionCall(&form->input, text, form->input_parameter, typmod);

	error_context_stack = frame.previous;
	restore_settings(level);
	return value;
}

static void
encode_text_form(const Codec *codec, Datum value, ByteBuf *to)
{
	append_as_utf8(codec, slice_of_text(text_form_print(codec->state, value)), to);
}

void
require_own_spelling(const Codec *codec, Datum value, Slice stored)
{
	const char *ours = text_form_print(codec->state, value);

	if (strcmp(ours, stored_as_cstring(codec, stored)) != 0)
		codec_refuse_stored(codec, ERRCODE_INVALID_TEXT_REPRESENTATION,
							"It is not spelled exactly as PostgreSQL spells a value of the type.");
}

static bool
typmod_rounds(Oid type)
{
	return type == TIMEOID || type == TIMETZOID || type == INTERVALOID;
}

static Datum
decode_text_form(const Codec *codec, Slice stored)
{
	Oid type = codec->base_type;
	char *text = stored_as_cstring(codec, stored);
	Datum value = text_form_parse(codec->state, codec, text, codec->base_typmod);

	if (codec->base_typmod >= 0 && typmod_rounds(type) &&
		!datumIsEqual(value, text_form_parse(codec->state, codec, text, -1), get_typbyval(type),
					  get_typlen(type)))
		codec_refuse_stored(codec, ERRCODE_DATETIME_VALUE_OUT_OF_RANGE,
							"It would have to be rounded.");

	/* The input functions of name and "char" silently cut what is too long. */
	if ((codec->is_key && codec->keeps_equality) || type == NAMEOID || type == CHAROID)
		require_own_spelling(codec, value, stored);
	return value;
}

/* Whether two values are equal exactly if they print alike. */
static bool
has_canonical_text(Oid type)
{
	static const Oid types[] = {TIMEOID, TIMETZOID, INETOID, CIDROID, MACADDROID, MACADDR8OID,
								BITOID,  VARBITOID, NAMEOID, CHAROID, PG_LSNOID,  XID8OID};

	for (size_t i = 0; i < COUNT_OF(types); i++)
		if (types[i] == type)
			return true;
	return false;
}

void
text_form_codec_init(Codec *codec)
{
	Oid type = codec->base_type;

	codec->state = text_form_create(type);
	codec->encode = encode_text_form;
	codec->decode = decode_text_form;
	codec->encode_operand = encode_plain_operand;
	codec->keeps_equality = (codec->is_key && has_canonical_text(type)) || type_is_enum(type);
	codec->can_order = type == TIMEOID || type == NAMEOID;
}
