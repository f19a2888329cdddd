/* A growing array of bytes that spills to a temporary file. */
#include "base/spill_store.h"

#include "base/random_access.h"
#include "base/temp_file.h"

#define LEAST_FRAMES 4
#define LARGEST_SLAB (16 * MEGABYTE)

typedef struct StorePage
{
	uint8_t *data; /* NULL unless in memory */
	bool on_disk;
	bool dirty;
	bool recently_used;
} StorePage;

/* Memory for one page. */
typedef struct Frame
{
	uint8_t *data;
	size_t page; /* SIZE_MAX while it holds none */
} Frame;

struct SpillStore
{
	MemPool *pool;
	SpillBudget *budget;
	int page_bits;
	size_t page_size;
	uint64_t size;
	StorePage *pages;
	size_t page_count;
	Frame *frames;
	size_t frame_count;
	size_t clock_hand;
	uint8_t *slab; /* where the next frames come from */
	size_t slab_frames;
	TempFile *file;
	ByteBuf joined; /* for reads that span pages */
};

static void
return_budget(void *arg)
{
	SpillStore *store = arg;

	store->budget->used -= store->frame_count * store->page_size;
}

SpillStore *
spill_create(MemPool *pool, SpillBudget *budget, int page_bits)
{
	SpillStore *store = POOL_NEW(pool, SpillStore);

	*store = (SpillStore){.pool = pool,
						  .budget = budget,
						  .page_bits = page_bits,
						  .page_size = (size_t) 1 << page_bits,
						  .size = sizeof(uint64_t),
						  .joined = buf_new(pool)};
	pool_defer(pool, return_budget, store);
	return store;
}

SpillStore *
spill_share(MemPool *pool, const SpillStore *original, SpillBudget *budget)
{
	SpillStore *store = spill_create(pool, budget, original->page_bits);

	/* The original's pages are in none of the new store's frames, so it never evicts them. */
	store->size = original->size;
	store->file = original->file;
	store->page_count = original->page_count;
	store->pages = POOL_ARRAY(pool, StorePage, store->page_count);
	copy_bytes(store->pages, original->pages, store->page_count * sizeof(StorePage));
	return store;
}

uint64_t
spill_allocate(SpillStore *store, size_t size)
{
	while ((uint64_t) store->page_count << store->page_bits < store->size + size)
		(void) POOL_PUSH(store->pool, store->pages, store->page_count);
	store->size += size;
	return store->size - size;
}

static Frame *
evict_page(SpillStore *store)
{
	for (;;)
	{
		Frame *frame = &store->frames[store->clock_hand];

		store->clock_hand = (store->clock_hand + 1) % store->frame_count;
		if (frame->page == SIZE_MAX)
			return frame;

		StorePage *page = &store->pages[frame->page];

		if (page->recently_used)
		{
			page->recently_used = false;
			continue;
		}
		if (page->dirty)
		{
			if (store->file == NULL)
				store->file = temp_file_create(store->pool);
			temp_file_write(store->file, (uint64_t) frame->page << store->page_bits, page->data,
							store->page_size);
		}
		*page = (StorePage){.on_disk = page->on_disk || page->dirty};
		frame->page = SIZE_MAX;
		return frame;
	}
}

/* Slabs grow with the store, so that a large one gets huge pages. */
static uint8_t *
new_frame_memory(SpillStore *store)
{
	if (store->slab_frames == 0)
	{
		size_t frames = GREATER(LESSER(store->frame_count, LARGEST_SLAB / store->page_size), 1);

		store->slab = table_allocate(store->pool, frames * store->page_size);
		store->slab_frames = frames;
	}
	store->slab_frames--;
	store->slab += store->page_size;
	return store->slab - store->page_size;
}

static Frame *
take_frame(SpillStore *store)
{
	SpillBudget *budget = store->budget;

	if (budget->used >= budget->limit && store->frame_count >= LEAST_FRAMES &&
		store->frame_count * store->page_size >= budget->limit / 8)
		return evict_page(store);

	uint8_t *data = new_frame_memory(store);
	Frame *frame = POOL_PUSH(store->pool, store->frames, store->frame_count);

	*frame = (Frame){data, SIZE_MAX};
	budget->used += store->page_size;
	return frame;
}

static void
load_page(SpillStore *store, size_t number)
{
	Frame *frame = take_frame(store);

	if (store->pages[number].on_disk)
		temp_file_read(store->file, (uint64_t) number << store->page_bits, frame->data,
					   store->page_size);
	else
		memset(frame->data, 0, store->page_size);
	frame->page = number;
	store->pages[number].data = frame->data;
}

static inline StorePage *
use_page(SpillStore *store, uint64_t address)
{
	size_t number = address >> store->page_bits;
	StorePage *page = &store->pages[number];

	if (page->data == NULL)
		load_page(store, number);
	page->recently_used = true;
	return page;
}

void
spill_write(SpillStore *store, uint64_t address, const void *data, size_t size)
{
	for (size_t done = 0; done < size;)
	{
		size_t offset = (address + done) & (store->page_size - 1);
		size_t part = LESSER(size - done, store->page_size - offset);
		StorePage *page = use_page(store, address + done);

		copy_bytes(page->data + offset, (const uint8_t *) data + done, part);
		page->dirty = true;
		done += part;
	}
}

uint8_t *
spill_room(SpillStore *store, uint64_t address, size_t size)
{
	size_t offset = address & (store->page_size - 1);

	if (offset + size > store->page_size)
		return NULL;

	StorePage *page = use_page(store, address);

	page->dirty = true;
	return page->data + offset;
}

const uint8_t *
spill_read(SpillStore *store, uint64_t address, size_t size)
{
	size_t offset = address & (store->page_size - 1);

	if (offset + size <= store->page_size)
		return use_page(store, address)->data + offset;

	for (store->joined.size = 0; store->joined.size < size; offset = 0)
	{
		size_t done = store->joined.size;

		buf_append(&store->joined, use_page(store, address + done)->data + offset,
				   LESSER(size - done, store->page_size - offset));
	}
	return store->joined.data;
}

void
spill_prefetch(const SpillStore *store, uint64_t address, size_t lines)
{
	const uint8_t *page = store->pages[address >> store->page_bits].data;
	size_t offset = address & (store->page_size - 1);

	for (size_t line = 0; page != NULL && line < lines; line++)
		prefetch_line(page + LESSER(offset + line * CACHE_LINE, store->page_size - 1));
}
