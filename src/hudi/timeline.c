/* The active timeline of a version 6 table: the instant files in .hoodie/. */
#include "hudi/timeline.h"

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "base/radix_sort.h"
#include "base/scratch.h"
#include "hudi/commit_metadata.h"
#include "hudi/data_folders.h"
#include "storage/storage.h"

#define SECONDS_DIGITS 14
#define MILLISECONDS_DIGITS 17

/* A timeline file packs into a number that sorts as it should: time, length, action, state. */
#define STATE_BITS 2
#define ACTION_BITS 4
#define TIME_SHIFT (STATE_BITS + ACTION_BITS + 1)
#define HAS_MILLISECONDS ((uint64_t) 1 << (TIME_SHIFT - 1))

static const char *const actions[] = {
	ACTION_COMMIT, ACTION_REPLACE_COMMIT, "deltacommit", "clean",    "rollback",
	"restore",     ACTION_SAVEPOINT,      "compaction",  "indexing", "logcompaction"};

static const char *const state_suffixes[] = {
	[INSTANT_REQUESTED] = ".requested", [INSTANT_INFLIGHT] = ".inflight", [INSTANT_COMPLETED] = ""};

bool
instant_parse(Slice text, InstantTime *time)
{
	if (text.size != SECONDS_DIGITS && text.size != MILLISECONDS_DIGITS)
		return false;
	for (size_t i = 0; i < text.size; i++)
		if (text.data[i] < '0' || text.data[i] > '9')
			return false;
	*time = (InstantTime){0};
	memcpy(time->text, text.data, text.size);
	return true;
}

bool
instant_is_commit(const Instant *instant)
{
	return strcmp(instant->action, ACTION_COMMIT) == 0 ||
		   strcmp(instant->action, ACTION_REPLACE_COMMIT) == 0 ||
		   strcmp(instant->action, "deltacommit") == 0;
}

const char *
instant_path(MemPool *pool, const TableConfig *config, const Instant *instant)
{
	bool has_action =
		instant->state != INSTANT_INFLIGHT || strcmp(instant->action, ACTION_COMMIT) != 0;

	return pool_printf(pool, "%s/" HOODIE_FOLDER "/%s%s%s%s", config->location, instant->time.text,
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

static bool
pack_file_name(const char *name, uint64_t *packed)
{
	uint64_t time = 0;
	size_t digits = 0;

	for (; digits < MILLISECONDS_DIGITS && name[digits] >= '0' && name[digits] <= '9'; digits++)
		time = time * 10 + (uint64_t) (name[digits] - '0');
	if ((digits != SECONDS_DIGITS && digits != MILLISECONDS_DIGITS) || name[digits] != '.' ||
		!pack_action_and_state(name + digits + 1, packed))
		return false;
	*packed |= digits == SECONDS_DIGITS ? time * 1000 << TIME_SHIFT
										: time << TIME_SHIFT | HAS_MILLISECONDS;
	return true;
}

static Instant
unpack_instant(uint64_t packed)
{
	Instant instant = {.action = actions[(packed >> STATE_BITS) & ((1 << ACTION_BITS) - 1)],
					   .state = (InstantState) (packed & ((1 << STATE_BITS) - 1))};
	uint64_t time = packed >> TIME_SHIFT;

	for (size_t i = MILLISECONDS_DIGITS; i-- > 0; time /= 10)
		instant.time.text[i] = (char) ('0' + time % 10);
	if ((packed & HAS_MILLISECONDS) == 0)
		memset(instant.time.text + SECONDS_DIGITS, 0, MILLISECONDS_DIGITS - SECONDS_DIGITS);
	return instant;
}

static const char *
timeline_folder(MemPool *pool, const TableConfig *config)
{
	return pool_printf(pool, "%s/" HOODIE_FOLDER, config->location);
}

Timeline
timeline_read(MemPool *pool, const TableConfig *config)
{
	MemPool *scratch = pool_create(pool);
	FolderListing listing = storage_list_unsorted(scratch, timeline_folder(scratch, config));
	uint64_t *files = POOL_ARRAY(scratch, uint64_t, listing.count);
	size_t file_count = 0;
	Timeline timeline = {0};

	/* Even an empty table has its properties here, so this one has been removed. */
	if (listing.count == 0)
		fail(SQLSTATE_UNDEFINED_FILE, "there is no Hudi table at \"%s\"", config->location);
	for (size_t i = 0; i < listing.count; i++)
		file_count += pack_file_name(listing.entries[i].name, &files[file_count]);
	radix_sort(scratch, files, file_count);
	for (size_t i = 0; i < file_count; i++)
		if (i + 1 == file_count || files[i] >> STATE_BITS != files[i + 1] >> STATE_BITS)
			*POOL_PUSH(pool, timeline.instants, timeline.count) = unpack_instant(files[i]);
	pool_destroy(scratch);
	return timeline;
}

static InstantTime
time_from_parts(const struct tm *parts, long milliseconds)
{
	char text[64];
	size_t length = strftime(text, sizeof(text), "%Y%m%d%H%M%S", parts);
	InstantTime time = {0};

	(void) snprintf(text + length, sizeof(text) - length, "%03ld", milliseconds);
	(void) instant_parse(slice_of_text(text), &time);
	return time;
}

static int
digits_at(InstantTime time, size_t start, size_t count)
{
	int number = 0;

	for (size_t i = start; i < start + count; i++)
		number = number * 10 + (time.text[i] - '0');
	return number;
}

static InstantTime
millisecond_after(InstantTime time)
{
	/* Hudi reads a time without milliseconds as the end of its second. */
	int milliseconds = time.text[SECONDS_DIGITS] != '\0' ? digits_at(time, SECONDS_DIGITS, 3) : 999;
	struct tm parts = {.tm_year = digits_at(time, 0, 4) - 1900,
					   .tm_mon = digits_at(time, 4, 2) - 1,
					   .tm_mday = digits_at(time, 6, 2),
					   .tm_hour = digits_at(time, 8, 2),
					   .tm_min = digits_at(time, 10, 2),
					   .tm_sec = digits_at(time, 12, 2) + (milliseconds + 1) / 1000};

	(void) timegm(&parts); /* carries from seconds up to years */
	return time_from_parts(&parts, (milliseconds + 1) % 1000);
}

InstantTime
timeline_next_time(const TableConfig *config, const Timeline *timeline)
{
	InstantTime last =
		timeline->count > 0 ? timeline->instants[timeline->count - 1].time : (InstantTime){0};
	struct timespec now;
	struct tm parts;

	(void) clock_gettime(CLOCK_REALTIME, &now);
	(void) (config->utc_timeline ? gmtime_r : localtime_r)(&now.tv_sec, &parts);

	InstantTime time = time_from_parts(&parts, now.tv_nsec / 1000000);

	if (strncmp(time.text, last.text, GREATER(strlen(last.text), 1)) <= 0)
		time = millisecond_after(last);
	if (instant_compare(time, last) <= 0)
		fail(SQLSTATE_DATA_CORRUPTED, "no time follows instant %s of the Hudi table at \"%s\"",
			 last.text, config->location);
	return time;
}

static void
append_avro_text(ByteBuf *to, const char *text)
{
	size_t zigzag = strlen(text) * 2;

	for (; zigzag >= 0x80; zigzag >>= 7)
		buf_append_byte(to, (uint8_t) (zigzag | 0x80));
	buf_append_byte(to, (uint8_t) zigzag);
	buf_append_text(to, text);
}

/*
 * An Avro container with one HoodieRequestedReplaceMetadata that has no operation and no plan,
 * which is how Hudi tells an overwrite from clustering. Readers supply the other fields' defaults.
 */
static Slice
overwrite_request(MemPool *pool)
{
	static const char sync_marker[] = "hudi_fdw.replace";
	static const uint8_t one_null_record[] = {2, 2, 0};
	ByteBuf file = buf_new(pool);

	buf_append_text(&file, "Obj\x01\x02");
	append_avro_text(&file, "avro.schema");
	append_avro_text(&file, "{\"type\":\"record\",\"name\":\"HoodieRequestedReplaceMetadata\","
							"\"namespace\":\"org.apache.hudi.avro.model\",\"fields\":[{\"name\":"
							"\"operationType\",\"type\":[\"null\",\"string\"],\"default\":null}]}");
	buf_append_byte(&file, 0);
	buf_append_text(&file, sync_marker);
	buf_append(&file, one_null_record, sizeof(one_null_record));
	buf_append_text(&file, sync_marker);
	return buf_slice(&file);
}

typedef struct PendingInstant
{
	const TableConfig *config;
	InstantTime time;
	const char *action;
} PendingInstant;

static const char *
state_path(MemPool *pool, const PendingInstant *pending, InstantState state)
{
	return instant_path(pool, pending->config, &(Instant){pending->time, pending->action, state});
}

static void
begin_instant(MemPool *pool, void *arg)
{
	const PendingInstant *pending = arg;
	Slice requested = slice_of_text("");
	Slice inflight = requested;

	/* Hudi's conflict check takes a replacecommit with an empty inflight file for clustering. */
	if (strcmp(pending->action, ACTION_REPLACE_COMMIT) == 0)
	{
		requested = overwrite_request(pool);
		inflight = commit_metadata_format(
			pool, &(CommitMetadata){.operation = "INSERT_OVERWRITE_TABLE"}, ACTION_COMMIT);
	}
	storage_write_file(state_path(pool, pending, INSTANT_REQUESTED), requested);
	storage_write_file(state_path(pool, pending, INSTANT_INFLIGHT), inflight);
	storage_sync_folder(timeline_folder(pool, pending->config));
}

void
timeline_begin(const TableConfig *config, InstantTime time, const char *action)
{
	with_scratch_pool(begin_instant, &(PendingInstant){config, time, action});
}

static void
discard_instant(MemPool *pool, void *arg)
{
	const PendingInstant *pending = arg;
	const char *folder = timeline_folder(pool, pending->config);

	if (storage_exists(state_path(pool, pending, INSTANT_COMPLETED)))
		fail(SQLSTATE_WRONG_STATE,
			 "cannot discard instant %s of the Hudi table at \"%s\": it has completed",
			 pending->time.text, pending->config->location);
	if (!storage_exists(folder))
		return;
	data_folders_discard(pool, pending->config, pending->time);
	storage_remove(state_path(pool, pending, INSTANT_INFLIGHT));
	storage_remove(state_path(pool, pending, INSTANT_REQUESTED));
	storage_sync_folder(folder);
}

void
timeline_discard(const TableConfig *config, InstantTime time, const char *action)
{
	with_scratch_pool(discard_instant, &(PendingInstant){config, time, action});
}
