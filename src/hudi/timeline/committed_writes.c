/* A set of completed writes. */
#include "hudi/timeline/committed_writes.h"

static size_t
position_of(const InstantTime *times, size_t count, InstantTime time)
{
	return instant_search(times, count, sizeof(InstantTime), time);
}

bool
instant_is_among(const InstantTime *times, size_t count, InstantTime time)
{
	size_t at = position_of(times, count, time);

	return at < count && instant_compare(times[at], time) == 0;
}

bool
write_is_committed(const CommittedWrites *writes, InstantTime time)
{
	if (instant_compare(time, writes->archived_before) < 0)
		return !instant_is_among(writes->pending, writes->pending_count, time);
	return instant_is_among(writes->times, writes->count, time);
}

InstantTime
committed_writes_last(const CommittedWrites *writes)
{
	return writes->count > 0 ? writes->times[writes->count - 1] : (InstantTime){0};
}

static const InstantTime *
copy_times(MemPool *pool, const InstantTime *times, size_t count)
{
	InstantTime *copy = POOL_ARRAY(pool, InstantTime, count);

	copy_bytes(copy, times, count * sizeof(InstantTime));
	return copy;
}

CommittedWrites
committed_writes_copy(MemPool *pool, const CommittedWrites *writes)
{
	CommittedWrites copy = *writes;

	copy.times = copy_times(pool, writes->times, writes->count);
	copy.pending = copy_times(pool, writes->pending, writes->pending_count);
	return copy;
}

/* The writes from one time up to another, which is included. */
static size_t
count_between(const CommittedWrites *writes, InstantTime first, InstantTime last)
{
	return position_of(writes->times, writes->count, last) + 1 -
		   position_of(writes->times, writes->count, first);
}

/* Writes are undone newest first, so if the last is still there, counting is enough. */
bool
committed_writes_extend(const CommittedWrites *later, const CommittedWrites *earlier)
{
	InstantTime last = committed_writes_last(earlier);
	InstantTime first = instant_later(later->archived_before, earlier->archived_before);

	if (earlier->count == 0)
		return true;
	if (!instant_is_among(later->times, later->count, last) || instant_compare(first, last) > 0)
		return false;
	for (size_t i = 0;
		 i < earlier->pending_count && instant_compare(earlier->pending[i], first) < 0; i++)
		if (write_is_committed(later, earlier->pending[i]))
			return false;
	return count_between(later, first, last) == count_between(earlier, first, last);
}

bool
committed_writes_equal(const CommittedWrites *a, const CommittedWrites *b)
{
	return instant_compare(committed_writes_last(a), committed_writes_last(b)) == 0 &&
		   committed_writes_extend(a, b) && committed_writes_extend(b, a);
}

bool
committed_writes_were_pending(const CommittedWrites *writes, const Timeline *timeline)
{
	for (size_t i = 0; i < writes->count; i++)
	{
		const Instant *instant = timeline_find(timeline, writes->times[i], NULL);

		if (instant != NULL && instant->state != INSTANT_COMPLETED)
			return true;
	}
	return false;
}
