/* Taking a plan's tuples in batches. */
#include "postgres.h"

#include "executor/executor.h"
#include "utils/memutils.h"

#include "engine/settings.h"
#include "pg/modify/read_ahead.h"

/* What a row of a batch takes besides its tuple, here and in the prefetcher. */
#define ROW_OVERHEAD 64

struct ReadAhead
{
	PlanState *source;
	Target *target;
	RowGuess guess;
	void *guess_arg;
	MemoryContext tuple_memory;
	TupleTableSlot *slot;
	MinimalTuple *tuples;
	RowId *ids;
	uint32 count;
	uint32 next;
	bool source_has_ended;
};

ReadAhead *
read_ahead_create(PlanState *source, Target *target, RowGuess guess, void *arg)
{
	ReadAhead *ahead = palloc(sizeof(ReadAhead));

	*ahead = (ReadAhead){
		.source = source,
		.target = target,
		.guess = guess,
		.guess_arg = arg,
		.tuple_memory = GenerationContextCreate(CurrentMemoryContext, "Hudi read-ahead",
												ALLOCSET_DEFAULT_SIZES),
		.slot =
			ExecInitExtraTupleSlot(source->state, ExecGetResultType(source), &TTSOpsMinimalTuple),
	};
	return ahead;
}

static void
read_batch(ReadAhead *ahead)
{
	Target *target = ahead->target;

	ExecClearTuple(ahead->slot);
	MemoryContextReset(ahead->tuple_memory);
	row_prefetch_expect(target->prefetch, NULL, 0);
	ahead->count = ahead->next = 0;
	for (size_t bytes = 0;
		 bytes < engine_settings.work_memory / 2 && ahead->count < MOST_PREFETCHED_ROWS;)
	{
		TupleTableSlot *tuple = ExecProcNode(ahead->source);

		if (TupIsNull(tuple))
		{
			ahead->source_has_ended = true;
			break;
		}
		ahead->ids = pool_grow_array(target->pool, ahead->ids, ahead->count, sizeof(RowId));
		ahead->ids[ahead->count] = ahead->guess(ahead->guess_arg, tuple);
		MemoryContextReset(target->row_memory);

		MemoryContext caller = MemoryContextSwitchTo(ahead->tuple_memory);
		MinimalTuple copy = ExecCopySlotMinimalTuple(tuple);

		MemoryContextSwitchTo(caller);
		*POOL_PUSH(target->pool, ahead->tuples, ahead->count) = copy;
		bytes += copy->t_len + ROW_OVERHEAD;
	}
	row_prefetch_expect(target->prefetch, ahead->ids, ahead->count);
}

TupleTableSlot *
read_ahead_next(ReadAhead *ahead)
{
	if (ahead->next == ahead->count && !ahead->source_has_ended)
		read_batch(ahead);
	if (ahead->next == ahead->count)
		return NULL;
	ahead->target->position = ahead->next;
	return ExecStoreMinimalTuple(ahead->tuples[ahead->next++], ahead->slot, false);
}
