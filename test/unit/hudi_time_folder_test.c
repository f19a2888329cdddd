/* Time zones, patterns, and the folders named by them. */
#include "unit.h"

#include <stdlib.h>
#include <time.h>

#include "hudi/keys/time_folder.h"
#include "hudi/keys/time_pattern.h"
#include "hudi/keys/time_zone.h"

static void
test_zones_agree_with_the_c_library(void **state)
{
	static const char *const names[] = {"America/New_York",
										"Australia/Lord_Howe",
										"Europe/Dublin",
										"Asia/Kathmandu",
										"America/Nuuk",
										"Africa/Casablanca",
										"America/Argentina/Buenos_Aires",
										"Etc/GMT+5"};

	for (size_t i = 0; i < COUNT_OF(names); i++)
	{
		const TimeZone *zone = time_zone_find(*state, names[i]);

		assert_non_null(zone);
		setenv("TZ", names[i], 1);
		tzset();

		/* Every week or so since 1900, and each half hour of 2024 and 2104. */
		for (time_t time = -2208988800; time < 4260000000;)
		{
			struct tm parts;
			int32_t offset;

			localtime_r(&time, &parts);
			assert_int_equal(time_zone_offset(zone, time), parts.tm_gmtoff);
			assert_true(time_zone_offset_of_wall_time(zone, time + parts.tm_gmtoff, &offset));
			assert_true(offset >= parts.tm_gmtoff);
			time += parts.tm_year % 80 == 44 ? 1800 : 333 * 1800;
		}
	}
}

static void
test_only_javas_certain_names_are_zones(void **state)
{
	static const char *const unknown[] = {"",
										  "PST",
										  "UTC+8",
										  "+08:00",
										  "GMT+",
										  "GMT+24",
										  "GMT+8:3",
										  "America/Argentina",
										  "Europe/Nowhere",
										  "Europe/Berlin/x",
										  "/etc/localtime",
										  "Europe/../UTC"};
	int32_t offset;

	for (size_t i = 0; i < COUNT_OF(unknown); i++)
		assert_null(time_zone_find(*state, unknown[i]));
	assert_int_equal(time_zone_offset(time_zone_find(*state, "GMT-0330"), 0), -12600);
	assert_int_equal(time_zone_offset(time_zone_find(*state, "GMT+8:00"), 0), 28800);

	/* 2024-03-10 02:30 */
	assert_false(time_zone_offset_of_wall_time(time_zone_find(*state, "America/New_York"),
											   1710037800, &offset));
}

static void
test_text_that_names_no_time_does_not_parse(void **state)
{
	static const char *const bad[] = {
		"",           "2023-02-29 00",  "2024-13-01 00",        "2024-00-10 00", "2024-01-01 24",
		"2024-01-01", "2024-01-01 00 ", "999999999999-01-01 00"};
	const TimePattern *pattern = time_pattern_compile(*state, "yyyy-MM-dd HH");
	WallTime time;

	for (size_t i = 0; i < COUNT_OF(bad); i++)
		assert_false(time_pattern_parse(pattern, slice_of_text(bad[i]), &time));
	assert_true(time_pattern_parse(pattern, slice_of_text("2024-2-29 1"), &time));
	assert_int_equal(time.milliseconds, 1709168400000);
	assert_null(time_pattern_compile(*state, "yyyy-MMM"));
	assert_null(time_pattern_compile(*state, "xxxx-ww"));
	assert_int_equal(time_pattern_grain(pattern), GRAIN_HOUR);
	assert_int_equal(time_pattern_grain(time_pattern_compile(*state, "dd.MM.yyyy")), GRAIN_DAY);
	assert_int_equal(time_pattern_grain(time_pattern_compile(*state, "yyyyMMddhh")), GRAIN_OTHER);
	assert_int_equal(time_pattern_grain(time_pattern_compile(*state, "yyyy/dd")), GRAIN_OTHER);
}

static const char *
name_of(MemPool *pool, const TimeFolder *folder, int64_t value)
{
	ByteBuf name = buf_new(pool);

	assert_null(time_folder_append(folder, (Cell){slice_of(&value, sizeof(value)), false}, &name));
	return buf_text(&name);
}

static void
test_a_folders_range_holds_its_values(void **state)
{
	static const char *const formats[] = {"yyyy/'all'", "yyyy/MM", "yyyyMMdd", "yyyy/MM/dd/HH"};
	static const char *const zones[] = {"UTC", "GMT-3:30", "Pacific/Apia"};
	UnitRandom random = {.state = 1};

	for (size_t round = 0; round < 1200; round++, pool_reset(*state))
	{
		TimeSettings settings = {.type = "EPOCHMICROSECONDS",
								 .output_format = formats[round % 4],
								 .output_zone = zones[round % 3]};
		const char *obstacle;
		const TimeFolder *folder =
			time_folder_create(*state, &settings, (ValueType){.kind = KIND_TIMESTAMPTZ}, &obstacle);
		int64_t value = (int64_t) (9000 + unit_random_below(&random, 900000)) * 3600000000 -
						(int64_t) unit_random_below(&random, 2);
		const char *name = name_of(*state, folder, value);
		Slice least;
		Slice greatest;

		assert_true(time_folder_range(*state, folder, slice_of_text(name), &least, &greatest));
		assert_in_range(value, load_u64(least.data), load_u64(greatest.data));
		assert_string_not_equal(name_of(*state, folder, (int64_t) load_u64(least.data) - 1), name);
		assert_string_not_equal(name_of(*state, folder, (int64_t) load_u64(greatest.data) + 1),
								name);
		assert_false(time_folder_range(*state, folder, slice_of_text(name_of(*state, folder, -1)),
									   &least, &greatest));
	}
}

static void
test_settings_that_cannot_be_followed_are_named(void **state)
{
	static const struct
	{
		TimeSettings settings;
		ValueKind kind;
		const char *obstacle;
	} cases[] = {
		{{.type = "SCALAR"}, KIND_INT64, "output.dateformat"},
		{{.output_format = "yyyy", .output_zone = "UTC"}, KIND_INT64, "timestamp.type"},
		{{.type = "SCALAR", .output_format = "yyyy"}, KIND_INT64, "timezone"},
		{{.type = "SCALAR", .output_format = "yyyy", .output_zone = "IST"}, KIND_INT64, "IST"},
		{{.type = "SCALAR", .unit = "weeks", .output_format = "yyyy"}, KIND_DATE, "weeks"},
		{{.type = "SCALAR", .output_format = "EEE"}, KIND_INT64, "EEE"},
		{{.type = "SCALAR", .output_format = "yyyy"}, KIND_STRING, "holds text"},
		{{.output_format = "yyyy"}, KIND_STRING, "input.dateformat"},
		{{.input_formats = "yyyy, yyyy a", .output_format = "yyyy"}, KIND_STRING, "\"yyyy a\""},
	};

	for (size_t i = 0; i < COUNT_OF(cases); i++)
	{
		const char *obstacle;

		assert_null(time_folder_create(*state, &cases[i].settings,
									   (ValueType){.kind = cases[i].kind}, &obstacle));
		assert_non_null(strstr(obstacle, cases[i].obstacle));
	}
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		POOL_TEST(test_zones_agree_with_the_c_library),
		POOL_TEST(test_only_javas_certain_names_are_zones),
		POOL_TEST(test_text_that_names_no_time_does_not_parse),
		POOL_TEST(test_a_folders_range_holds_its_values),
		POOL_TEST(test_settings_that_cannot_be_followed_are_named),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
