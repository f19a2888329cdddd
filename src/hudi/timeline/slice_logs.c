/* The log files of one file group. */
#include "hudi/timeline/slice_logs.h"

#include <inttypes.h>
#include <stdlib.h>

#define LOG_MARK ".log."

/*
 * Hudi's write token is three numbers that each fit an int. Ours has the date and the time of day
 * of its commit, by which a rollback finds the log at version 6. Between them is a mark that
 * Spark's stage number never gets near. That holds the promise and the log's version, since at
 * version 6 Hudi 1.x gives its next log the token of the one before.
 */
#define OWN_MARK 2000000000
#define MARKED_VERSIONS 10000000
#define DATE_DIGITS 8
#define MARK_DIGITS 10
#define TIME_DIGITS 9

static uint64_t
mark_of_version(uint64_t version)
{
	return OWN_MARK + version % MARKED_VERSIONS * 10;
}

const char *
log_file_name(MemPool *pool, const char *file_id, const LogFile *log)
{
	return pool_printf(pool, ".%s_%s" LOG_MARK "%" PRIu64 "_%.*s-%" PRIu64 "-%s", file_id,
					   log->time.text, log->version, DATE_DIGITS, log->writer.text,
					   mark_of_version(log->version) + log->promise,
					   log->writer.text + DATE_DIGITS);
}

/* `token` has the underscore before it. */
static void
read_own_token(const char *token, LogFile *log)
{
	char digits[DATE_DIGITS + TIME_DIGITS];

	if (strlen(token) != 3 + DATE_DIGITS + MARK_DIGITS + TIME_DIGITS)
		return;

	const char *mark = token + 2 + DATE_DIGITS;
	uint64_t promise = strtoull(mark, NULL, 10) - mark_of_version(log->version);

	memcpy(digits, token + 1, DATE_DIGITS);
	memcpy(digits + DATE_DIGITS, mark + MARK_DIGITS + 1, TIME_DIGITS);
	if (promise <= LOG_UPDATES_BASE_ROWS &&
		instant_parse(slice_of(digits, sizeof(digits)), &log->writer))
		log->promise = (LogPromise) promise;
}

LogPromise
slice_log_promise(const FileSlice *slice)
{
	LogPromise weakest = LOG_UPDATES_BASE_ROWS;

	for (size_t i = 0; i < slice->log_count; i++)
		weakest = LESSER(weakest, slice->logs[i].promise);
	return weakest;
}

uint64_t
slice_log_bytes(const FileSlice *slice)
{
	uint64_t bytes = 0;

	for (size_t i = 0; i < slice->log_count; i++)
		bytes += slice->logs[i].bytes;
	return bytes;
}

bool
group_log_parse(const char *path, GroupLog *log)
{
	const char *name = file_name_of(path);
	const char *mark = name[0] == '.' ? strstr(name + 1, LOG_MARK) : NULL;
	const char *separator = mark != NULL ? memrchr(name, '_', (size_t) (mark - name)) : NULL;

	/* Hadoop's checksum of a log file has a second dot in front. */
	if (separator == NULL || separator == name + 1 || name[1] == '.')
		return false;

	const char *digits = mark + strlen(LOG_MARK);
	char *token;

	*log = (GroupLog){.file.path = path,
					  .file_id = slice_of(name + 1, (size_t) (separator - name - 1)),
					  .file.version = strtoull(digits, &token, 10)};
	log->token = token;
	read_own_token(token, &log->file);

	/* A further suffix marks change data. */
	return token != digits && strchr(token, '.') == NULL &&
		   instant_parse_suffixed(slice_of(separator + 1, (size_t) (mark - separator - 1)),
								  &log->file.time);
}

void
log_file_measure(LogFile *log, const WriteStat *stat)
{
	log->bytes = stat->bytes;
	log->inserts = stat->inserts;
	log->deletes = stat->deletes;
}

int
group_log_compare(const void *left, const void *right)
{
	const GroupLog *a = left;
	const GroupLog *b = right;
	int order = instant_compare(a->file.time, b->file.time);

	if (order == 0)
		order = (a->file.version > b->file.version) - (a->file.version < b->file.version);
	return order != 0 ? order : strcmp(a->token, b->token);
}

size_t
group_logs_sort(GroupLog *logs, size_t count)
{
	size_t kept = 0;

	if (count == 0)
		return 0;
	qsort(logs, count, sizeof(GroupLog), group_log_compare);
	for (size_t i = 1; i < count; i++)
	{
		GroupLog *last = &logs[kept];

		if (group_log_compare(last, &logs[i]) != 0)
		{
			logs[++kept] = logs[i];
			continue;
		}
		last->file.bytes = GREATER(last->file.bytes, logs[i].file.bytes);
		last->file.inserts += logs[i].file.inserts;
		last->file.deletes += logs[i].file.deletes;
		last->placed_at = instant_later(last->placed_at, logs[i].placed_at);
	}
	return kept + 1;
}

/* From version 8, a write that began before a compaction and completed after it is not in it. */
static bool
follows_base_file(Archive *archive, const GroupLog *log, InstantTime base)
{
	if (instant_compare(log->file.time, base) >= 0)
		return true;
	return instant_compare(instant_is_set(log->placed_at)
							   ? log->placed_at
							   : archive_completion(archive, log->file.time),
						   base) >= 0;
}

void
slice_set_logs(MemPool *pool, const TableConfig *config, Archive *archive, const GroupLog *logs,
			   size_t count, FileSlice *slice)
{
	LogFile *live = NULL;

	if (count == 0)
		return;
	for (size_t i = 0; i < count; i++)
		if (follows_base_file(archive, &logs[i], slice->time))
		{
			LogFile *file = POOL_PUSH(pool, live, slice->log_count);

			*file = logs[i].file;
			file->path = pool_printf(pool, "%s/%s", config->location, file->path);
		}
	slice->logs = live;
	if (slice->path == NULL)
		slice->time = logs[0].file.time;
}
