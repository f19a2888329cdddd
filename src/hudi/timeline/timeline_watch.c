/*
 * A commit reads the timeline several times, and while a compaction is pending nothing shortens it.
 * Only the plain steps of an instant are followed here. Anything else leads to a new listing.
 */
#include "hudi/timeline/timeline_watch.h"

#include <stdatomic.h>

#include "storage/watch.h"

/* The kernel allows each user only so many watches, and closing one takes milliseconds. */
#define MOST_FOLDERS 4
#define LEAST_INSTANTS 50
#define LISTINGS_BEFORE_WATCHING 10

typedef struct WatchedTimeline
{
	MemPool *pool; /* NULL for a free place */
	const char *folder;
	unsigned listings;
	unsigned idleness; /* listings of other folders since its last use */
	MemPool *watch_pool;
	FolderWatch *watch; /* or NULL */
	MemPool *timeline_pool;
	Timeline timeline;
	bool is_current; /* as of the changes that the watch has reported */
} WatchedTimeline;

static WatchedTimeline watched[MOST_FOLDERS];

static bool
is_first_thread_to_ask(void)
{
	static atomic_bool is_taken;
	static _Thread_local bool is_ours;

	return is_ours || (is_ours = !atomic_exchange(&is_taken, true));
}

static WatchedTimeline *
find_watched(const char *folder)
{
	for (WatchedTimeline *at = watched; at < watched + MOST_FOLDERS; at++)
		if (at->folder != NULL && strcmp(at->folder, folder) == 0)
		{
			at->idleness = 0;
			return at;
		}
	return NULL;
}

/* Also for a file that the listing has shown already. False unless it is a plain step. */
static bool
add_file(WatchedTimeline *kept, const Instant *file)
{
	Timeline *timeline = &kept->timeline;
	size_t at = instant_search(timeline->instants, timeline->count, sizeof(Instant), file->time);

	if (at == timeline->count)
	{
		*POOL_PUSH(kept->timeline_pool, timeline->instants, timeline->count) = *file;
		return true;
	}

	Instant *known = &timeline->instants[at];

	if (instant_compare(known->time, file->time) != 0 || !instant_has_action(known, file->action) ||
		(at + 1 < timeline->count && instant_compare(known[1].time, file->time) == 0))
		return false;
	if (file->state >= known->state)
		*known = *file;
	return true;
}

static bool
follow_change(void *arg, const char *name, bool was_added)
{
	WatchedTimeline *kept = arg;
	Instant file;

	if (kept->is_current && instant_of_file_name(name, &file))
		kept->is_current = was_added && add_file(kept, &file);
	return true;
}

static void
catch_up(WatchedTimeline *kept)
{
	FolderWatch *watch = kept->watch;

	/* A failure on the way would lose changes. */
	kept->watch = NULL;
	if (watch != NULL && folder_watch_report(watch, follow_change, kept))
	{
		kept->watch = watch;
		return;
	}
	kept->is_current = false;
	if (kept->listings < LISTINGS_BEFORE_WATCHING)
		return;
	kept->listings = 0;
	pool_reset(kept->watch_pool);
	kept->watch = folder_watch_start(kept->watch_pool, kept->folder);
}

bool
timeline_watch_recall(MemPool *pool, const char *folder, Timeline *timeline)
{
	WatchedTimeline *kept = is_first_thread_to_ask() ? find_watched(folder) : NULL;

	if (kept == NULL)
		return false;
	catch_up(kept);
	if (!kept->is_current)
		return false;
	*timeline =
		(Timeline){pool_alloc(pool, kept->timeline.count * sizeof(Instant)), kept->timeline.count};
	memcpy(timeline->instants, kept->timeline.instants, timeline->count * sizeof(Instant));
	return true;
}

/* NULL while all places are in use. */
static WatchedTimeline *
take_place(const char *folder)
{
	WatchedTimeline *place = NULL;

	for (WatchedTimeline *at = watched; at < watched + MOST_FOLDERS; at++)
		if (at->pool == NULL || ++at->idleness > 100 * LISTINGS_BEFORE_WATCHING)
			place = place != NULL && place->pool == NULL ? place : at;
	if (place == NULL)
		return NULL;
	if (place->pool != NULL)
		pool_destroy(place->pool);
	*place = (WatchedTimeline){0};
	place->pool = pool_create(NULL);
	place->watch_pool = pool_create(place->pool);
	place->timeline_pool = pool_create(place->pool);
	place->folder = pool_strdup(place->pool, folder);
	return place;
}

void
timeline_watch_remember(const char *folder, const Timeline *listed)
{
	if (listed->count < LEAST_INSTANTS || !is_first_thread_to_ask())
		return;

	WatchedTimeline *kept = find_watched(folder);

	if (kept == NULL && (kept = take_place(folder)) == NULL)
		return;
	kept->listings++;
	if (kept->watch == NULL)
		return;
	kept->timeline = (Timeline){0};
	pool_reset(kept->timeline_pool);
	for (size_t i = 0; i < listed->count; i++)
		*POOL_PUSH(kept->timeline_pool, kept->timeline.instants, kept->timeline.count) =
			listed->instants[i];
	kept->is_current = true;
}
