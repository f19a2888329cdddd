#include "damage.h"

#include "unit.h"

typedef struct Trial
{
	MemPool *pool;
	Slice copy;
	void (*read)(MemPool *pool, Slice copy, void *arg);
	void *arg;
} Trial;

static void
run_trial(void *arg)
{
	const Trial *trial = arg;

	trial->read(trial->pool, trial->copy, trial->arg);
}

/* The copy has a block of its own, so that the sanitizer sees a read beyond it. */
static bool
fails(Trial *trial, Slice input, size_t position, uint8_t flipped)
{
	uint8_t *copy = pool_resize(trial->pool, NULL, GREATER(input.size, 1));
	Failure failure;

	copy_bytes(copy, input.data, input.size);
	if (position < input.size)
		copy[position] ^= flipped;
	trial->copy = slice_of(copy, input.size);

	bool succeeded = attempt(run_trial, trial, &failure);

	if (!succeeded && (strcmp(failure.sqlstate, SQLSTATE_INTERNAL) == 0 ||
					   strcmp(failure.sqlstate, SQLSTATE_OUT_OF_MEMORY) == 0))
		fail_msg("at byte %zu: %s", position, failure.message);
	pool_reset(trial->pool);
	return !succeeded;
}

size_t
read_damaged_copies(MemPool *pool, Slice input, size_t step,
					void (*read)(MemPool *pool, Slice copy, void *arg), void *arg)
{
	static const uint8_t flips[] = {0x01, 0x06, 0xff};
	Trial trial = {.pool = pool_create(pool), .read = read, .arg = arg};
	size_t failures = 0;

	for (size_t position = 0; position < input.size; position += step)
	{
		failures += fails(&trial, slice_of(input.data, position), position, 0);
		for (size_t i = 0; i < COUNT_OF(flips); i++)
			failures += fails(&trial, input, position, flips[i]);
	}
	pool_destroy(trial.pool);
	return failures;
}
