/* The active timeline: the instants that the names of its files give. */
#include "hudi/timeline/timeline.h"

#include "base/radix_sort.h"
#include "hudi/timeline/timeline_watch.h"
#include "storage/storage.h"

/* A timeline file packs into a number that sorts as it should: time, length, action, state. */
#define STATE_BITS 2
#define ACTION_BITS 4
#define TIME_SHIFT (STATE_BITS + ACTION_BITS + 1)
#define HAS_MILLISECONDS ((uint64_t) 1 << (TIME_SHIFT - 1))

/* Those that write data come first, and the commits first of those. */
#define COMMIT_ACTIONS 3
#define WRITING_ACTIONS 6

static const char *const actions[] = {
	ACTION_COMMIT,     ACTION_REPLACE_COMMIT, ACTION_DELTA_COMMIT, ACTION_COMPACTION,
	ACTION_CLUSTERING, ACTION_LOG_COMPACTION, ACTION_CLEAN,        ACTION_ROLLBACK,
	ACTION_RESTORE,    ACTION_SAVEPOINT,      "indexing"};

static const char *const state_suffixes[] = {
	[INSTANT_REQUESTED] = ".requested", [INSTANT_INFLIGHT] = ".inflight", [INSTANT_COMPLETED] = ""};

static bool
is_among_first_actions(const Instant *instant, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (instant_has_action(instant, actions[i]))
			return true;
	return false;
}

bool
instant_is_commit(const Instant *instant)
{
	return is_among_first_actions(instant, COMMIT_ACTIONS);
}

bool
instant_writes_data(const Instant *instant)
{
	return is_among_first_actions(instant, WRITING_ACTIONS);
}

const Instant *
timeline_find(const Timeline *timeline, InstantTime time, const char *action)
{
	for (size_t i = instant_search(timeline->instants, timeline->count, sizeof(Instant), time);
		 i < timeline->count && instant_compare(timeline->instants[i].time, time) == 0; i++)
	{
		const Instant *instant = &timeline->instants[i];

		if (action != NULL ? instant_has_action(instant, action) : instant_writes_data(instant))
			return instant;
	}
	return NULL;
}

const char *
instant_path(MemPool *pool, const TableConfig *config, const Instant *instant)
{
	bool has_action =
		instant->state != INSTANT_INFLIGHT || !instant_has_action(instant, ACTION_COMMIT);
	bool has_completion =
		instant->state == INSTANT_COMPLETED && instant_is_set(instant->completion);

	return pool_printf(pool, "%s/%s%s%s%s%s%s", config->timeline_folder, instant->time.text,
					   has_completion ? "_" : "", has_completion ? instant->completion.text : "",
					   has_action ? "." : "", has_action ? instant->action : "",
					   state_suffixes[instant->state]);
}

/* `suffix` follows the time and its dot. False for a file that marks no state. */
static bool
pack_action_and_state(const char *suffix, uint64_t *packed)
{
	size_t length = strcspn(suffix, ".");

	if (strcmp(suffix, "inflight") == 0)
		return pack_action_and_state(ACTION_COMMIT ".inflight", packed);
	for (uint64_t action = 0; action < COUNT_OF(actions); action++)
	{
		if (strncmp(suffix, actions[action], length) != 0 || actions[action][length] != '\0')
			continue;
		for (uint64_t state = 0; state < COUNT_OF(state_suffixes); state++)
			if (strcmp(suffix + length, state_suffixes[state]) == 0)
			{
				*packed = action << STATE_BITS | state;
				return true;
			}
	}
	return false;
}

/* Names are <time>[_<completion>].<suffix>. */
static bool
pack_file_name(const char *name, uint64_t *packed, InstantTime *completion)
{
	uint64_t time = 0;
	size_t digits = 0;

	for (; digits < INSTANT_DIGITS && name[digits] >= '0' && name[digits] <= '9'; digits++)
		time = time * 10 + (uint64_t) (name[digits] - '0');
	if (digits != INSTANT_SECONDS_DIGITS && digits != INSTANT_DIGITS)
		return false;

	const char *rest = name + digits;

	if (*rest == '_')
	{
		size_t length = strcspn(++rest, ".");

		if (!instant_parse(slice_of(rest, length), completion))
			return false;
		rest += length;
	}
	if (*rest != '.' || !pack_action_and_state(rest + 1, packed))
		return false;
	*packed |= digits == INSTANT_SECONDS_DIGITS ? time * 1000 << TIME_SHIFT
												: time << TIME_SHIFT | HAS_MILLISECONDS;
	return true;
}

static Instant
unpack_instant(uint64_t packed)
{
	Instant instant = {.action = actions[(packed >> STATE_BITS) & ((1 << ACTION_BITS) - 1)],
					   .state = (InstantState) (packed & ((1 << STATE_BITS) - 1))};
	uint64_t time = packed >> TIME_SHIFT;

	for (size_t i = INSTANT_DIGITS; i-- > 0; time /= 10)
		instant.time.text[i] = (char) ('0' + time % 10);
	if ((packed & HAS_MILLISECONDS) == 0)
		memset(instant.time.text + INSTANT_SECONDS_DIGITS, 0,
			   INSTANT_DIGITS - INSTANT_SECONDS_DIGITS);
	return instant;
}

bool
instant_of_file_name(const char *name, Instant *instant)
{
	InstantTime completion = {0};
	uint64_t packed;

	if (!pack_file_name(name, &packed, &completion))
		return false;
	*instant = unpack_instant(packed);
	instant->completion = completion;
	return true;
}

/* A compaction or clustering completes under another action, which sorts before its own. */
static bool
has_completed_as(const Instant *instant, const Instant *before)
{
	return instant_compare(instant->time, before->time) == 0 &&
		   instant->state != INSTANT_COMPLETED && before->state == INSTANT_COMPLETED &&
		   instant_writes_data(instant) && instant_is_commit(before);
}

static Timeline
timeline_of_listing(MemPool *pool, MemPool *scratch, FolderListing listing)
{
	uint64_t *files = POOL_ARRAY(scratch, uint64_t, listing.count);
	size_t file_count = 0;
	Timeline dated = {0};
	Timeline timeline = {0};

	for (size_t i = 0; i < listing.count; i++)
	{
		InstantTime completion = {0};

		if (!pack_file_name(listing.entries[i].name, &files[file_count], &completion))
			continue;
		if (instant_is_set(completion))
		{
			Instant *instant = POOL_PUSH(scratch, dated.instants, dated.count);

			*instant = unpack_instant(files[file_count]);
			instant->completion = completion;
		}
		file_count++;
	}
	radix_sort(scratch, files, file_count);
	for (size_t i = 0; i < file_count; i++)
	{
		if (i + 1 < file_count && files[i] >> STATE_BITS == files[i + 1] >> STATE_BITS)
			continue;

		Instant instant = unpack_instant(files[i]);

		if (timeline.count == 0 ||
			!has_completed_as(&instant, &timeline.instants[timeline.count - 1]))
			*POOL_PUSH(pool, timeline.instants, timeline.count) = instant;
	}
	for (size_t i = 0; i < dated.count; i++)
	{
		const Instant *found =
			timeline_find(&timeline, dated.instants[i].time, dated.instants[i].action);

		if (found != NULL)
			timeline.instants[found - timeline.instants].completion = dated.instants[i].completion;
	}
	return timeline;
}

/* An upgrade or downgrade moves the instants one by one, and changes the properties last. */
static void
require_no_commits_in(MemPool *scratch, const TableConfig *config, FolderListing listing)
{
	Timeline other = timeline_of_listing(scratch, scratch, listing);

	for (size_t i = 0; i < other.count; i++)
		if (instant_is_commit(&other.instants[i]) && other.instants[i].state == INSTANT_COMPLETED)
			fail_with_hint(
				SQLSTATE_SERIALIZATION_FAILURE,
				"Retry when the other engine has finished its upgrade or downgrade.",
				"the timeline of Hudi table \"%s\" is being moved to another table version",
				config->location);
}

Timeline
timeline_read(MemPool *pool, const TableConfig *config)
{
	MemPool *scratch = pool_create(pool);
	bool is_in_subfolder = timeline_has_completion_times(config);
	const char *other_folder = pool_printf(scratch, "%s/" HOODIE_FOLDER "%s", config->location,
										   is_in_subfolder ? "" : "/timeline");
	Timeline timeline;
	bool is_recalled = timeline_watch_recall(pool, config->timeline_folder, &timeline);
	FolderListing listing =
		is_recalled ? (FolderListing){0} : storage_list_unsorted(scratch, config->timeline_folder);
	FolderListing other = storage_list_unsorted(scratch, other_folder);

	/* Even an empty table has its properties there, so this one has been removed. */
	if (!is_recalled && (is_in_subfolder ? other : listing).count == 0)
		fail(SQLSTATE_UNDEFINED_FILE, "there is no Hudi table at \"%s\"", config->location);
	if (strcmp(other_folder, config->timeline_folder) != 0)
		require_no_commits_in(scratch, config, other);
	if (!is_recalled)
	{
		timeline = timeline_of_listing(pool, scratch, listing);
		timeline_watch_remember(config->timeline_folder, &timeline);
	}
	pool_destroy(scratch);
	return timeline;
}

InstantTime
timeline_next_time(const TableConfig *config, const Timeline *timeline)
{
	InstantTime last =
		timeline->count > 0 ? timeline->instants[timeline->count - 1].time : (InstantTime){0};

	for (size_t i = 0; i < timeline->count; i++)
		if (instant_is_set(timeline->instants[i].completion))
			last = instant_later(last, timeline->instants[i].completion);

	InstantTime time = timeline_time_ago(config, 0);

	if (strncmp(time.text, last.text, GREATER(strlen(last.text), 1)) <= 0)
		time = instant_millisecond_after(last);
	if (instant_compare(time, last) <= 0)
		fail(SQLSTATE_DATA_CORRUPTED, "no time follows instant %s of the Hudi table at \"%s\"",
			 last.text, config->location);
	return time;
}
