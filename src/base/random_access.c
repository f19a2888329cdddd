/* Large tables that are read at random. */
#include "base/random_access.h"

#include <sys/mman.h>

#define HUGE_PAGE (2 * MEGABYTE)

/* For the huge pages that lie wholly inside the block. Advice that is not taken does no harm. */
static void
advise(void *block, size_t size, int advice)
{
	if (size < 2 * HUGE_PAGE)
		return;

	uint8_t *start = align_up(block, HUGE_PAGE);
	size_t length = size - (size_t) (start - (uint8_t *) block);

	(void) madvise(start, length - length % HUGE_PAGE, advice);
}

void *
table_allocate(MemPool *pool, size_t size)
{
	void *block = pool_resize(pool, NULL, size);

	advise(block, size, MADV_HUGEPAGE);
	return block;
}

void *
table_allocate_zeroed(MemPool *pool, size_t size)
{
	return memset(table_allocate(pool, size), 0, size);
}

void
table_release(void *block, size_t size)
{
	advise(block, size, MADV_DONTNEED);
	pool_release(block);
}
