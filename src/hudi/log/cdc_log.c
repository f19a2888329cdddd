/* Hudi's change logs. Readers take a record's fields by position, and its images by name. */
#include "hudi/log/cdc_log.h"

#include <inttypes.h>

#include "avro/value_write.h"
#include "hudi/timeline/models.h"

/* The branches of an optional field. */
#define ABSENT 0
#define PRESENT 1

struct CdcFormat
{
	CdcMode mode;
	InstantTime time;
	const char *avro;
	const AvroSchema *image;
	const Field *fields; /* of an image, which has no meta columns */
};

static const char *
record_schema(MemPool *pool, CdcMode mode, const TableSchema *schema)
{
	const char *fields = MODEL_OPTIONAL("record_key", MODEL_TEXT);

	if (mode == CDC_BEFORE)
		fields = pool_printf(pool, TEXT_FIELD("record_key") MODEL_OPTIONAL("before", "%s"),
							 schema->avro);
	else if (mode == CDC_BEFORE_AFTER)
		fields =
			pool_printf(pool,
						TEXT_FIELD("ts_ms")
							MODEL_OPTIONAL("before", "%s") "," MODEL_OPTIONAL("after", "\"%s\""),
						schema->avro, schema->record_name);

	/* Without a namespace, which the table's record would inherit if it had none of its own. */
	return pool_printf(pool,
					   "{\"type\":\"record\",\"name\":\"%s\",\"fields\":[" TEXT_FIELD("op") "%s]}",
					   mode == CDC_KEY_ONLY ? "Record" : "CDC", fields);
}

const CdcFormat *
cdc_format_create(MemPool *pool, const TableConfig *config, const TableSchema *schema,
				  InstantTime time)
{
	CdcFormat *format = POOL_NEW(pool, CdcFormat);

	for (int column = 0; config->cdc_mode != CDC_KEY_ONLY && column < schema->count; column++)
		if (schema->fields[column].type.kind == KIND_OTHER)
			table_refuse_writing(
				config, COPY_ROWS_HINT,
				pool_printf(pool, "its change logs need column \"%s\", whose type is not supported",
							schema->fields[column].name));
	*format = (CdcFormat){
		.mode = config->cdc_mode,
		.time = time,
		.avro = record_schema(pool, config->cdc_mode, schema),
		.image = avro_schema_parse(pool, slice_of_text(schema->avro), config->location),
		.fields = schema->fields + META_COLUMN_COUNT,
	};
	if (format->image->member_count != (size_t) (schema->count - META_COLUMN_COUNT))
		fail_damaged(config->location, "its Avro schema is inconsistent");
	return format;
}

static void
append_text(ByteBuf *to, Cell text)
{
	avro_write_long(to, text.is_null ? ABSENT : PRESENT);
	if (!text.is_null)
		avro_write_bytes(to, text.bytes);
}

static void
append_image(ByteBuf *to, const CdcFormat *format, const Cell *row)
{
	avro_write_long(to, row == NULL ? ABSENT : PRESENT);
	if (row != NULL)
		avro_write_record(to, format->image, format->fields, row + META_COLUMN_COUNT);
}

void
cdc_log_append(LogWriter *log, const CdcFormat *format, Cell record_key, const Cell *before,
			   const Cell *after)
{
	const char *operation = before == NULL ? "i" : after == NULL ? "d" : "u";

	log_writer_set_kind(log, LOG_CDC, format->avro);

	ByteBuf *to = log_writer_begin_record(log);

	append_text(to, (Cell){.bytes = slice_of_text(operation)});
	append_text(to, format->mode == CDC_BEFORE_AFTER
						? (Cell){.bytes = slice_of_text(format->time.text)}
						: record_key);
	if (format->mode != CDC_KEY_ONLY)
		append_image(to, format, before);
	if (format->mode == CDC_BEFORE_AFTER)
		append_image(to, format, after);
	log_writer_end_record(log);
}

static void
verify_block(MemPool *pool, const LogBlock *block)
{
	const char *path = block->file->path;

	if (block->type != LOG_CDC || instant_compare(block->time, block->file->time) != 0)
		fail_damaged(path,
					 "the block at byte %" PRIu64 " is not a sound one of its commit's changes",
					 block->start);

	OpenLogBlock *open = log_block_open(pool, block);
	LogStream *content = &open->content;

	if (open->header[LOG_SCHEMA] == NULL)
		fail_damaged(path, "a block of changes has no schema");

	const AvroSchema *schema =
		avro_schema_parse(pool, slice_of_text(open->header[LOG_SCHEMA]), path);

	(void) log_stream_int(content); /* the version */
	for (uint32_t left = log_stream_int(content); left > 0; left--)
	{
		AvroReader reader = avro_reader(log_stream_take(content, log_stream_int(content)), path);

		avro_skip(&reader, schema);
		avro_require_end(&reader);
	}
	if (log_stream_left(content) > 0)
		fail_damaged(path, "a block of changes has more records than it counts");
}

void
cdc_log_verify(MemPool *pool, const LogFile *file)
{
	MemPool *scratch = pool_create(pool);
	LogBlocks list = {0};

	log_file_list_blocks(pool, file, &list);
	for (size_t i = 0; i < list.count; i++)
	{
		check_cancel();
		verify_block(scratch, &list.blocks[i]);
		pool_reset(scratch);
	}
	pool_destroy(scratch);
}
