/* Standard base64, without line breaks. */
#pragma once

#include "base/bytes.h"

/* With padding. The text belongs to the pool. */
Slice base64_encode(MemPool *pool, const ByteBuf *bytes);

/*
 * Fills `bytes`, which must be empty. Padding is optional. False if any other character is not a
 * digit.
 */
bool base64_decode(Slice text, ByteBuf *bytes);
