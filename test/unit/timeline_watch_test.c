/* A watched timeline is what a listing gives, whatever happens to its folder. */
#include "unit.h"

#include <pthread.h>
#include <stdio.h>

#include "hudi/timeline/timeline_watch.h"
#include "hudi_tables.h"
#include "storage/storage.h"
#include "storage/watch.h"

#define STEPS 1500

typedef struct Listing
{
	MemPool *pool;
	const TableConfig *config;
	Timeline timeline;
} Listing;

static void *
list(void *arg)
{
	Listing *listing = arg;

	listing->timeline = timeline_read(listing->pool, listing->config);
	return NULL;
}

/* Only the first thread to read a timeline watches any. */
static void
assert_as_listed(MemPool *pool, const TableConfig *config)
{
	Timeline watched = timeline_read(pool, config);
	Listing listing = {pool, config, {0}};
	pthread_t thread;

	assert_int_equal(pthread_create(&thread, NULL, list, &listing), 0);
	assert_int_equal(pthread_join(thread, NULL), 0);
	assert_int_equal(watched.count, listing.timeline.count);
	for (size_t i = 0; i < watched.count; i++)
	{
		const Instant *a = &watched.instants[i];
		const Instant *b = &listing.timeline.instants[i];

		assert_string_equal(a->time.text, b->time.text);
		assert_string_equal(a->action, b->action);
		assert_int_equal(a->state, b->state);
		assert_string_equal(a->completion.text, b->completion.text);
	}
}

static const char *
path_of(MemPool *pool, const TableConfig *config, uint64_t number, const char *suffix)
{
	return pool_printf(pool, "%s/20260101%09u%s", config->timeline_folder, (unsigned) number,
					   suffix);
}

/* As commits complete. */
static void
move_into_place(MemPool *pool, const TableConfig *config, const char *path)
{
	const char *draft = pool_printf(pool, "%s/draft", config->location);

	storage_write_file(draft, slice_of_text(""));
	storage_rename(draft, path);
}

static void
change_at_random(MemPool *pool, const TableConfig *config, UnitRandom *random, uint64_t *last)
{
	static const char *const suffixes[] = {".deltacommit.requested",
										   ".deltacommit.inflight",
										   "_20270101000000000.deltacommit",
										   ".compaction.requested",
										   ".compaction.inflight",
										   "_20270101000000001.commit",
										   ".savepoint",
										   ".tmp"};
	uint64_t dice = unit_random_below(random, 20);
	uint64_t earlier = *last - unit_random_below(random, 5);
	const char *other =
		path_of(pool, config, earlier, suffixes[unit_random_below(random, COUNT_OF(suffixes))]);

	if (dice < 4)
		move_into_place(pool, config, path_of(pool, config, *last += 2, suffixes[0]));
	else if (dice < 12)
		move_into_place(pool, config, path_of(pool, config, *last, suffixes[1 + dice % 2]));
	else if (dice < 16)
		move_into_place(pool, config, other);
	else
		storage_remove(other);
}

static void
test_a_watched_timeline_follows_its_folder(void **state)
{
	static const bool syncs = false;
	TableConfig *config = new_table(*state, (TableConfig){.version = 9});
	MemPool *pool = pool_create(*state);
	UnitRandom random = {.state = 1};
	uint64_t last = 10;
	int recalled = 0;
	Timeline timeline;

	if (folder_watch_start(pool, config->timeline_folder) == NULL)
		skip();
	storage_follow_fsync_setting(&syncs);
	for (int step = 1; step <= STEPS; step++, pool_reset(pool))
	{
		change_at_random(pool, config, &random, &last);
		if (step % 3 == 0)
			continue;
		recalled += timeline_watch_recall(pool, config->timeline_folder, &timeline);
		assert_as_listed(pool, config);
	}
	assert_in_range(recalled, STEPS / 10, STEPS / 2);

	/* No event tells that a folder above it has been moved. */
	storage_rename(config->location, pool_printf(pool, "%s.moved", config->location));
	put_file(pool, config->location, ".hoodie/timeline/20280101000000000.clean", "");
	assert_int_equal(timeline_read(pool, config).count, 1);
	storage_remove_tree(pool_printf(pool, "%s.moved", config->location));
}

int
main(void)
{
	const struct CMUnitTest tests[] = {POOL_TEST(test_a_watched_timeline_follows_its_folder)};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
