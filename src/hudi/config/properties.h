/* Java's properties files, which are in ISO 8859-1. Keys and values are UTF-8 in memory. */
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
	const char *path; /* for messages; borrowed, and NULL until whoever read the file sets it */
} Properties;

/* False if an escape is malformed, or a character is zero. The entries are in the pool. */
bool properties_parse(MemPool *pool, Slice text, Properties *properties);

/* The last value given for the key, or NULL. */
const char *properties_get(const Properties *properties, const char *key);

/* Appends a line of ASCII. */
void properties_append(ByteBuf *to, const char *key, const char *value);
