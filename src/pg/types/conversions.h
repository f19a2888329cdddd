/* What the files of this folder share. */
#pragma once

#include "pg/types/codec.h"

/*
 * Each sets the methods and the comparison flags of a codec, by its base type and its stored type.
 * False, changing nothing, if the pair is not one of its own.
 */
bool scalar_codec_init(Codec *codec);
bool numeric_codec_init(Codec *codec);
bool string_codec_init(Codec *codec);
bool array_codec_init(Codec *codec);
bool composite_codec_init(Codec *codec);
bool jsonb_codec_init(Codec *codec);

/* For a stored string, and any type. */
void text_form_codec_init(Codec *codec);

/* KIND_OTHER for a type that is not one of scalar.c's own. */
ValueKind scalar_stored_kind(Oid type);

/* A decimal if one holds every finite value, else a string. */
ValueType numeric_stored_type(int32 typmod);
ValueType composite_stored_type(Oid type);

int32 decimal_typmod(ValueType stored);

/* InvalidOid unless the type is an ordinary array. */
Oid array_element_type(Oid type);

/* For codec_init(): a part of a nested column. `field_name` is NULL unless it is a struct's. */
Codec codec_child(const Codec *parent, const char *field_name, Oid type, int32 typmod,
				  ValueType stored);

/* Appends an item of a nested value, whose stored field may forbid null. */
void codec_encode_item(const Codec *codec, const Field *field, Datum value, bool is_null,
					   ByteBuf *to);

/* For types whose every value has a stored form, and that take only operands of their own kind. */
bool encode_plain_operand(const Codec *codec, Oid operand_type, Datum operand, ByteBuf *to);

/* Between the server's encoding and that of stored strings. */
void append_as_utf8(const Codec *codec, Slice text, ByteBuf *to);
char *stored_as_cstring(const Codec *codec, Slice stored);

/* Names the column in PostgreSQL's own errors, until the caller pops the frame. */
void push_column_context(ErrorContextCallback *frame, const Codec *codec);

/* The value that a statement gave has no stored form. */
_Noreturn void codec_refuse_value(const Codec *codec, int sqlstate, Datum value, const char *hint);

/* Likewise, for a value that may be too long to show. `what` completes "cannot store". */
_Noreturn void codec_refuse_shape(const Codec *codec, int sqlstate, const char *what,
								  const char *hint);

/* The declared type cannot hold the value that a file gave. */
_Noreturn void codec_refuse_stored(const Codec *codec, int sqlstate, const char *cause);
