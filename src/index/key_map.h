/* A map from keys to 48-bit numbers that spills to temporary files, so that it can be any size. */
#pragma once

#include "base/bytes.h"

typedef struct KeyMap KeyMap;

/* Starts tiny. The limit covers everything that the map keeps in memory. */
KeyMap *key_map_create(MemPool *pool, size_t memory_limit);

/* Makes getting or putting the key quicker, a little later. */
void key_map_prefetch(const KeyMap *map, Slice key);

bool key_map_get(KeyMap *map, Slice key, uint64_t *value);

/* Replaces any earlier value. If this fails, the map is as it was. */
void key_map_put(KeyMap *map, Slice key, uint64_t value);

/* At least the number of keys: one that was put again after a spill may count twice. */
uint64_t key_map_count(const KeyMap *map);

/* Every key with its value (index/entry.h). Only this source may use the map afterwards. */
struct EntrySource *key_map_drain(MemPool *pool, KeyMap *map);
