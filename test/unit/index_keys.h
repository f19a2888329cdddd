/* Keys and instants for tests of the index. */
#pragma once

#include "hudi/timeline/timeline.h"

typedef enum KeyShape
{
	KEYS_INTEGER,   /* 8 bytes */
	KEYS_TEXT,      /* 36 bytes */
	KEYS_MIXED,     /* from none to several blocks' worth, some differing only in trailing zeros */
	KEYS_COLLIDING, /* 8 bytes, all with the last of the hashes */
	KEY_SHAPE_COUNT
} KeyShape;

/* Different numbers give different keys. Valid until the next call. */
Slice test_key(KeyShape shape, uint32_t number);

/* It rises with the number, up to 999. */
InstantTime time_of_state(int number);
