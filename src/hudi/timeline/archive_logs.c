/*
 * The archive of version 6: log files named .commits_.archive.<number>_<write token>.
 *
 * Our token is <first number>-<LEVEL_MARK + level>-<number>. Log files are merged by putting them
 * end to end, and the result stands for all of ours in its range of numbers. Hudi may copy a token
 * for its next file, which the last number then gives away.
 */
#include "hudi/timeline/archive_format.h"

#include <stdlib.h>

#include "avro/json_datum.h"
#include "hudi/log/log_writer.h"
#include "hudi/timeline/archive_entry.h"
#include "hudi/timeline/instant_states.h"

#define PREFIX ".commits_.archive."
#define LEVEL_MARK 2000000000
#define HIGHEST_LEVEL 9

static const char *
own_name(MemPool *pool, const ArchivePart *part)
{
	return pool_printf(pool, PREFIX "%u_%u-%u-%u", part->number, part->first_number,
					   (uint32_t) (LEVEL_MARK + part->level), part->number);
}

static bool
parse_name(MemPool *pool, const char *name, ArchivePart *part)
{
	uint32_t numbers[3] = {0};

	if (strncmp(name, PREFIX, strlen(PREFIX)) != 0)
		return false;

	const char *at = name + strlen(PREFIX);

	for (size_t i = 0; i < COUNT_OF(numbers); i++)
	{
		char *end;
		unsigned long number = strtoul(at, &end, 10);

		numbers[i] = (uint32_t) LESSER(number, INT32_MAX);
		at = end + (*end != '\0');
	}
	*part = (ArchivePart){.name = name,
						  .number = numbers[0],
						  .first_number = numbers[1],
						  .level = (int) numbers[2] - LEVEL_MARK};
	if (part->level < 0 || part->level > HIGHEST_LEVEL || strcmp(name, own_name(pool, part)) != 0)
		part->level = NOT_MERGEABLE;
	return true;
}

static int
compare_parts(const void *left, const void *right)
{
	const ArchivePart *a = left;
	const ArchivePart *b = right;

	return a->number != b->number ? (a->number < b->number ? -1 : 1) : a->level - b->level;
}

static bool
has_been_merged(ArchiveParts all, const ArchivePart *part)
{
	for (const ArchivePart *later = part + 1;
		 part->level != NOT_MERGEABLE && later < all.parts + all.count; later++)
		if (later->level > part->level && later->first_number <= part->first_number)
			return true;
	return false;
}

static ArchiveParts
list_files(MemPool *pool, const TableConfig *config)
{
	FolderListing listing = storage_list_unsorted(pool, config->history_folder);
	ArchiveParts all = {POOL_ARRAY(pool, ArchivePart, listing.count + 1), 0};

	for (size_t i = 0; i < listing.count; i++)
		all.count += parse_name(pool, listing.entries[i].name, &all.parts[all.count]);
	qsort(all.parts, all.count, sizeof(ArchivePart), compare_parts);
	return all;
}

static ArchiveParts
list_parts(MemPool *pool, const TableConfig *config)
{
	ArchiveParts all = list_files(pool, config);
	ArchiveParts live = {0};
	MemPool *scratch = pool_create(pool);

	for (ArchivePart *part = all.parts; part < all.parts + all.count; part++)
	{
		if (has_been_merged(all, part))
			continue;
		pool_reset(scratch);
		if (part->level != NOT_MERGEABLE)
			part->bytes =
				input_size(storage_open(scratch, archive_part_path(scratch, config, part)));
		*POOL_PUSH(pool, live.parts, live.count) = *part;
	}
	pool_destroy(scratch);
	return live;
}

/* Our blocks carry the last instant of their batch. */
static InstantTime
last_instant(MemPool *pool, const TableConfig *config)
{
	ArchiveParts all = list_files(pool, config);
	LogBlocks list = {0};

	if (all.count == 0 || all.parts[all.count - 1].level == NOT_MERGEABLE)
		return (InstantTime){0};

	LogFile file = {.path = archive_part_path(pool, config, &all.parts[all.count - 1])};

	log_file_list_blocks(pool, &file, &list);
	return list.count > 0 && list.blocks[list.count - 1].type == LOG_AVRO
			   ? list.blocks[list.count - 1].time
			   : (InstantTime){0};
}

typedef struct EntryWrite
{
	const AvroSchema *schema;
	struct json_object *entry;
	ByteBuf *to;
} EntryWrite;

static void
encode_entry(void *arg)
{
	const EntryWrite *write = arg;

	avro_json_write(write->schema, write->entry, write->to);
}

/* An entry holds what a file held, so a value of the wrong type is that file's fault. */
static void
write_entry(EntryWrite write, const char *source)
{
	Failure failure;

	if (attempt(encode_entry, &write, &failure))
		return;
	if (strcmp(failure.sqlstate, SQLSTATE_INTERNAL) == 0)
		fail_damaged(source, "%s", failure.message);
	fail_again(&failure);
}

static void
write_part(MemPool *pool, const TableConfig *config, Timeline instants, const char *path)
{
	const AvroSchema *schema =
		avro_schema_parse(pool, slice_of_text(archive_entry_schema), "built-in schema");
	LogWriter *writer = log_writer_create(pool, path, instants.instants[instants.count - 1].time);
	MemPool *scratch = pool_create(pool);

	log_writer_set_kind(writer, LOG_AVRO, archive_entry_schema);
	for (size_t i = 0; i < instants.count; i++)
		for (InstantState state = INSTANT_REQUESTED; state <= INSTANT_COMPLETED; state++)
		{
			check_cancel();
			pool_reset(scratch);

			Instant found = instant_in_state(scratch, config, &instants.instants[i], state);
			struct json_object *entry = archive_entry_of(scratch, config, &found);

			if (entry == NULL)
				continue;
			write_entry((EntryWrite){schema, entry, log_writer_begin_record(writer)},
						instant_path(scratch, config, &found));
			log_writer_end_record(writer);
		}
	(void) log_writer_finish(writer);
}

static void
merge_parts(MemPool *pool, const TableConfig *config, ArchiveParts parts, const char *path)
{
	OutputFile *output = storage_create(pool, path);

	for (size_t i = 0; i < parts.count; i++)
	{
		InputFile *input = storage_open(pool, archive_part_path(pool, config, &parts.parts[i]));

		check_cancel();
		output_copy(output, input, 0, input_size(input));
	}
	output_finish(output);
}

static void
publish_part(MemPool *pool, const TableConfig *config, const ArchiveDraft *draft)
{
	ArchiveParts all = list_files(pool, config);
	ArchiveParts merged = draft->merged;
	ArchivePart part = {0};

	if (merged.count > 0)
		part = (ArchivePart){.level = merged.parts[0].level + 1,
							 .first_number = merged.parts[0].first_number,
							 .number = merged.parts[merged.count - 1].number};
	else
		part.first_number = part.number = all.count > 0 ? all.parts[all.count - 1].number + 1 : 1;
	part.name = own_name(pool, &part);
	storage_make_folder(config->history_folder);
	storage_rename(draft->path, archive_part_path(pool, config, &part));
	storage_sync_folder(config->history_folder);

	all = list_files(pool, config);
	for (size_t i = 0; i < all.count; i++)
		if (has_been_merged(all, &all.parts[i]))
			storage_remove(archive_part_path(pool, config, &all.parts[i]));
}

const ArchiveFormat archive_of_logs = {list_parts, last_instant, write_part, merge_parts,
									   publish_part};
