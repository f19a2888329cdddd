/* Temporary memory for calls that take no pool. */
#include "base/scratch.h"

typedef struct ScratchCall
{
	void (*work)(MemPool *pool, void *arg);
	MemPool *pool;
	void *arg;
} ScratchCall;

static void
make_call(void *arg)
{
	ScratchCall *call = arg;

	call->work(call->pool, call->arg);
}

void
with_scratch_pool(void (*work)(MemPool *pool, void *arg), void *arg)
{
	ScratchCall call = {work, pool_create(NULL), arg};
	Failure failure;
	bool succeeded = attempt(make_call, &call, &failure);

	pool_destroy(call.pool);
	if (!succeeded)
		fail_again(&failure);
}
