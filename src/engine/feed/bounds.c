/* Where a bound that a user gives lies in the order of commits. */
#include "engine/feed/bounds.h"

#include <strings.h>

#include "engine/feed/erasure.h"
#include "engine/feed/retained.h"
#include "hudi/timeline/plans.h"

#define YEAR_DIGITS 4
#define SECONDS_DIGITS 14

static bool
consists_of(const char *text, const char *characters)
{
	return text[0] != '\0' && text[strspn(text, characters)] == '\0';
}

bool
bound_parse(const char *text, Bound *bound)
{
	static const TableConfig in_utc = {.utc_timeline = true};
	InstantTime full = {"00000101000000000"};
	size_t length = strlen(text);

	/* Spark's users write these for no bound. */
	*bound = (Bound){.kind = consists_of(text, "9") ? BOUND_LATEST : BOUND_EARLIEST};
	if (strcasecmp(text, "earliest") == 0 || consists_of(text, "0") ||
		(consists_of(text, "9") && length >= YEAR_DIGITS))
		return true;
	if (!consists_of(text, "0123456789") || length < YEAR_DIGITS || length > INSTANT_DIGITS ||
		(length < SECONDS_DIGITS && length % 2 != 0))
		return false;
	memcpy(full.text, text, length);
	*bound = (Bound){BOUND_INSTANT, full};
	return instant_moment(&in_utc, full) >= 0 &&
		   instant_compare(instant_of_moment(&in_utc, instant_moment(&in_utc, full)), full) == 0;
}

/* The commits up to the one that it names, or 0. */
static size_t
locate_named(const CommitOrder *order, Bound bound)
{
	for (size_t count = order->history.count; bound.kind == BOUND_INSTANT && count > 0; count--)
		if (instant_compare(order->commits[count - 1]->time, bound.time) == 0)
			return count;
	return 0;
}

bool
bound_names_commit(const CommitOrder *order, Bound bound)
{
	return locate_named(order, bound) > 0;
}

size_t
bound_locate(const CommitOrder *order, Bound bound)
{
	size_t count = locate_named(order, bound);

	if (count > 0 || bound.kind == BOUND_EARLIEST)
		return count;
	while (count < order->history.count &&
		   (bound.kind == BOUND_LATEST ||
			instant_compare(commit_position(order->commits[count]), bound.time) <= 0))
		count++;
	return count > 0 ? count : erasure_stands_for(order->pool, &order->history, bound.time);
}

static _Noreturn void
fail_unfinished(const CommitOrder *order, Bound bound, InstantTime write)
{
	fail_with_hint(
		SQLSTATE_WRONG_STATE,
		"Retry when it has finished or been rolled back, or go by hudi_latest_instant().",
		"the history of Hudi table \"%s\" at %s is not final: write %s is unfinished",
		order->config->location, bound.time.text, write.text);
}

void
bound_require_settled(const CommitOrder *order, Bound bound)
{
	size_t named = locate_named(order, bound);

	if (named > 0 && named <= order->settled)
		return;
	if (instant_is_set(order->unfinished) && instant_compare(order->unfinished, bound.time) <= 0)
		fail_unfinished(order, bound, order->unfinished);

	/* It would come to mean another point once that write had completed. */
	if (bound.kind == BOUND_INSTANT && timeline_has_completion_times(order->config) &&
		timeline_find(&order->history.timeline, bound.time, NULL) != NULL)
		fail_unfinished(order, bound, bound.time);
}

/*
 * A rollback does not record whether its write had completed, so only a bound that names it counts.
 */
static void
require_not_undone(MemPool *pool, const CommitOrder *order, Bound bound, const Instant *undoing)
{
	bool is_restore = instant_has_action(undoing, ACTION_RESTORE);
	InstantTime *undone;

	if (undoing->state != INSTANT_COMPLETED)
	{
		if (is_restore)
			fail_unfinished(order, bound, undoing->time);
		return;
	}

	size_t count = plans_undone_writes(pool, order->config, undoing, &undone);

	/* A restore that lists nothing may just not tell. */
	if (is_restore ? count == 0 || instant_compare(undone[0], bound.time) <= 0
				   : instant_is_among(undone, count, bound.time))
		fail_with_hint(SQLSTATE_WRONG_STATE, "Start again from 'earliest'.",
					   "Hudi table \"%s\" no longer has its version at %s: %s %s has undone it",
					   order->config->location, bound.time.text, undoing->action,
					   undoing->time.text);
}

void
bound_require_known(MemPool *pool, const CommitOrder *order, Bound bound, bool needs_sequel)
{
	const Timeline *timeline = &order->history.timeline;
	bool is_named = bound_names_commit(order, bound);

	if (bound.kind == BOUND_EARLIEST || bound.kind == BOUND_LATEST ||
		(is_named && !needs_sequel &&
		 timeline_find(timeline, bound.time, ACTION_SAVEPOINT) != NULL))
		return;
	for (const Instant *at = timeline->instants + timeline->count;
		 !is_named && at-- > timeline->instants && instant_compare(at->time, bound.time) > 0;)
		if (instant_has_action(at, ACTION_RESTORE) ||
			(instant_has_action(at, ACTION_ROLLBACK) && bound.kind == BOUND_INSTANT))
			require_not_undone(pool, order, bound, at);
	if (bound_locate(order, bound) < commit_order_past_archive(pool, order) &&
		!commit_order_is_whole(pool, order))
		fail_history_gone(pool, order, "archived");
}
