/* Java's properties files. Keys and values are UTF-8 in memory. */
#pragma once

#include "base/bytes.h"

typedef struct Property
{
	const char *key;
	const char *value;
} Property;

typedef struct Properties
{
	Property *entries;
	size_t count;
} Properties;

/* False if an escape is malformed. */
bool properties_parse(MemPool *pool, Slice text, Properties *properties);

/* The last value given for the key, or NULL. */
const char *properties_get(const Properties *properties, const char *key);

/* Appends a line of ASCII. */
void properties_append(ByteBuf *to, const char *key, const char *value);
