/* Parts of the server's shared memory. */
#pragma once

#include "storage/lwlock.h"

typedef struct SharedArea
{
	const char *name;
	Size item_size;
	bool has_item_per_backend;      /* by pgprocno; else there is one */
	void (*initialize)(void *item); /* which is all zeros; or NULL */

	void *memory;
	LWLock *lock;
} SharedArea;

/* While the library is loaded. The last two fields are set by the time that any backend runs. */
void shared_area_request(SharedArea *area);
