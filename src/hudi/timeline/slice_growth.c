/* Adding a commit's files to file slices. */
#include "hudi/timeline/slice_growth.h"

#include "hudi/timeline/slice_logs.h"

/* A commit that searches or moves the slices more often than this is quicker read with the rest. */
#define MOST_STEPS_FOR_A_SLICE 128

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
	size_t capacity; /* of both */
	size_t steps;    /* for the present commit */
};

SliceGrowth *
slice_growth_begin(MemPool *pool, FileSlices files)
{
	SliceGrowth *growth = POOL_NEW(pool, SliceGrowth);

	*growth = (SliceGrowth){pool, files, POOL_ARRAY(pool, LogRoom, files.count), files.count, 0};
	return growth;
}

static void
reserve(SliceGrowth *growth, size_t capacity)
{
	FileSlice *slices = POOL_ARRAY(growth->pool, FileSlice, capacity);
	LogRoom *rooms = POOL_ARRAY(growth->pool, LogRoom, capacity);

	copy_bytes(slices, growth->files.slices, growth->files.count * sizeof(FileSlice));
	copy_bytes(rooms, growth->rooms, growth->files.count * sizeof(LogRoom));
	growth->files.slices = slices;
	growth->rooms = rooms;
	growth->capacity = capacity;
}

static size_t
end_of_partition(FileSlices files, const char *partition)
{
	size_t low = 0;

	for (size_t high = files.count; low < high;)
	{
		size_t middle = low + (high - low) / 2;

		if (strcmp(files.slices[middle].partition, partition) <= 0)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static FileSlice *
find_slice(SliceGrowth *growth, const char *partition, Slice file_id)
{
	FileSlice *slices = growth->files.slices;

	for (size_t at = end_of_partition(growth->files, partition);
		 at-- > 0 && strcmp(slices[at].partition, partition) == 0; growth->steps++)
		if (slice_equal(slice_of_text(slices[at].file_id), file_id))
			return &slices[at];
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

static bool
add_log(SliceGrowth *growth, const Commit *commit, const WriteStat *stat, const char *path,
		GroupLog log)
{
	FileSlice *slice = find_slice(growth, stat->partition, log.file_id);

	if (instant_compare(log.file.writer, commit->time) != 0 || slice == NULL ||
		!comes_last(slice, &log.file))
		return false;
	log_file_measure(&log.file, stat);
	log.file.path = path;
	append_log(growth, slice, log.file);
	return true;
}

/* As the youngest of its partition. */
static FileSlice *
add_group(SliceGrowth *growth, const WriteStat *stat)
{
	FileSlices *files = &growth->files;
	size_t at = end_of_partition(*files, stat->partition);
	size_t moved = files->count - at;

	if (files->count == growth->capacity)
		reserve(growth, 2 * files->count + 1);
	memmove(&files->slices[at + 1], &files->slices[at], moved * sizeof(FileSlice));
	memmove(&growth->rooms[at + 1], &growth->rooms[at], moved * sizeof(LogRoom));
	files->count++;
	growth->steps += moved;
	growth->rooms[at] = (LogRoom){0};
	files->slices[at] = (FileSlice){.partition = pool_strdup(growth->pool, stat->partition),
									.file_id = pool_strdup(growth->pool, stat->file_id)};
	return &files->slices[at];
}

static bool
add_base_file(SliceGrowth *growth, const Commit *commit, const WriteStat *stat, const char *path)
{
	FileSlice *slice = find_slice(growth, stat->partition, slice_of_text(stat->file_id));

	if (slice == NULL && !instant_is_set(stat->previous))
		slice = add_group(growth, stat);
	if (slice == NULL || slice->log_count > 0 || stat->bytes == 0 ||
		instant_compare(commit->time, slice->time) <= 0)
		return false;
	*slice = (FileSlice){.partition = slice->partition,
						 .file_id = slice->file_id,
						 .path = path,
						 .time = commit->time,
						 .rows = stat->rows,
						 .bytes = stat->bytes};
	return true;
}

bool
slice_growth_add(SliceGrowth *growth, const TableConfig *config, const Commit *commit)
{
	const CommitMetadata *metadata = commit->metadata;

	if (metadata->replaced_count > 0 || !commit->traits.names_previous ||
		commit->traits.is_own_service)
		return false;
	growth->steps = 0;
	for (const WriteStat *stat = metadata->stats; stat < metadata->stats + metadata->stat_count;
		 stat++)
	{
		const char *path = pool_printf(growth->pool, "%s/%s", config->location, stat->path);
		GroupLog log;

		if (growth->steps > MOST_STEPS_FOR_A_SLICE * growth->files.count ||
			!(group_log_parse(stat->path, &log) ? add_log(growth, commit, stat, path, log)
												: add_base_file(growth, commit, stat, path)))
			return false;
	}
	return true;
}

FileSlices
slice_growth_files(const SliceGrowth *growth)
{
	return growth->files;
}
