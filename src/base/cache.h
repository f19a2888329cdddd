/*
 * What a process has made of its files lately, such as parsed footers and schemas. An entry never
 * changes. Those used least recently go when memory is short. Safe on any thread.
 */
#pragma once

#include "base/bytes.h"

#define DEFAULT_CACHE_BYTES (32 * MEGABYTE)

/* Makes an entry, wholly in the pool. */
typedef const void *(*CacheMaker)(MemPool *pool, void *arg);

/* What `make` gave for this key, or gives now. It lasts as long as the pool. */
const void *cache_get(MemPool *pool, Slice key, CacheMaker make, void *arg);

/* 0 turns the cache off. */
void cache_set_limit(size_t bytes);
bool cache_is_on(void);

/* For one who must see what the files hold now. */
void cache_clear(void);
