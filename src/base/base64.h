/* Standard base64, without line breaks. */
#pragma once

#include "base/bytes.h"

/* Uses the spare room of `bytes`. */
Slice base64_encode(MemPool *pool, ByteBuf *bytes);

/* Fills `bytes`, which must be empty. False if the text has a character that is not a digit. */
bool base64_decode(Slice text, ByteBuf *bytes);
