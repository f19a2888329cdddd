/* Listing the keys in a folder of a bucket. */
#pragma once

#include "base/bytes.h"

typedef enum ListingDepth
{
	LIST_FIRST_KEY,
	LIST_FOLDER,        /* a folder in it is one key that ends in a slash */
	LIST_START_OF_TREE, /* as much as one request gives */
	LIST_TREE
} ListingDepth;

typedef struct ListedKey
{
	const char *name; /* relative to the folder; empty for the object that marks the folder */
	const char *etag; /* NULL for a folder */
	uint64_t size;
} ListedKey;

typedef struct KeyList
{
	ListedKey *keys;
	size_t count;
	bool has_more;
} KeyList;

KeyList keys_list(MemPool *pool, const char *folder, ListingDepth depth);
