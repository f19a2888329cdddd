/* Adding a commit's logs to file slices. */
#include "hudi/timeline/slice_growth.h"

#include "hudi/timeline/slice_logs.h"

/* Each is a search through all slices. */
#define MOST_LOGS_IN_A_COMMIT 128

typedef struct LogRoom
{
	LogFile *logs; /* the slice's, once it has grown */
	size_t capacity;
} LogRoom;

struct SliceGrowth
{
	MemPool *pool;
	FileSlices files;
	LogRoom *rooms;
};

SliceGrowth *
slice_growth_begin(MemPool *pool, FileSlices files)
{
	SliceGrowth *growth = POOL_NEW(pool, SliceGrowth);

	*growth = (SliceGrowth){pool, files, POOL_ARRAY(pool, LogRoom, files.count)};
	return growth;
}

static FileSlice *
find_slice(FileSlices files, const char *partition, Slice file_id)
{
	for (FileSlice *slice = files.slices; slice < files.slices + files.count; slice++)
		if (slice_equal(slice_of_text(slice->file_id), file_id) &&
			strcmp(slice->partition, partition) == 0)
			return slice;
	return NULL;
}

static bool
comes_last(const FileSlice *slice, const LogFile *log)
{
	if (instant_compare(log->time, slice->time) < 0)
		return false;
	if (slice->log_count == 0)
		return true;

	const LogFile *last = &slice->logs[slice->log_count - 1];
	int order = instant_compare(log->time, last->time);

	return order > 0 || (order == 0 && log->version > last->version);
}

/* An array that is outgrown stays, for the copies that point to it. */
static void
append_log(SliceGrowth *growth, FileSlice *slice, LogFile log)
{
	LogRoom *room = &growth->rooms[slice - growth->files.slices];

	if (slice->log_count >= room->capacity)
	{
		size_t capacity = 2 * slice->log_count + 1;

		*room = (LogRoom){POOL_ARRAY(growth->pool, LogFile, capacity), capacity};
		copy_bytes(room->logs, slice->logs, slice->log_count * sizeof(LogFile));
		slice->logs = room->logs;
	}
	room->logs[slice->log_count++] = log;
}

bool
slice_growth_add(SliceGrowth *growth, const TableConfig *config, const Commit *commit)
{
	const CommitMetadata *metadata = commit->metadata;

	if (metadata->replaced_count > 0 || metadata->stat_count > MOST_LOGS_IN_A_COMMIT)
		return false;
	for (const WriteStat *stat = metadata->stats; stat < metadata->stats + metadata->stat_count;
		 stat++)
	{
		GroupLog log;

		if (!group_log_parse(stat->path, &log) ||
			instant_compare(log.file.writer, commit->time) != 0)
			return false;

		FileSlice *slice = find_slice(growth->files, stat->partition, log.file_id);

		if (slice == NULL || !comes_last(slice, &log.file))
			return false;
		log_file_measure(&log.file, stat);
		log.file.path = pool_printf(growth->pool, "%s/%s", config->location, stat->path);
		append_log(growth, slice, log.file);
	}
	return true;
}
