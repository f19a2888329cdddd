/* Going on across an erasure. */
#include "engine/feed/erasure.h"

#include "engine/feed/commit_order.h"

#define SUMMARY_FORMAT "v1"
#define SERVICE_MARK "s"

/* Enough to tell the cursors that missed a commit which completed out of order. */
#define MOST_SUMMARIZED 256

typedef struct SummarizedCommit
{
	InstantTime time;
	InstantTime position;
	bool is_service;
} SummarizedCommit;

typedef struct Summary
{
	SummarizedCommit *commits; /* oldest first */
	size_t count;
} Summary;

bool
commit_is_erasure(const Commit *commit)
{
	const char *service = commit_extra(commit->metadata, EXTRA_SERVICE);

	return service != NULL && strcmp(service, SERVICE_ERASE) == 0;
}

static bool
take_time(const char **text, char lead, InstantTime *time)
{
	if (**text != lead)
		return false;

	Slice digits = slice_of(*text + 1, strspn(*text + 1, "0123456789"));

	*text += digits.size + 1;
	return instant_parse(digits, time);
}

/* Empty unless it is well formed, which leaves every cursor behind. */
static Summary
parse_summary(MemPool *pool, const char *text)
{
	Summary summary = {0};

	if (text == NULL || strncmp(text, SUMMARY_FORMAT, strlen(SUMMARY_FORMAT)) != 0)
		return summary;
	for (text += strlen(SUMMARY_FORMAT); *text != '\0';)
	{
		SummarizedCommit *commit = POOL_PUSH(pool, summary.commits, summary.count);

		if (!take_time(&text, ',', &commit->time) || !take_time(&text, '_', &commit->position))
			return (Summary){0};
		commit->is_service = *text == SERVICE_MARK[0];
		text += commit->is_service;
	}
	return summary;
}

/* NULL if it is not there. */
static const SummarizedCommit *
find_commit(Summary summary, InstantTime time)
{
	for (size_t i = 0; i < summary.count; i++)
		if (instant_compare(summary.commits[i].time, time) == 0)
			return &summary.commits[i];
	return NULL;
}

/* Empty unless the commit records an erasure whose boundary the history has. */
static InstantTime
boundary_of(const History *history, const Commit *commit)
{
	InstantTime time = extra_instant(commit->metadata, EXTRA_ERASED_BEFORE);

	return instant_is_among(history->committed.times, history->committed.count, time)
			   ? time
			   : (InstantTime){0};
}

/* Of the commits before the history's first, as far as an erasure tells. */
static Summary
inherited_summary(MemPool *pool, const History *history)
{
	for (const Commit *at = history->commits; at < history->commits + history->count; at++)
	{
		InstantTime boundary = boundary_of(history, at);

		if (!instant_is_set(boundary))
			continue;

		/* A crash may have left some of them on the timeline. */
		InstantTime first = history->commits[0].time;
		Summary summary = parse_summary(pool, commit_extra(at->metadata, EXTRA_ERASED_WRITES));

		if (instant_compare(boundary, first) != 0 && find_commit(summary, first) == NULL)
			break;
		while (summary.count > 0 &&
			   instant_compare(summary.commits[summary.count - 1].time, first) >= 0)
			summary.count--;
		return summary;
	}
	return (Summary){0};
}

const char *
erasure_summarize(MemPool *pool, const History *history)
{
	Summary earlier = inherited_summary(pool, history);
	size_t count = earlier.count + history->count;
	ByteBuf text = buf_new(pool);

	buf_append_text(&text, SUMMARY_FORMAT);
	for (size_t i = count - LESSER(count, MOST_SUMMARIZED); i < count; i++)
	{
		const Commit *live = i >= earlier.count ? &history->commits[i - earlier.count] : NULL;
		SummarizedCommit commit =
			live != NULL
				? (SummarizedCommit){live->time, commit_position(live), commit_is_service(live)}
				: earlier.commits[i];

		buf_append_text(&text, pool_printf(pool, ",%s_%s%s", commit.time.text, commit.position.text,
										   commit.is_service ? SERVICE_MARK : ""));
	}
	return buf_text(&text);
}

bool
erasure_is_level(MemPool *pool, const char *text, InstantTime boundary,
				 const CommittedWrites *writes)
{
	Summary summary = parse_summary(pool, text);

	if (summary.count == 0)
		return false;

	InstantTime first = summary.commits[0].time;

	if (instant_compare(committed_writes_last(writes), first) < 0 ||
		(writes->pending_count > 0 && instant_compare(writes->pending[0], first) < 0))
		return false;
	for (size_t i = 0; i < summary.count; i++)
		if (!summary.commits[i].is_service && !write_is_committed(writes, summary.commits[i].time))
			return false;

	/* Any other write has been undone. */
	for (const InstantTime *at = writes->times; at < writes->times + writes->count; at++)
		if (instant_compare(*at, first) >= 0 && instant_compare(*at, boundary) < 0 &&
			find_commit(summary, *at) == NULL)
			return false;
	return true;
}

static CommittedWrites
from_boundary(MemPool *pool, const CommittedWrites *writes, InstantTime boundary)
{
	InstantTime *times = POOL_ARRAY(pool, InstantTime, writes->count + 1);
	InstantTime *pending = POOL_ARRAY(pool, InstantTime, writes->pending_count + 1);
	CommittedWrites result = {.times = times,
							  .pending = pending,
							  .archived_before = instant_later(boundary, writes->archived_before)};

	if (instant_compare(boundary, writes->archived_before) >= 0)
		times[result.count++] = boundary;
	for (size_t i = 0; i < writes->count; i++)
		if (instant_compare(writes->times[i], boundary) > 0)
			times[result.count++] = writes->times[i];
	for (size_t i = 0; i < writes->pending_count; i++)
		if (instant_compare(writes->pending[i], boundary) > 0)
			pending[result.pending_count++] = writes->pending[i];
	return result;
}

CommittedWrites
erasure_carry_over(MemPool *pool, const History *history, const CommittedWrites *writes)
{
	for (size_t i = history->count; i-- > 0 && writes->count > 0;)
	{
		const Commit *commit = &history->commits[i];
		InstantTime boundary = boundary_of(history, commit);

		if (instant_is_set(boundary) &&
			erasure_is_level(pool, commit_extra(commit->metadata, EXTRA_ERASED_WRITES), boundary,
							 writes))
			return from_boundary(pool, writes, boundary);
	}
	return *writes;
}

bool
erasure_stands_for(MemPool *pool, const History *history, InstantTime time)
{
	if (history->count == 0 || !commit_is_erasure(&history->commits[0]))
		return false;

	Summary summary = inherited_summary(pool, history);
	const SummarizedCommit *named = find_commit(summary, time);
	InstantTime position = named != NULL ? named->position : time;

	for (size_t i = 0; i < summary.count; i++)
		if (!summary.commits[i].is_service &&
			instant_compare(summary.commits[i].position, position) > 0)
			return false;
	return summary.count > 0 && instant_compare(position, summary.commits[0].position) >= 0;
}
