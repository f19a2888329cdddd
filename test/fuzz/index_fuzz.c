/*
 * A state of the record index. The input is its manifest, slots, keys and deletions, with a
 * separator after each. Checksums are made anew, as they would stop every change at the door.
 */
#include "fuzz.h"

#include "base/hash.h"
#include "index/block_file.h"
#include "index/manifest.h"

#define SEPARATOR "--part--"
#define TIME_OFFSET 16
#define MOST_ROWS 64

static Slice
take_part(Slice *rest)
{
	const uint8_t *end = memmem(rest->data, rest->size, SEPARATOR, strlen(SEPARATOR));
	Slice part = slice_of(rest->data, end != NULL ? (size_t) (end - rest->data) : rest->size);
	size_t taken = LESSER(part.size + strlen(SEPARATOR), rest->size);

	*rest = slice_of(rest->data + taken, rest->size - taken);
	return part;
}

static bool
store_manifest(MemPool *pool, Slice bytes, Manifest *manifest)
{
	InstantTime time;

	if (bytes.size < TIME_OFFSET + sizeof(time) + sizeof(uint64_t))
		return false;

	const char *text = (const char *) bytes.data + TIME_OFFSET;

	if (!instant_parse(slice_of(text, strnlen(text, sizeof(time))), &time))
		return false;
	storage_make_folder(index_folder(pool, fuzz_folder()));
	storage_write_file(manifest_path(pool, fuzz_folder(), time), fuzz_reseal(pool, bytes));
	return manifest_read(pool, fuzz_folder(), time, manifest);
}

static void
store_blocks(MemPool *pool, FileStem stem, const char *suffix, Slice blocks)
{
	const char *path = index_file_path(pool, fuzz_folder(), stem, suffix);
	BlockWriter writer = block_writer_to_path(pool, path, index_file_identity(stem, suffix));

	storage_remove(path);
	for (size_t at = 0; at < blocks.size; at += BLOCK_SIZE)
		block_writer_put(&writer, blocks.data + at, LESSER(blocks.size - at, BLOCK_PAYLOAD));
	(void) block_writer_finish(&writer);
}

static void
store_deletions(MemPool *pool, StoredDeletions *stored, Slice sets)
{
	const char *path = index_file_path(pool, fuzz_folder(), stored->stem, DELETIONS_SUFFIX);

	if (!storage_exists(path))
		storage_write_file(path, sets);
	if (stored->offset + stored->size <= sets.size)
		stored->checksum = hash_slice(slice_of(sets.data + stored->offset, stored->size), 0);
}

static void
convert_rows(void *index)
{
	const IndexState *info = record_index_info(index);

	for (uint32_t group = 0; group < info->group_count; group++)
	{
		uint32_t rows = info->groups[group].ordinals - info->groups[group].deleted;
		uint32_t count = LESSER(rows, MOST_ROWS);
		RowId ids[MOST_ROWS];

		record_index_row_ids(index, group, rows - count, count, ids);
		for (uint32_t i = 0, row; i < count; i++)
			fuzz_require(record_index_row_number(index, ids[i], &row) && row == rows - count + i,
						 "a row's id leads back to it");
	}
}

static void
verify(void *index)
{
	(void) record_index_verify(index);
}

static void
probe(MemPool *pool, RecordIndex *index)
{
	Vector keys = vector_new(pool, 0);
	RowId ids[MOST_ROWS];

	for (int64_t i = 0; i < MOST_ROWS / 2; i++)
	{
		vector_append(&keys, slice_of(&i, sizeof(i)));
		vector_append(&keys, slice_of_text(pool_printf(pool, "a long key %d", (int) i)));
	}
	record_index_probe_all(index, &keys, ids);
	for (uint32_t i = 0, row; i < keys.count; i++)
		fuzz_require(ids[i] == NO_ROW || record_index_row_number(index, ids[i], &row),
					 "a row that is found is live");
}

void
fuzz_one(MemPool *pool, Slice input)
{
	Manifest manifest;

	if (!store_manifest(pool, take_part(&input), &manifest))
		return;

	Slice slots = take_part(&input);
	Slice keys = take_part(&input);
	Slice sets = take_part(&input);

	for (size_t i = 0; i < manifest.run_count; i++)
	{
		store_blocks(pool, manifest.runs[i].stem, SLOTS_SUFFIX, slots);
		store_blocks(pool, manifest.runs[i].stem, KEYS_SUFFIX, keys);
	}
	for (uint32_t i = 0; i < manifest.info.group_count; i++)
		if (group_has_deletion_set(&manifest.info.groups[i]))
			store_deletions(pool, &manifest.deletions[i], sets);
	manifest_write(pool, fuzz_folder(), &manifest, (FileStem){.time = manifest.info.time});

	RecordIndex *index = record_index_open(pool, fuzz_folder(), manifest.info.time, MEGABYTE);

	if (index == NULL)
		return;
	(void) fuzz_step(convert_rows, index);
	(void) fuzz_step(verify, index);
	probe(pool, index);
}
