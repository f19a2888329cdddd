/* A type's own text, as it is under fixed settings rather than those of the session. */
#pragma once

#include "fmgr.h"

#include "pg/types/codec.h"

typedef struct TextForm
{
	FmgrInfo input;
	FmgrInfo output;
	Oid input_parameter;
	int input_settings; /* those that may matter, a bit for each */
	int output_settings;
} TextForm;

TextForm *text_form_create(Oid type);

/* In the server's encoding. */
char *text_form_print(TextForm *form, Datum value);

/* The codec names the column in errors. */
Datum text_form_parse(TextForm *form, const Codec *codec, char *text, int32 typmod);

/* Fails unless the value prints as the stored string. The codec's state must be its TextForm. */
void require_own_spelling(const Codec *codec, Datum value, Slice stored);
