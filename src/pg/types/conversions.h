/* What the files of this folder share. */
#pragma once

#include "pg/types/codec.h"

/*
 * Each sets the methods, the stored type and the comparison flags of a codec whose type and typmod
 * are set. False if the type is not one of its own.
 */
bool scalar_codec_init(Codec *codec);
bool decimal_codec_init(Codec *codec);
bool string_codec_init(Codec *codec);

/* As codec_encode_operand(). */
bool scalar_encode_operand(const Codec *codec, Oid operand_type, Datum operand, ByteBuf *to);
bool decimal_encode_operand(const Codec *codec, Datum operand, ByteBuf *to);
bool string_encode_operand(const Codec *codec, Datum operand, ByteBuf *to);

int32 decimal_typmod(ValueType stored);

/* The value that a statement gave has no stored form. */
_Noreturn void codec_refuse_value(const Codec *codec, int sqlstate, Datum value, const char *hint);

/* The declared type cannot hold the value that a file gave. */
_Noreturn void codec_refuse_stored(const Codec *codec, int sqlstate, const char *cause);
