/* Small files of ours: texts that each end in a zero byte, and then their XXH3. */
#pragma once

#include "base/bytes.h"

typedef struct Texts
{
	const char **texts;
	size_t count;
} Texts;

/* The first list and then the second. */
Slice checked_texts_encode(MemPool *pool, Texts head, Texts tail);

/*
 * Those after the first. None if the file is missing or damaged, or does not begin with `format`.
 */
Texts checked_texts_read(MemPool *pool, const char *path, const char *format);
