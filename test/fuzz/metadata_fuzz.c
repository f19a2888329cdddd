/*
 * Hudi's metadata table: its index definitions, a base file or a log of it, or else, if the input
 * is too short for those, edits to the blocks of an HFile that has records of every kind.
 */
#include "fuzz.h"

#include "edited_blocks.h"
#include "hudi/hfile/format.h"
#include "hudi/hfile/hfile_writer.h"
#include "hudi/log/log_file.h"
#include "hudi/metadata/group_reader.h"
#include "hudi/metadata/record_keys.h"
#include "hudi/metadata/record_merge.h"

#define MOST_RECORDS 2000

static const ValueType types[] = {{.kind = KIND_BOOLEAN},
								  {.kind = KIND_INT32},
								  {.kind = KIND_INT64},
								  {.kind = KIND_DOUBLE},
								  {.kind = KIND_DECIMAL, .precision = 9, .scale = 2},
								  {.kind = KIND_STRING},
								  {.kind = KIND_DATE},
								  {.kind = KIND_TIMESTAMPTZ}};

static void
use_record(MemPool *pool, const MetadataRecord *record)
{
	ByteBuf encoded = buf_new(pool);
	bool has_stats = record->type == RECORD_COLUMN_STATS || record->type == RECORD_PARTITION_STATS;
	Slice min;
	Slice max;

	metadata_record_encode(record, &encoded);
	if (record->type == RECORD_KEY_PLACE)
		(void) key_place_file_id(pool, &record->place);
	for (size_t i = 0; has_stats && i < COUNT_OF(types); i++)
		if (stats_get_bounds(pool, &record->stats, types[i], &min, &max))
			fuzz_require(value_width(types[i]) == 0 ||
							 (min.size == value_width(types[i]) && max.size == min.size),
						 "a bound has its type's width");
}

static void
read_group(MemPool *pool, Slice input)
{
	MetadataTable table = {.pool = pool,
						   .config = fuzz_config(9),
						   .valid.archived_before = {"99991231000000000"},
						   .work.codecs = codec_contexts_create(pool)};
	LogFile log = {.path = fuzz_store(pool, "file", input)};
	bool is_log = memcmp(input.data, LOG_MAGIC, LOG_MAGIC_SIZE) == 0;

	/* A log is given twice, so that its records are merged. */
	FileSlice slice = is_log ? (FileSlice){.logs = (LogFile[]){log, log}, .log_count = 2}
							 : (FileSlice){.path = log.path};
	GroupReader *reader = group_reader_open(pool, &table, &slice);
	const Slice least = slice_of_text("");
	const KeyedRecord *found;

	(void) group_reader_find(reader, slice_of_text(ALL_PARTITIONS_KEY));
	group_reader_seek(reader, least);
	for (int i = 0; i < MOST_RECORDS && (found = group_reader_next(reader, least)) != NULL; i++)
		use_record(pool, &found->record);
}

/* Twice, so that each has an earlier one of its kind to be merged with. */
static void
add_record(MemPool *pool, HFileWriter *writer, int *count, MetadataRecord record)
{
	ByteBuf value = buf_new(pool);

	metadata_record_encode(&record, &value);
	for (int i = 0; i < 2; i++)
		hfile_writer_add(writer, slice_of_text(pool_printf(pool, "%03d", (*count)++)),
						 buf_slice(&value));
}

static Slice
sample_file(MemPool *pool)
{
	static const uint8_t zeros[sizeof(int64_t)];
	ByteBuf content = buf_new(pool);
	OutputFile *output = output_to_memory(pool, &content);
	HFileWriter *writer = hfile_writer_create(pool, output, metadata_record_schema);
	ListedName names[] = {{slice_of_text("a"), 1, false}, {slice_of_text("b"), 0, true}};
	int count = 0;

	add_record(pool, writer, &count, (MetadataRecord){RECORD_FILES, .listing = {names, 2}});
	add_record(pool, writer, &count,
			   (MetadataRecord){RECORD_KEY_PLACE,
								.place = key_place_of((FileGroupName){"p", "an id"}, 1)});
	for (size_t i = 0; i < 2 * COUNT_OF(types); i++)
	{
		MetadataRecord record = {RECORD_COLUMN_STATS,
								 .stats = {names[0].name, names[1].name, .values = 2}};
		ValueType type = types[i / 2];
		Slice bound = slice_of(zeros, value_width(type));

		stats_set_type(pool, &record.stats, type, i % 2 == 0 ? STATS_V1 : STATS_V2);
		fuzz_require(stats_set_bounds(pool, &record.stats, type, bound, bound), "zero is a bound");
		add_record(pool, writer, &count, record);
	}
	hfile_writer_finish(writer);
	output_finish(output);
	return buf_slice(&content);
}

static void
read_sample(MemPool *pool)
{
	const char *path = fuzz_store(pool, "sample", sample_file(pool));
	HFileWork work = {codec_contexts_create(pool), 0};
	HFileReader *file = hfile_open(pool, &work, path, 0, HFILE_TO_THE_END);
	const MetadataRecord *older = NULL;
	Slice schema;

	if (!hfile_info(file, INFO_SCHEMA, &schema))
		return;

	RecordDecoder *decoder = record_decoder_create(pool, schema, path);

	for (const HFileCell *at = hfile_seek(file, slice_of_text("")); at != NULL;
		 at = hfile_next(file))
	{
		MetadataRecord *record = POOL_NEW(pool, MetadataRecord);

		*record = metadata_record_decode(pool, decoder, slice_copy(pool, at->value));
		older = metadata_record_merge(pool, older, record, path) && older == NULL ? record : NULL;
		use_record(pool, record);
	}
}

void
fuzz_one(MemPool *pool, Slice input)
{
	TableConfig config = fuzz_config(9);

	fuzz_block_edits = (Slice){0};
	if (input.size > 0 && input.data[0] == '{')
	{
		config.has_part[PART_COLUMN_STATS] = config.has_part[PART_RECORD_INDEX] = true;
		(void) fuzz_store(pool, DEFINITIONS_FILE, input);
		(void) index_definitions_read(pool, &config);
	}
	else if (input.size >= HFILE_TRAILER_SIZE)
		read_group(pool, input);
	else
	{
		fuzz_block_edits = input;
		read_sample(pool);
	}
}
