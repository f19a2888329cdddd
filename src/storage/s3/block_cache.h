/*
 * Blocks of objects, in a local file of a fixed size that all processes share. Nobody locks it: a
 * block has a checksum that covers its name, so one that is torn, replaced or lost is only missing.
 * Nothing here fails.
 */
#pragma once

#include "base/bytes.h"

#define CACHED_BLOCK_BYTES (16 * KILOBYTE)

/* Stands for one version of one object. */
typedef struct ObjectName
{
	uint64_t halves[2];
} ObjectName;

/* Without this call, or with 0 bytes, there is no cache. Call it while no thread reads. */
void block_cache_configure(const char *path, uint64_t bytes);

bool block_cache_is_on(void);

/* Quick, and right unless the block is damaged or about to be replaced. */
bool block_cache_may_have(ObjectName object, uint64_t block);

/* The last block of an object may be short. */
bool block_cache_get(ObjectName object, uint64_t block, uint8_t *to, size_t size);
void block_cache_put(ObjectName object, uint64_t block, Slice content);

/* False, with errno set, if blocks may remain. */
bool block_cache_clear(void);
