/* The list of archived commits' files: values in Avro's binary encoding, and their checksum. */
#include "hudi/timeline/archived_files.h"

#include "avro/binary.h"
#include "base/hash.h"
#include "storage/storage.h"

#define LIST_FORMAT 1

const char *
archived_files_path(MemPool *pool, const TableConfig *config)
{
	return pool_printf(pool, "%s/" OWN_FOLDER "/archived_files", config->location);
}

Slice
archived_files_encode(MemPool *pool, const ArchivedFiles *list)
{
	ByteBuf bytes = buf_new(pool);

	avro_write_long(&bytes, LIST_FORMAT);
	avro_write_bytes(&bytes, slice_of_text(list->before.text));
	buf_append_byte(&bytes, list->are_own);
	for (const ArchivedFile *file = list->files; file < list->files + list->count; file++)
	{
		const WriteStat *stat = &file->stat;
		const char *texts[] = {file->time.text, file->state.text, stat->partition, stat->file_id,
							   stat->path};
		uint64_t counts[] = {stat->rows, stat->bytes, stat->inserts, stat->deletes};

		for (size_t i = 0; i < COUNT_OF(texts); i++)
			avro_write_bytes(&bytes, slice_of_text(texts[i]));
		for (size_t i = 0; i < COUNT_OF(counts); i++)
			avro_write_long(&bytes, (int64_t) counts[i]);
	}

	uint64_t checksum = hash_slice(buf_slice(&bytes), 0);

	buf_append(&bytes, &checksum, sizeof(checksum));
	return buf_slice(&bytes);
}

static InstantTime
read_time(AvroReader *reader)
{
	InstantTime time;

	return instant_parse(avro_read_bytes(reader), &time) ? time : (InstantTime){0};
}

static const char *
read_text(MemPool *pool, AvroReader *reader)
{
	Slice text = avro_read_bytes(reader);

	return pool_strndup(pool, text.data, text.size);
}

static void
read_file(MemPool *pool, AvroReader *reader, ArchivedFile *file)
{
	WriteStat *stat = &file->stat;

	file->time = read_time(reader);
	file->state = read_time(reader);
	stat->partition = read_text(pool, reader);
	stat->file_id = read_text(pool, reader);
	stat->path = read_text(pool, reader);
	stat->rows = (uint64_t) avro_read_long(reader);
	stat->bytes = (uint64_t) avro_read_long(reader);
	stat->inserts = (uint64_t) avro_read_long(reader);
	stat->deletes = (uint64_t) avro_read_long(reader);
	if (!path_is_inside_table(stat->path) || !path_is_inside_table(stat->partition))
		fail_damaged(reader->source, "\"%s\" is not a path inside the table", stat->path);
}

/*
 * While the commit that ends the list is on the timeline, no later one has been archived and no
 * earlier one undone. Archiving that steps over a savepoint shows in archived_before.
 */
bool
archived_files_serve(InstantTime before, const CommittedWrites *version)
{
	return instant_is_among(version->times, version->count, before) &&
		   instant_compare(version->archived_before, before) <= 0 &&
		   (version->pending_count == 0 || instant_compare(version->pending[0], before) > 0);
}

ArchivedFiles
archived_files_read(MemPool *pool, const TableConfig *config, const CommittedWrites *version)
{
	const char *path = archived_files_path(pool, config);
	ArchivedFiles list = {0};
	Slice bytes;

	if (!storage_read_file(pool, path, &bytes) || bytes.size <= sizeof(uint64_t))
		return list;
	bytes.size -= sizeof(uint64_t);

	AvroReader reader = avro_reader(bytes, path);

	if (load_u64(bytes.data + bytes.size) != hash_slice(bytes, 0) ||
		avro_read_long(&reader) != LIST_FORMAT)
		return list;

	InstantTime before = read_time(&reader);

	if (!archived_files_serve(before, version))
		return list;
	list.before = before;
	list.are_own = avro_read_boolean(&reader);
	while (reader.rest.size > 0)
		read_file(pool, &reader, POOL_PUSH(pool, list.files, list.count));
	return list;
}
