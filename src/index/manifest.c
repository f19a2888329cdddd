/* Writing and reading a state's manifest. FORMAT.md has the layout. */
#include "index/manifest.h"

#include "base/hash.h"
#include "index/damage.h"
#include "storage/storage.h"

#define MANIFEST_MAGIC "HUDIFDWI"
#define MAGIC_SIZE (sizeof(MANIFEST_MAGIC) - 1)
#define FORMAT_VERSION 3
#define VERSION_WITHOUT_GROUP_LIMITS 2

/* Far above anything real, and low enough that sizes derived from a count cannot overflow. */
#define MAX_COUNT ((uint64_t) 1 << 48)
#define MAX_RUNS 1024

static void
put_number(ByteBuf *to, uint64_t number)
{
	buf_append(to, &number, sizeof(number));
}

static void
put_text(ByteBuf *to, const char *text)
{
	buf_append(to, text, strlen(text) + 1);
}

static void
put_stem(ByteBuf *to, FileStem stem)
{
	put_text(to, stem.time.text);
	put_number(to, stem.random);
}

static void
put_group(ByteBuf *to, const IndexedGroup *group, const StoredDeletions *deletions)
{
	put_text(to, group->partition);
	put_text(to, group->file_id);
	put_text(to, group->file_time.text);
	put_number(to, group->ordinals);
	put_number(to, group->deleted);
	if (!group_has_deletion_set(group))
		return;
	put_stem(to, deletions->stem);
	put_number(to, deletions->offset);
	put_number(to, deletions->size);
	put_number(to, deletions->checksum);
}

static void
put_run(ByteBuf *to, const StoredRun *run)
{
	put_stem(to, run->stem);
	put_number(to, run->entry_count);
	put_number(to, run->homes);
	put_number(to, run->slot_blocks);
	put_number(to, run->key_blocks);
	put_number(to, run->group_limit);
}

void
manifest_write(MemPool *pool, const char *location, const Manifest *manifest, FileStem stem)
{
	const IndexState *info = &manifest->info;
	const char *draft = index_file_path(pool, location, stem, DRAFT_SUFFIX);
	ByteBuf bytes = buf_new(pool);

	buf_append_text(&bytes, MANIFEST_MAGIC);
	put_number(&bytes, FORMAT_VERSION);
	put_text(&bytes, info->time.text);
	put_number(&bytes, info->lineage);
	put_text(&bytes, info->key_format);
	put_number(&bytes, info->has_duplicates);
	put_number(&bytes, info->group_count);
	for (uint32_t i = 0; i < info->group_count; i++)
		put_group(&bytes, &info->groups[i], &manifest->deletions[i]);
	put_number(&bytes, manifest->run_count);
	for (size_t i = 0; i < manifest->run_count; i++)
		put_run(&bytes, &manifest->runs[i]);
	put_number(&bytes, hash_slice(buf_slice(&bytes), 0));
	storage_write_file(draft, buf_slice(&bytes));
	storage_rename(draft, manifest_path(pool, location, info->time));
	storage_sync_folder(index_folder(pool, location));
}

typedef struct ManifestReader
{
	const char *path;
	Slice rest;
	uint64_t version;
} ManifestReader;

static const uint8_t *
take_bytes(ManifestReader *reader, size_t size)
{
	const uint8_t *start = reader->rest.data;

	if (size > reader->rest.size)
		fail_index_damaged(reader->path, "it ends too early");
	reader->rest = slice_of(start + size, reader->rest.size - size);
	return start;
}

static uint64_t
take_number(ManifestReader *reader, uint64_t most)
{
	uint64_t number = load_u64(take_bytes(reader, sizeof(number)));

	if (number > most)
		fail_index_damaged(reader->path, "a number is out of range");
	return number;
}

static const char *
take_text(ManifestReader *reader)
{
	size_t length = strnlen((const char *) reader->rest.data, reader->rest.size);

	return (const char *) take_bytes(reader, length + 1);
}

static InstantTime
take_time(ManifestReader *reader)
{
	Slice text = slice_of_text(take_text(reader));
	InstantTime time = {0};

	if (text.size > 0 && !instant_parse(text, &time))
		fail_index_damaged(reader->path, "an instant is malformed");
	return time;
}

static FileStem
take_stem(ManifestReader *reader)
{
	FileStem stem = {.time = take_time(reader)};

	stem.random = take_number(reader, UINT64_MAX);
	return stem;
}

static void
take_group(ManifestReader *reader, IndexedGroup *group, StoredDeletions *deletions)
{
	group->partition = take_text(reader);
	group->file_id = take_text(reader);
	group->file_time = take_time(reader);
	group->ordinals = (uint32_t) take_number(reader, MAX_ORDINALS);
	group->deleted = (uint32_t) take_number(reader, group->ordinals);
	if (!group_has_deletion_set(group))
		return;
	deletions->stem = take_stem(reader);
	deletions->offset = take_number(reader, MAX_COUNT);
	deletions->size = take_number(reader, group->deleted * sizeof(uint32_t));
	deletions->checksum = take_number(reader, UINT64_MAX);
}

static void
take_run(ManifestReader *reader, StoredRun *run)
{
	run->stem = take_stem(reader);
	run->entry_count = take_number(reader, MAX_COUNT);
	run->homes = take_number(reader, MAX_COUNT);
	run->slot_blocks = take_number(reader, MAX_COUNT);
	run->key_blocks = take_number(reader, MAX_COUNT);
	run->group_limit = reader->version == VERSION_WITHOUT_GROUP_LIMITS
						   ? MAX_FILE_GROUPS
						   : (uint32_t) take_number(reader, MAX_FILE_GROUPS);
}

static void
take_contents(MemPool *pool, ManifestReader *reader, Manifest *manifest)
{
	IndexState *info = &manifest->info;

	if (strcmp(take_text(reader), info->time.text) != 0)
		fail_index_damaged(reader->path, "it belongs to another instant");
	info->lineage = take_number(reader, UINT64_MAX);
	info->key_format = take_text(reader);
	info->has_duplicates = take_number(reader, 1) != 0;
	info->group_count = (uint32_t) take_number(reader, LESSER(reader->rest.size, MAX_FILE_GROUPS));

	IndexedGroup *groups = POOL_ARRAY(pool, IndexedGroup, info->group_count);

	info->groups = groups;
	manifest->deletions = POOL_ARRAY(pool, StoredDeletions, info->group_count);
	for (uint32_t i = 0; i < info->group_count; i++)
		take_group(reader, &groups[i], &manifest->deletions[i]);
	manifest->run_count = take_number(reader, MAX_RUNS);
	manifest->runs = POOL_ARRAY(pool, StoredRun, manifest->run_count);
	for (size_t i = 0; i < manifest->run_count; i++)
		take_run(reader, &manifest->runs[i]);
	if (reader->rest.size > 0)
		fail_index_damaged(reader->path, "it has bytes after its end");
}

bool
manifest_read(MemPool *pool, const char *location, InstantTime time, Manifest *manifest)
{
	ManifestReader reader = {.path = manifest_path(pool, location, time)};

	if (!storage_read_file(pool, reader.path, &reader.rest))
		return false;
	if (reader.rest.size < sizeof(uint64_t))
		fail_index_damaged(reader.path, "it ends too early");
	reader.rest.size -= sizeof(uint64_t);
	if (load_u64(reader.rest.data + reader.rest.size) != hash_slice(reader.rest, 0))
		fail_index_damaged(reader.path, "it has the wrong checksum");
	if (memcmp(take_bytes(&reader, MAGIC_SIZE), MANIFEST_MAGIC, MAGIC_SIZE) != 0)
		fail_index_damaged(reader.path, "it is not a manifest");
	reader.version = take_number(&reader, UINT64_MAX);
	if (reader.version != FORMAT_VERSION && reader.version != VERSION_WITHOUT_GROUP_LIMITS)
		return false;
	*manifest = (Manifest){.info.time = time};
	take_contents(pool, &reader, manifest);
	return true;
}
