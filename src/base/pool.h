/*
 * Memory pools: a tree of lifetimes that own memory and, through pool_defer(), anything else.
 *
 * Allocation never returns NULL; it fails. A pool is used by one thread at a time, but any thread
 * may create or destroy a child of it.
 */
#pragma once

#include <stddef.h>

#include "base/failure.h"

typedef struct MemPool MemPool;

/* The parent may be NULL. */
MemPool *pool_create(MemPool *parent);

/* Destroys the children, runs deferred calls (newest first) and frees the memory. */
void pool_reset(MemPool *pool);
void pool_destroy(MemPool *pool);

/* Aligned to 16 bytes, and freed only with the pool. */
void *pool_alloc(MemPool *pool, size_t size);

/* Zeroed; the multiplication is checked. */
void *pool_calloc(MemPool *pool, size_t count, size_t size);

#define POOL_NEW(pool, type) ((type *) pool_calloc(pool, 1, sizeof(type)))
#define POOL_ARRAY(pool, type, count) ((type *) pool_calloc(pool, count, sizeof(type)))

/* Like realloc() and free(), for blocks that grow or go early. Only for blocks made here. */
void *pool_resize(MemPool *pool, void *block, size_t size);
void pool_release(void *block);

/*
 * Appends a zeroed element to a growing array, and yields its address. The array starts as NULL
 * with a count of 0; it may move, and is a block of pool_resize().
 */
#define POOL_PUSH(pool, array, count)                                                              \
	((array) = pool_grow_array(pool, array, count, sizeof(*(array))), &(array)[(count)++])
void *pool_grow_array(MemPool *pool, void *array, size_t count, size_t element_size);

char *pool_strdup(MemPool *pool, const char *text);
char *pool_strndup(MemPool *pool, const void *text, size_t length);
char *pool_printf(MemPool *pool, const char *format, ...) PRINTF_LIKE(2);

/* Calls release(arg), which must not fail, when the pool is reset or destroyed. */
void pool_defer(MemPool *pool, void (*release)(void *arg), void *arg);

/* Bytes held by the pool itself, without its children. */
size_t pool_size(const MemPool *pool);

/* From now on the allocator keeps some freed memory, instead of having it faulted in again. */
void pool_keep_free_memory(void);

/* Gives freed memory back to the system, which the allocator does not do by itself. */
void pool_return_free_memory(void);
