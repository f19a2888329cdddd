/* A set of completed writes, which is what a version of a table is made of. */
#pragma once

#include "hudi/timeline/timeline.h"

/* The writes whose files and log blocks count. */
typedef struct CommittedWrites
{
	const InstantTime *times; /* rising */
	size_t count;
	InstantTime archived_before; /* earlier ones count too, unless they are among the pending */
	const InstantTime *pending;  /* rising: every other write on the timeline */
	size_t pending_count;
} CommittedWrites;

/* The times must rise. */
bool instant_is_among(const InstantTime *times, size_t count, InstantTime time);

bool write_is_committed(const CommittedWrites *writes, InstantTime time);

/* Empty if there is none. */
InstantTime committed_writes_last(const CommittedWrites *writes);

CommittedWrites committed_writes_copy(MemPool *pool, const CommittedWrites *writes);

/* Whether they are the same writes, however many of them each found archived. */
bool committed_writes_equal(const CommittedWrites *a, const CommittedWrites *b);

/* Whether `later` has every write of `earlier`, and otherwise only ones after its last. Quick. */
bool committed_writes_extend(const CommittedWrites *later, const CommittedWrites *earlier);

/* Whether any of them was still under way when the timeline was read. */
bool committed_writes_were_pending(const CommittedWrites *writes, const Timeline *timeline);
