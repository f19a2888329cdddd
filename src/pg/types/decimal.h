/* numeric values as decimals of the same value. */
#pragma once

#include "pg/types/codec.h"

/* False, appending nothing, unless the codec's stored type holds the value exactly. */
bool decimal_try_encode(const Codec *codec, Datum value, ByteBuf *to);

/* Quicker, where it works: the stored bytes are the first of *word. False tells nothing. */
bool decimal_try_word(const Codec *codec, Datum value, uint64 *word);

/* With the stored type's scale, whatever the declared one. */
Datum decimal_decode(const Codec *codec, Slice stored);
