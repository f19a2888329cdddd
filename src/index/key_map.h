/* A map from keys to 48-bit numbers that spills to temporary files, so that it can be any size. */
#pragma once

#include "base/bytes.h"

typedef struct KeyMap KeyMap;

/* Starts tiny. The limit covers everything that the map keeps in memory. */
KeyMap *key_map_create(MemPool *pool, size_t memory_limit);

bool key_map_get(KeyMap *map, Slice key, uint64_t *value);

/* Replaces any earlier value. If this fails, the map is as it was. */
void key_map_put(KeyMap *map, Slice key, uint64_t value);
