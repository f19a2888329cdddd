/* Writing a log file. log_file.h describes a block, and its readers the content. */
#include "hudi/log/log_writer.h"

#include "avro/binary.h"
#include "base/big_endian.h"
#include "base/size_limits.h"
#include "hudi/log/log_positions.h"

#define CONTENT_VERSION 3

/* Branches of the unions in Hudi's HoodieDeleteRecord. */
#define BRANCH_STRING 1
#define BRANCH_INT 2

struct LogWriter
{
	OutputFile *output;
	InstantTime time;
	LogBlockType type;
	const char *schema;
	bool is_partial;
	InstantTime positions_base;
	InstantTime rolls_back;
	MemPool *header_pool;
	ByteBuf positions; /* uint32s */
	ByteBuf records;   /* of the block that is not yet written */
	uint32_t count;
	size_t record_start;
	ByteBuf frame;
};

LogWriter *
log_writer_create(MemPool *pool, const char *path, InstantTime time)
{
	LogWriter *writer = POOL_NEW(pool, LogWriter);

	*writer = (LogWriter){.output = storage_create(pool, path),
						  .time = time,
						  .header_pool = pool_create(pool),
						  .positions = buf_new(pool),
						  .records = buf_new(pool),
						  .frame = buf_new(pool)};
	return writer;
}

/* Java's int. */
static void
store_int(uint8_t *to, size_t number)
{
	require_within_limit(NULL, "bytes in a log record", number, MAX_LOG_RECORD_BYTES);
	store_big(to, number, sizeof(uint32_t));
}

static void
append_int(ByteBuf *to, size_t number)
{
	store_int(buf_extend(to, sizeof(uint32_t)), number);
}

/* Returns where it lies. */
static size_t
leave_gap(ByteBuf *to, size_t size)
{
	(void) buf_extend(to, size);
	return to->size - size;
}

static void
append_header(LogWriter *writer)
{
	const char *values[LOG_HEADER_KEY_COUNT] = {[LOG_INSTANT] = writer->time.text,
												[LOG_SCHEMA] = writer->schema,
												[LOG_IS_PARTIAL] =
													writer->is_partial ? "true" : NULL};
	size_t count_at = leave_gap(&writer->frame, sizeof(uint32_t));
	size_t count = 0;

	if (writer->type == LOG_COMMAND)
	{
		values[LOG_TARGET_INSTANT] = writer->rolls_back.text;
		values[LOG_COMMAND_TYPE] = LOG_ROLLBACK_COMMAND;
	}

	if (writer->positions.size > 0)
	{
		values[LOG_POSITIONS] = log_positions_format(
			writer->header_pool, (LogPositions){(uint32_t *) writer->positions.data,
												writer->positions.size / sizeof(uint32_t)});
		if (instant_is_set(writer->positions_base))
			values[LOG_POSITIONS_BASE] = writer->positions_base.text;
	}
	for (size_t key = 0; key < LOG_HEADER_KEY_COUNT; key++)
	{
		if (values[key] == NULL)
			continue;
		require_within_limit(NULL, "bytes in a log block's header", strlen(values[key]),
							 MAX_FOOTER_BYTES);
		append_int(&writer->frame, key);
		append_int(&writer->frame, strlen(values[key]));
		buf_append_text(&writer->frame, values[key]);
		count++;
	}
	store_int(writer->frame.data + count_at, count);
	pool_reset(writer->header_pool);
}

/* Deletes are one Avro array after its size. Other records are counted, and have a size each. */
static void
frame_records(LogWriter *writer)
{
	ByteBuf *frame = &writer->frame;

	append_int(frame, CONTENT_VERSION);
	if (writer->type != LOG_DELETES)
	{
		append_int(frame, writer->count);
		return;
	}

	size_t size_at = leave_gap(frame, sizeof(uint32_t));

	avro_write_long(frame, writer->count);
	avro_write_long(&writer->records, 0);
	store_int(frame->data + size_at,
			  frame->size - size_at - sizeof(uint32_t) + writer->records.size);
}

static void
write_block(LogWriter *writer)
{
	ByteBuf *frame = &writer->frame;
	uint8_t tail[sizeof(uint32_t) + sizeof(uint64_t)] = {0}; /* an empty footer, and the size */

	if (writer->count == 0)
		return;
	frame->size = 0;
	buf_append_text(frame, LOG_MAGIC);
	(void) leave_gap(frame, sizeof(uint64_t));
	append_int(frame, LOG_FORMAT_VERSION);
	append_int(frame, writer->type);
	append_header(writer);

	size_t content_size_at = leave_gap(frame, sizeof(uint64_t));

	if (writer->type != LOG_PARQUET && writer->type != LOG_HFILE && writer->type != LOG_COMMAND)
		frame_records(writer);

	size_t content_end = frame->size + writer->records.size;
	size_t size = content_end + sizeof(tail) - sizeof(uint64_t);

	store_big(frame->data + LOG_MAGIC_SIZE, size - LOG_MAGIC_SIZE, sizeof(uint64_t));
	store_big(frame->data + content_size_at, content_end - content_size_at - sizeof(uint64_t),
			  sizeof(uint64_t));
	store_big(tail + sizeof(uint32_t), size, sizeof(uint64_t));
	output_write(writer->output, frame->data, frame->size);
	output_write(writer->output, writer->records.data, writer->records.size);
	output_write(writer->output, tail, sizeof(tail));
	writer->records.size = writer->positions.size = 0;
	writer->count = 0;
}

void
log_writer_set_kind(LogWriter *writer, LogBlockType type, const char *schema)
{
	if (type != writer->type || schema != writer->schema)
		write_block(writer);
	writer->type = type;
	writer->schema = schema;
	writer->is_partial = false;
}

void
log_writer_mark_partial(LogWriter *writer)
{
	writer->is_partial = true;
}

void
log_writer_name_base(LogWriter *writer, InstantTime base)
{
	writer->positions_base = base;
}

void
log_writer_add_position(LogWriter *writer, uint32_t row)
{
	buf_append(&writer->positions, &row, sizeof(row));
}

ByteBuf *
log_writer_begin_record(LogWriter *writer)
{
	if (writer->type != LOG_DELETES)
		writer->record_start = leave_gap(&writer->records, sizeof(uint32_t));
	return &writer->records;
}

void
log_writer_end_record(LogWriter *writer)
{
	ByteBuf *records = &writer->records;

	if (writer->type != LOG_DELETES)
		store_int(records->data + writer->record_start,
				  records->size - writer->record_start - sizeof(uint32_t));
	writer->count++;
	if (records->size >= LOG_BLOCK_BYTES)
		write_block(writer);
}

void
log_writer_add_delete(LogWriter *writer, Slice key, const char *partition)
{
	ByteBuf *to = log_writer_begin_record(writer);

	avro_write_long(to, BRANCH_STRING);
	avro_write_bytes(to, key);
	avro_write_long(to, BRANCH_STRING);
	avro_write_bytes(to, slice_of_text(partition));
	avro_write_long(to, BRANCH_INT);
	avro_write_long(to, 0);
	log_writer_end_record(writer);
}

void
log_writer_add_file(LogWriter *writer, Slice content)
{
	buf_append(&writer->records, content.data, content.size);
	writer->count = 1;
	write_block(writer);
}

void
log_writer_roll_back(LogWriter *writer, InstantTime target)
{
	log_writer_set_kind(writer, LOG_COMMAND, NULL);
	writer->rolls_back = target;
	writer->count = 1;
	write_block(writer);
}

uint64_t
log_writer_finish(LogWriter *writer)
{
	write_block(writer);
	output_finish(writer->output);
	return output_position(writer->output);
}

uint64_t
log_writer_close(LogWriter *writer)
{
	write_block(writer);
	output_close(writer->output);
	return output_position(writer->output);
}
