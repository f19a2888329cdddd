/* Parts of the server's shared memory. */
#include "postgres.h"

#include "miscadmin.h"
#include "nodes/pg_list.h"
#include "storage/ipc.h"
#include "storage/shmem.h"
#include "utils/memutils.h"

#include "pg/shared_area.h"

static List *areas;
static shmem_request_hook_type next_request_hook;
static shmem_startup_hook_type next_startup_hook;

static Size
size_of(const SharedArea *area)
{
	return mul_size(area->has_item_per_backend ? MaxBackends : 1, area->item_size);
}

static void
request_memory(void)
{
	ListCell *cell;

	if (next_request_hook != NULL)
		next_request_hook();
	foreach(cell, areas)
	{
		const SharedArea *area = lfirst(cell);

		RequestAddinShmemSpace(size_of(area));
		RequestNamedLWLockTranche(area->name, 1);
	}
}

static void
attach_area(SharedArea *area)
{
	bool exists;

	area->memory = ShmemInitStruct(area->name, size_of(area), &exists);
	area->lock = &GetNamedLWLockTranche(area->name)->lock;
	if (exists)
		return;
	memset(area->memory, 0, size_of(area));
	for (Size at = 0; area->initialize != NULL && at < size_of(area); at += area->item_size)
		area->initialize((char *) area->memory + at);
}

static void
attach_memory(void)
{
	ListCell *cell;

	if (next_startup_hook != NULL)
		next_startup_hook();
	LWLockAcquire(AddinShmemInitLock, LW_EXCLUSIVE);
	foreach(cell, areas)
		attach_area(lfirst(cell));
	LWLockRelease(AddinShmemInitLock);
}

void
shared_area_request(SharedArea *area)
{
	MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);

	if (areas == NIL)
	{
		next_request_hook = shmem_request_hook;
		shmem_request_hook = request_memory;
		next_startup_hook = shmem_startup_hook;
		shmem_startup_hook = attach_memory;
	}
	areas = lappend(areas, area);
	MemoryContextSwitchTo(caller);
}
