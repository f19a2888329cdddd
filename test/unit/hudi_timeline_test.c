/* The timeline, and the base files that it makes live. */
#include "unit.h"

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "base/scratch.h"
#include "engine/version/history.h"
#include "hudi/timeline/data_folders.h"
#include "hudi/timeline/inflight.h"
#include "hudi/timeline/slice_logs.h"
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

static void
test_a_later_timeline_has_completion_times_and_renames_table_services(void **state)
{
	static const char *const files[] = {"29990101000000001.compaction.requested",
										"29990101000000001.compaction.inflight",
										"29990101000000001_29990101000000009.commit",
										"29990101000000002.clustering.requested",
										"29990101000000003.logcompaction.inflight",
										"29990101000000003_29990101000000004.deltacommit",
										"29990101000000005_2999.commit"};
	TableConfig *config = new_table(*state, (TableConfig){.version = 9});

	for (size_t i = 0; i < COUNT_OF(files); i++)
		put_file(*state, config->timeline_folder, files[i], "");

	Timeline timeline = timeline_read(*state, config);

	assert_int_equal(timeline.count, 3);
	assert_string_equal(timeline.instants[0].action, ACTION_COMMIT);
	assert_string_equal(timeline.instants[1].action, ACTION_CLUSTERING);
	assert_string_equal(timeline.instants[2].action, ACTION_DELTA_COMMIT);
	for (size_t i = 0; i < timeline.count; i++)
		assert_true(storage_exists(instant_path(*state, config, &timeline.instants[i])));
	assert_string_equal(timeline_next_time(config, &timeline).text, "29990101000000010");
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
	const char *draft = pool_printf(*state, "%s/draft", unit_temp_folder(*state));

	put_file(*state, config->location, ".hoodie/20260101000000001.commit", "");
	assert_true(inflight_begin(*state, config, second, "INSERT_OVERWRITE", draft));
	assert_false(inflight_begin(*state, config, second, "INSERT_OVERWRITE", draft));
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
	const TableConfig *config = table_config_read(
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
	const TableConfig *config = table_config_read(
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

static InstantTime
time_numbered(int number)
{
	InstantTime time = {0};

	(void) snprintf(time.text, sizeof(time.text), "2026010100000000%c", '0' + number);
	return time;
}

/* A character for each time from 0: archived, completed, pending, or a space for none. */
static CommittedWrites *
writes_of(MemPool *pool, const char *states)
{
	CommittedWrites *writes = POOL_NEW(pool, CommittedWrites);
	InstantTime *times = NULL;
	InstantTime *pending = NULL;

	for (int i = 0; states[i] != '\0'; i++)
		if (states[i] == 'c')
			*POOL_PUSH(pool, times, writes->count) = time_numbered(i);
		else if (states[i] == 'p')
			*POOL_PUSH(pool, pending, writes->pending_count) = time_numbered(i);
	writes->times = times;
	writes->pending = pending;
	if (times != NULL)
		writes->archived_before = times[0];
	return writes;
}

static void
test_sets_of_writes_compare_whatever_has_been_archived(void **state)
{
	static const struct
	{
		const char *earlier;
		const char *later;
		bool extends;
		bool equal;
	} cases[] = {
		{"", "", true, true},          {"", "c", true, false},       {"ccc", "aac", true, true},
		{"cpc", "c c", true, true},    {"cpc", "ccc", false, false}, {"cpc", "aac", false, false},
		{"pcc", "pac", true, true},    {"c c", "ccc", false, false}, {"cc", "accp", true, false},
		{"ccc", "cc c", false, false}, {"cc", "aac", false, false}};

	for (size_t i = 0; i < COUNT_OF(cases); i++)
	{
		const CommittedWrites *earlier = writes_of(*state, cases[i].earlier);
		const CommittedWrites *later = writes_of(*state, cases[i].later);

		assert_int_equal(committed_writes_extend(later, earlier), cases[i].extends);
		assert_int_equal(committed_writes_equal(later, earlier), cases[i].equal);
		for (int time = 0; cases[i].later[time] != '\0'; time++)
			assert_int_equal(write_is_committed(later, time_numbered(time)),
							 strchr("ac", cases[i].later[time]) != NULL);
	}
}

static void
test_only_logs_of_data_are_taken_for_logs(void **state)
{
	static const char *const others[] = {"p/f_20260101000000001.log.1_0-1-2",
										 "..f_20260101000000001.log.1_0-1-2.crc",
										 ".f_20260101000000001.log.1_0-1-2.cdc",
										 ".f_2026.log.1",
										 "._20260101000000001.log.1",
										 ".f_20260101000000001.log.",
										 ".log.1",
										 ".",
										 ""};
	GroupLog log;

	assert_true(group_log_parse("a.log.b/.f-0_20260101000000001.log.12_0-1-2", &log));
	assert_true(slice_equal(log.file_id, slice_of_text("f-0")));
	assert_int_equal(log.file.version, 12);
	for (size_t i = 0; i < COUNT_OF(others); i++)
		assert_false(group_log_parse(others[i], &log));
}

static Commit
commit_of_file(MemPool *pool, int time, int completion, const char *path)
{
	CommitMetadata *metadata = POOL_NEW(pool, CommitMetadata);

	*POOL_PUSH(pool, metadata->stats, metadata->stat_count) =
		(WriteStat){.partition = "", .file_id = "f", .path = path, .bytes = (uint64_t) completion};
	return (Commit){.time = time_numbered(time),
					.completion = time_numbered(completion),
					.action = ACTION_DELTA_COMMIT,
					.metadata = metadata};
}

/* The logs after the first `count` commits, each as its recorded size. */
static const char *
logs_after(MemPool *pool, const TableConfig *config, const Commit *commits, size_t count)
{
	FileSlices live =
		file_slices_after(pool, config, &(SliceRequest){.commits = commits, .count = count});
	const char *text = live.slices[0].path != NULL ? "base" : "none";

	assert_int_equal(live.count, 1);
	for (size_t i = 0; i < live.slices[0].log_count; i++)
		text = pool_printf(pool, "%s %d", text, (int) live.slices[0].logs[i].bytes);
	return text;
}

static void
test_a_log_joins_the_slice_in_which_its_write_completed(void **state)
{
	TableConfig *config = new_table(*state, (TableConfig){0});
	Commit named_for_writes[] = {commit_of_file(*state, 1, 2, ".f_20260101000000001.log.1_0-0-0"),
								 commit_of_file(*state, 3, 8, ".f_20260101000000003.log.1_0-0-0"),
								 commit_of_file(*state, 4, 5, "f_0-0-0_20260101000000004.parquet"),
								 commit_of_file(*state, 6, 7, ".f_20260101000000006.log.1_0-0-0")};
	Commit named_for_bases[] = {commit_of_file(*state, 1, 1, "f_0-0-0_20260101000000001.parquet"),
								commit_of_file(*state, 2, 2, ".f_20260101000000001.log.9_0-0-0"),
								commit_of_file(*state, 3, 3, ".f_20260101000000001.log.9_0-0-0"),
								commit_of_file(*state, 4, 9, ".f_20260101000000001.log.10_0-0-0"),
								commit_of_file(*state, 5, 5, "f_0-0-0_20260101000000005.parquet")};

	assert_string_equal(logs_after(*state, config, named_for_writes, 2), "none 2 8");
	assert_string_equal(logs_after(*state, config, named_for_writes, 4), "base 8 7");
	assert_string_equal(logs_after(*state, config, named_for_bases, 4), "base 3 9");
	assert_string_equal(logs_after(*state, config, named_for_bases, 5), "base");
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
		POOL_TEST(test_a_later_timeline_has_completion_times_and_renames_table_services),
		POOL_TEST(test_sets_of_writes_compare_whatever_has_been_archived),
		POOL_TEST(test_only_logs_of_data_are_taken_for_logs),
		POOL_TEST(test_a_log_joins_the_slice_in_which_its_write_completed),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
