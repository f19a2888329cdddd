/* Puts keys with 48-bit values in hash order. Unlike a KeyMap, it keeps every copy of a key. */
#pragma once

#include "base/bytes.h"

typedef struct KeySorter KeySorter;

/* What exceeds the limit goes to temporary files. */
KeySorter *key_sorter_create(MemPool *pool, size_t memory_limit);

void key_sorter_add(KeySorter *sorter, Slice key, uint64_t value);
uint64_t key_sorter_count(const KeySorter *sorter);

/* All that was added (index/entry.h). Nothing can be added afterwards. */
struct EntrySource *key_sorter_drain(MemPool *pool, KeySorter *sorter);
