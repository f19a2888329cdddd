/* The timeline, and the base files that it makes live. */
#include "unit.h"

#include <stdlib.h>
#include <time.h>

#include "base/scratch.h"
#include "engine/history.h"
#include "hudi/inflight.h"
#include "hudi_tables.h"
#include "storage/storage.h"

#define TIME(text) ((InstantTime){text})

static void
test_the_timeline_has_each_instants_furthest_state(void **state)
{
	static const char *const files[] = {"20260101000000003.replacecommit.requested",
										"20260101000000002.inflight",
										"20260101000000002.commit.requested",
										"20260101000000002.commit.tmp",
										".20260101000000002.commit.crc",
										"20260101000000001.savepoint.inflight",
										"20260101000000001.commit",
										"20260101000000001.inflight",
										"20260101000000.clean",
										"202601010000000012.commit",
										"2026.commit"};
	static const char *const expected[] = {
		"20260101000000 clean completed", "20260101000000001 commit completed",
		"20260101000000001 savepoint inflight", "20260101000000002 commit inflight",
		"20260101000000003 replacecommit requested"};
	static const char *const states[] = {"requested", "inflight", "completed"};
	TableConfig *config = new_table(*state, (TableConfig){0});

	assert_int_equal(timeline_read(*state, config).count, 0);
	for (size_t i = 0; i < COUNT_OF(files); i++)
		put_file(*state, config->location, pool_printf(*state, ".hoodie/%s", files[i]), "");

	Timeline timeline = timeline_read(*state, config);

	assert_int_equal(timeline.count, COUNT_OF(expected));
	for (size_t i = 0; i < timeline.count; i++)
	{
		const Instant *instant = &timeline.instants[i];

		assert_string_equal(pool_printf(*state, "%s %s %s", instant->time.text, instant->action,
										states[instant->state]),
							expected[i]);
		assert_true(storage_exists(instant_path(*state, config, instant)));
	}
}

static InstantTime
time_after(InstantTime last)
{
	return timeline_next_time(&(TableConfig){.location = "", .utc_timeline = true},
							  &(Timeline){&(Instant){.time = last}, 1});
}

static void
pass_the_last_time(void *arg)
{
	time_after(TIME("99991231235959999"));
}

static void
test_the_next_time_follows_the_clock_and_the_timeline(void **state)
{
	assert_string_equal(time_after(TIME("29990101000000001")).text, "29990101000000002");
	assert_string_equal(time_after(TIME("29991231235959999")).text, "30000101000000000");
	assert_string_equal(time_after(TIME("29960228235959")).text, "29960229000000000");
	expect_failure(SQLSTATE_DATA_CORRUPTED, "no time follows", pass_the_last_time, NULL);
	setenv("TZ", "EAST-12", 1);
	tzset();

	InstantTime local = timeline_next_time(&(TableConfig){0}, &(Timeline){0});
	InstantTime utc = time_after(TIME("20000101000000000"));

	assert_int_equal(strlen(utc.text), 17);
	assert_true(instant_compare(TIME("20240101000000000"), utc) < 0);
	assert_true(instant_compare(utc, local) < 0);
}

static const char *
add_base_file(MemPool *pool, const TableConfig *config, const char *partition, InstantTime time)
{
	const char *folder = partition_folder(pool, config, partition);
	const char *name = base_file_name(pool, file_id_generate(pool), 3, time);

	partition_ensure(config, partition, time);
	put_file(pool, folder, name, "");
	return pool_printf(pool, "%s/%s", folder, name);
}

static void
discard_in(MemPool *pool, void *config)
{
	inflight_discard(pool, config, TIME("20260101000000001"), ACTION_COMMIT);
}

static void
discard_first(void *config)
{
	with_scratch_pool(discard_in, config);
}

static void
test_discarding_removes_what_the_instant_made_and_no_more(void **state)
{
	TableConfig *config =
		new_table(*state, (TableConfig){.partition_fields = NAMES("city", "day")});
	InstantTime second = TIME("20260101000000002");
	const char *kept = add_base_file(*state, config, "city=a/day=1", TIME("20260101000000001"));

	put_file(*state, config->location, ".hoodie/20260101000000001.commit", "");
	assert_true(inflight_begin(*state, config, second, "INSERT_OVERWRITE"));
	assert_false(inflight_begin(*state, config, second, "INSERT_OVERWRITE"));
	assert_int_equal(timeline_read(*state, config).instants[1].state, INSTANT_INFLIGHT);

	const char *beside = add_base_file(*state, config, "city=a/day=1", second);

	add_base_file(*state, config, "city=b/day=1", second);
	for (int repeat = 0; repeat < 2; repeat++)
		inflight_discard(*state, config, second, ACTION_REPLACE_COMMIT);
	expect_failure(SQLSTATE_WRONG_STATE, "has completed", discard_first, config);
	assert_true(storage_exists(kept));
	assert_false(storage_exists(beside));
	assert_false(storage_exists(partition_folder(*state, config, "city=b")));
	assert_int_equal(timeline_read(*state, config).count, 1);
	assert_string_equal(
		file_text(*state, config->location, "city=a/day=1/.hoodie_partition_metadata"),
		"#partition metadata\ncommitTime=20260101000000001\npartitionDepth=2\n");
}

/* Each live file as "partition@the end of its time:rows", after the first `most` commits. */
static const char *
live_files(MemPool *pool, const TableConfig *config, size_t most)
{
	History all = history_read(pool, config, &published_commits);
	CommittedWrites pinned = all.committed;
	const char *text = "";

	pinned.count = LESSER(most, pinned.count);
	if (most == 0)
		pinned = (CommittedWrites){0};

	History history = history_read(
		pool, config, &(Visibility){.sees = published_commits.sees, .pinned = &pinned});
	FileSlices live = history_slices(pool, config, &history);

	for (const FileSlice *at = live.slices; at < live.slices + live.count; at++)
	{
		assert_int_equal(input_size(storage_open(pool, at->path)), at->bytes);
		text = pool_printf(pool, "%s%s@%s:%d ", text, at->partition, at->time.text + 14,
						   (int) at->rows);
	}
	return text;
}

static void
remove_timeline_file(MemPool *pool, const TableConfig *config, const char *name)
{
	storage_remove(pool_printf(pool, "%s/.hoodie/%s", config->location, name));
}

static void
test_the_live_files_of_a_table_of_sparks(void **state)
{
	TableConfig *config = table_config_read(
		*state, sample_table(*state, "cow/v6_simplekeygen_nonhivestyle_overwritetable"));

	assert_string_equal(live_files(*state, config, 0), "");
	assert_string_equal(live_files(*state, config, 1), "10@554:2 20@554:1 ");
	assert_string_equal(live_files(*state, config, 2), "10@376:2 20@554:1 30@376:1 ");
	assert_string_equal(live_files(*state, config, 3), "30@088:1 ");

	/* The first commit becomes a failed one, and then an archived one. */
	remove_timeline_file(*state, config, "20240707001303088.replacecommit");
	remove_timeline_file(*state, config, "20240707001301554.commit");

	assert_string_equal(live_files(*state, config, 1), "10@376:2 30@376:1 ");
	remove_timeline_file(*state, config, "20240707001301554.inflight");
	remove_timeline_file(*state, config, "20240707001301554.commit.requested");
	assert_string_equal(live_files(*state, config, 1), "10@376:2 20@554:1 30@376:1 ");
}

static void
test_archiving_may_step_over_a_savepoint(void **state)
{
	TableConfig *config = table_config_read(
		*state, sample_table(*state, "cow/v6_simplekeygen_nonhivestyle_overwritetable"));

	put_file(*state, config->location, ".hoodie/20240707001301554.savepoint", "");
	remove_timeline_file(*state, config, "20240707001302376.commit");
	remove_timeline_file(*state, config, "20240707001302376.inflight");
	remove_timeline_file(*state, config, "20240707001302376.commit.requested");
	put_file(*state, config->location, ".hoodie/20240707001303000.commit",
			 "{\"partitionToWriteStats\":{}}");
	assert_string_equal(live_files(*state, config, 2), "10@376:2 20@554:1 30@376:1 ");
}

static void
test_groups_come_by_partition_and_age(void **state)
{
	enum
	{
		GROUPS = 200,
		COMMITS = 3 * GROUPS
	};
	TableConfig *config = new_table(*state, (TableConfig){.partition_fields = NAMES("city")});
	Commit *commits = POOL_ARRAY(*state, Commit, COMMITS);

	/* Two partitions share their file ids, which fall as the groups get younger. */
	for (int i = 0; i < COMMITS; i++)
	{
		CommitMetadata *metadata = POOL_NEW(*state, CommitMetadata);

		metadata->stats = POOL_NEW(*state, WriteStat);
		metadata->stats[metadata->stat_count++] =
			(WriteStat){.partition = i % 2 == 0 ? "b" : "a",
						.file_id = pool_printf(*state, "%d", 999 - i % GROUPS / 2),
						.path = "file",
						.bytes = 1,
						.rows = (uint64_t) i};
		commits[i] = (Commit){.action = ACTION_COMMIT, .metadata = metadata};
		assert_true(instant_parse(slice_of_text(pool_printf(*state, "20260101000000%03d", i)),
								  &commits[i].time));
	}

	FileSlices live =
		file_slices_after(*state, config, &(SliceRequest){.commits = commits, .count = COMMITS});

	assert_int_equal(live.count, GROUPS);
	for (size_t i = 0; i < GROUPS; i++)
		assert_int_equal(live.slices[i].rows, COMMITS - GROUPS + 2 * i % GROUPS + (i < GROUPS / 2));
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		POOL_TEST(test_the_timeline_has_each_instants_furthest_state),
		POOL_TEST(test_the_next_time_follows_the_clock_and_the_timeline),
		POOL_TEST(test_discarding_removes_what_the_instant_made_and_no_more),
		POOL_TEST(test_the_live_files_of_a_table_of_sparks),
		POOL_TEST(test_archiving_may_step_over_a_savepoint),
		POOL_TEST(test_groups_come_by_partition_and_age),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
