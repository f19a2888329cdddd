/* Numbers of 8 bytes: a checksum of the others, the format, the pause, and four for each group. */
#include "engine/services/sort_record.h"

#include <stdlib.h>

#include "base/hash.h"
#include "storage/storage.h"

#define RECORD_FORMAT 1

typedef struct RecordHeader
{
	uint64_t checksum;
	uint64_t format;
	int64_t paused_until;
} RecordHeader;

const char *
sort_record_path(MemPool *pool, const TableConfig *config)
{
	return pool_printf(pool, "%s/" OWN_FOLDER "/clustered", config->location);
}

static uint64_t
checksum_of(Slice content)
{
	return hash_slice(slice_of(content.data + sizeof(uint64_t), content.size - sizeof(uint64_t)),
					  0);
}

SortRecord
sort_record_read(MemPool *pool, const TableConfig *config)
{
	RecordHeader header;
	Slice content;

	if (!storage_read_file(pool, sort_record_path(pool, config), &content) ||
		content.size < sizeof(header))
		return (SortRecord){0};
	copy_bytes(&header, content.data, sizeof(header));
	if (header.checksum != checksum_of(content) || header.format != RECORD_FORMAT)
		return (SortRecord){0};

	size_t count = (content.size - sizeof(header)) / sizeof(SortedGroup);
	SortRecord record = {header.paused_until, POOL_ARRAY(pool, SortedGroup, count), count};

	copy_bytes(record.groups, content.data + sizeof(header), count * sizeof(SortedGroup));
	return record;
}

static int
compare_groups(const void *left, const void *right)
{
	const SortedGroup *a = left;
	const SortedGroup *b = right;

	return (a->file_id > b->file_id) - (a->file_id < b->file_id);
}

Slice
sort_record_encode(MemPool *pool, SortRecord *record)
{
	RecordHeader header = {0, RECORD_FORMAT, record->paused_until};
	ByteBuf content = buf_new(pool);

	if (record->count > 1)
		qsort(record->groups, record->count, sizeof(SortedGroup), compare_groups);
	buf_append(&content, &header, sizeof(header));
	buf_append(&content, record->groups, record->count * sizeof(SortedGroup));
	header.checksum = checksum_of(buf_slice(&content));
	copy_bytes(content.data, &header, sizeof(header));
	return buf_slice(&content);
}

SortedGroup
sorted_group_of(const char *file_id, NameList order, InstantTime time, uint64_t rows)
{
	SortedGroup group = {.file_id = hash_slice(slice_of_text(file_id), 0),
						 .time = hash_slice(slice_of_text(time.text), 0),
						 .rows = rows};

	for (int i = 0; i < order.count; i++)
		group.order = hash_slice(slice_of_text(order.names[i]), group.order);
	return group;
}

const SortedGroup *
sort_record_find(const SortRecord *record, const char *file_id)
{
	SortedGroup wanted = {.file_id = hash_slice(slice_of_text(file_id), 0)};

	return record->count == 0
			   ? NULL
			   : bsearch(&wanted, record->groups, record->count, sizeof(wanted), compare_groups);
}
