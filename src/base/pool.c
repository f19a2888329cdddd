/* Memory pools. */
#include "base/pool.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#ifdef __GLIBC__
#include <malloc.h>
#endif

#define ALIGNMENT ((size_t) 16)
#define FIRST_SLAB ((size_t) 1024)
#define LARGEST_SLAB ((size_t) 64 * 1024)
#define KEPT_BLOCK ((size_t) 4 << 20)

/* AddressSanitizer sees an overrun only if every allocation is a block of its own. */
#ifdef __SANITIZE_ADDRESS__
#define LARGEST_SHARED ((size_t) 0)
#else
#define LARGEST_SHARED ((size_t) 8 * 1024)
#endif

typedef struct Block
{
	_Alignas(16) struct Block *next;
	struct Block **link; /* the pointer that leads here */
	MemPool *pool;
	size_t size;
} Block;

typedef struct Deferred
{
	void (*release)(void *arg);
	void *arg;
	struct Deferred *next;
} Deferred;

struct MemPool
{
	MemPool *children;
	MemPool *sibling;
	MemPool **link; /* the pointer that leads here; NULL for a root */
	Block *blocks;
	Deferred *deferred;
	char *slab; /* the unused end of the block that small allocations share */
	size_t slab_left;
	size_t slab_size;
	size_t size;
};

static pthread_mutex_t tree_lock = PTHREAD_MUTEX_INITIALIZER;

static _Noreturn void
fail_out_of_memory(size_t size)
{
	fail(SQLSTATE_OUT_OF_MEMORY, "out of memory: failed on a request of %zu bytes", size);
}

MemPool *
pool_create(MemPool *parent)
{
	MemPool *pool = calloc(1, sizeof(MemPool));

	if (pool == NULL)
		fail_out_of_memory(sizeof(MemPool));
	if (parent != NULL)
	{
		pthread_mutex_lock(&tree_lock);
		pool->sibling = parent->children;
		pool->link = &parent->children;
		if (pool->sibling != NULL)
			pool->sibling->link = &pool->sibling;
		parent->children = pool;
		pthread_mutex_unlock(&tree_lock);
	}
	return pool;
}

void
pool_reset(MemPool *pool)
{
	for (MemPool *child = pool->children, *next; child != NULL; child = next)
	{
		next = child->sibling;
		pool_destroy(child);
	}
	for (Deferred *call = pool->deferred; call != NULL; call = call->next)
		call->release(call->arg);
	for (Block *block = pool->blocks, *next; block != NULL; block = next)
	{
		next = block->next;
		free(block);
	}
	pool->blocks = NULL;
	pool->deferred = NULL;
	pool->slab_left = pool->slab_size = pool->size = 0;
}

void
pool_destroy(MemPool *pool)
{
	pool_reset(pool);
	pthread_mutex_lock(&tree_lock);
	if (pool->link != NULL)
	{
		*pool->link = pool->sibling;
		if (pool->sibling != NULL)
			pool->sibling->link = pool->link;
	}
	pthread_mutex_unlock(&tree_lock);
	free(pool);
}

void *
pool_resize(MemPool *pool, void *block, size_t size)
{
	Block *old = block != NULL ? (Block *) block - 1 : NULL;
	Block *resized = size <= PTRDIFF_MAX / 2 ? realloc(old, sizeof(Block) + size) : NULL;

	if (resized == NULL)
		fail_out_of_memory(size);
	if (block == NULL)
		*resized = (Block){.next = pool->blocks, .link = &pool->blocks, .pool = pool};
	*resized->link = resized;
	if (resized->next != NULL)
		resized->next->link = &resized->next;
	resized->pool->size += size - resized->size;
	resized->size = size;
	return resized + 1;
}

void
pool_release(void *block)
{
	if (block == NULL)
		return;

	Block *header = (Block *) block - 1;

	*header->link = header->next;
	if (header->next != NULL)
		header->next->link = header->link;
	header->pool->size -= header->size;
	free(header);
}

void *
pool_alloc(MemPool *pool, size_t size)
{
	if (size == 0 || size > LARGEST_SHARED)
		return pool_resize(pool, NULL, size);
	size = (size + ALIGNMENT - 1) & ~(ALIGNMENT - 1);
	if (size > pool->slab_left)
	{
		size_t slab_size = pool->slab_size == 0 ? FIRST_SLAB : pool->slab_size * 2;

		while (slab_size < size)
			slab_size *= 2;
		if (slab_size > LARGEST_SLAB)
			slab_size = LARGEST_SLAB;
		pool->slab = pool_resize(pool, NULL, slab_size);
		pool->slab_left = pool->slab_size = slab_size;
	}
	pool->slab += size;
	pool->slab_left -= size;
	return pool->slab - size;
}

void *
pool_calloc(MemPool *pool, size_t count, size_t size)
{
	size_t total;

	if (__builtin_mul_overflow(count, size, &total))
		fail_out_of_memory(SIZE_MAX);
	return memset(pool_alloc(pool, total), 0, total);
}

void *
pool_grow_array(MemPool *pool, void *array, size_t count, size_t element_size)
{
	size_t needed = (count + 1) * element_size;

	if (array == NULL || ((Block *) array - 1)->size < needed)
		array = pool_resize(pool, array, needed * 2);
	memset((char *) array + needed - element_size, 0, element_size);
	return array;
}

char *
pool_strndup(MemPool *pool, const void *text, size_t length)
{
	char *copy = pool_alloc(pool, length + 1);

	if (length > 0)
		memcpy(copy, text, length);
	copy[length] = '\0';
	return copy;
}

char *
pool_strdup(MemPool *pool, const char *text)
{
	return pool_strndup(pool, text, strlen(text));
}

char *
pool_printf(MemPool *pool, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	size_t size = (size_t) vsnprintf(NULL, 0, format, arguments) + 1;
	va_end(arguments);

	char *text = pool_alloc(pool, size);

	va_start(arguments, format);
	(void) vsnprintf(text, size, format, arguments);
	va_end(arguments);
	return text;
}

void
pool_defer(MemPool *pool, void (*release)(void *arg), void *arg)
{
	Deferred *call = pool_alloc(pool, sizeof(Deferred));

	*call = (Deferred){release, arg, pool->deferred};
	pool->deferred = call;
}

size_t
pool_size(const MemPool *pool)
{
	return pool->size;
}

/*
 * Once glibc has freed a mapped block, it serves blocks up to that size from its heaps, and lets
 * twice as much lie free at their ends. Unlike mallopt(), this leaves its own tuning at work.
 */
void
pool_keep_free_memory(void)
{
	void *volatile block = malloc(KEPT_BLOCK);

	free(block);
}

void
pool_return_free_memory(void)
{
#ifdef __GLIBC__
	/* A run of small commits would only fault the same pages in again. */
	if (mallinfo2().fordblks > (size_t) 8 << 20)
		(void) malloc_trim(0);
#endif
}
