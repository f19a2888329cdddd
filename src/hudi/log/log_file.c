/* The blocks of a log file. */
#include "hudi/log/log_file.h"

#include <inttypes.h>
#include <strings.h>

#include "base/size_limits.h"

#define LEAD_SIZE (LOG_MAGIC_SIZE + sizeof(uint64_t))

#define HEADER_READ_AHEAD (16 * KILOBYTE)
#define CONTENT_READ_AHEAD MEGABYTE

static _Noreturn void
refuse_unknown(const char *path, const char *what, uint32_t number)
{
	fail(SQLSTATE_NOT_SUPPORTED, "log file \"%s\" has a block with the unknown %s %" PRIu32, path,
		 what, number);
}

/* Reads up to the content, and returns its size. The stream must end where the block does. */
static uint64_t
read_head(MemPool *pool, LogStream *stream, OpenLogBlock *block)
{
	log_stream_skip(stream, LEAD_SIZE);

	uint32_t version = log_stream_int(stream);
	uint32_t type = log_stream_int(stream);

	if (version != LOG_FORMAT_VERSION)
		refuse_unknown(block->path, "format version", version);
	if (type >= LOG_BLOCK_TYPE_COUNT || type == LOG_CORRUPT)
		refuse_unknown(block->path, "type", type);
	block->type = (LogBlockType) type;
	for (uint32_t left = log_stream_int(stream); left > 0; left--)
	{
		uint32_t key = log_stream_int(stream);
		uint32_t size = log_stream_int(stream);

		/* One that runs past its block is damage. */
		if (size <= log_stream_left(stream))
			require_within_limit(block->path, "bytes in a log block's header", size,
								 MAX_FOOTER_BYTES);

		Slice value = log_stream_take(stream, size);

		if (key >= LOG_HEADER_KEY_COUNT)
			refuse_unknown(block->path, "header key", key);
		if (block->header[key] != NULL)
			fail_damaged(block->path, "a log block has header key %" PRIu32 " twice", key);
		block->header[key] = pool_strndup(pool, value.data, value.size);
	}
	return log_stream_long(stream);
}

OpenLogBlock *
log_block_open(MemPool *pool, const LogBlock *block)
{
	OpenLogBlock *open = POOL_NEW(pool, OpenLogBlock);
	LogStream *stream = &open->content;

	open->path = block->file->path;
	*stream = log_stream_open(pool, storage_open(pool, open->path), block->start, block->end,
							  CONTENT_READ_AHEAD);

	uint64_t size = read_head(pool, stream, open);

	stream->end = stream->position + LESSER(size, log_stream_left(stream));
	return open;
}

bool
log_block_is_partial(const OpenLogBlock *block)
{
	const char *flag = block->header[LOG_IS_PARTIAL];

	return flag != NULL && strcasecmp(flag, "true") == 0;
}

/* Like Hudi, this takes a rest that is shorter than the magic for the end of the file. */
static bool
is_at_magic_or_end(LogStream *stream)
{
	Slice next = log_stream_peek(stream, LOG_MAGIC_SIZE);

	return next.size < LOG_MAGIC_SIZE || memcmp(next.data, LOG_MAGIC, LOG_MAGIC_SIZE) == 0;
}

/* Whether the block's two sizes agree and another block or the end follows. If so, moves there. */
static bool
pass_frame(LogStream *stream)
{
	if (log_stream_left(stream) < LEAD_SIZE)
		return false;
	log_stream_skip(stream, LOG_MAGIC_SIZE);

	uint64_t size = log_stream_long(stream);

	if (size < sizeof(uint64_t) || size > log_stream_left(stream))
		return false;
	log_stream_skip(stream, size - sizeof(uint64_t));
	return log_stream_long(stream) == size + LOG_MAGIC_SIZE && is_at_magic_or_end(stream);
}

static void
skip_to_magic(LogStream *stream)
{
	for (;;)
	{
		Slice part = log_stream_peek(stream, CONTENT_READ_AHEAD);
		const uint8_t *magic = memmem(part.data, part.size, LOG_MAGIC, LOG_MAGIC_SIZE);

		if (magic != NULL || part.size == log_stream_left(stream))
		{
			log_stream_skip(stream, magic != NULL ? (size_t) (magic - part.data) : part.size);
			return;
		}
		log_stream_skip(stream, part.size - LOG_MAGIC_SIZE);
	}
}

static InstantTime
header_instant(const OpenLogBlock *block, LogHeaderKey key)
{
	InstantTime time;

	if (block->header[key] == NULL ||
		!instant_parse_suffixed(slice_of_text(block->header[key]), &time))
		fail_damaged(block->path, "a log block's header lacks a valid instant");
	return time;
}

typedef struct Describing
{
	MemPool *scratch;
	LogStream *stream; /* over the block alone */
	OpenLogBlock head;
	uint64_t content_size;
} Describing;

static void
try_head(void *arg)
{
	Describing *work = arg;

	work->content_size = read_head(work->scratch, work->stream, &work->head);
}

/* A torn block usually still says which write it belongs to. */
static void
describe_corrupt(Describing *work, LogBlock *block)
{
	Failure failure;

	if (!attempt(try_head, work, &failure) &&
		strcmp(failure.sqlstate, SQLSTATE_DATA_CORRUPTED) != 0 &&
		strcmp(failure.sqlstate, SQLSTATE_LIMIT_EXCEEDED) != 0 &&
		strcmp(failure.sqlstate, SQLSTATE_NOT_SUPPORTED) != 0)
		fail_again(&failure);

	const char *instant = work->head.header[LOG_INSTANT];

	block->type = LOG_CORRUPT;
	if (instant == NULL || !instant_parse_suffixed(slice_of_text(instant), &block->time))
		block->time = (InstantTime){0};
}

static void
require_footer(LogStream *stream)
{
	for (uint32_t left = log_stream_int(stream); left > 0; left--)
	{
		(void) log_stream_int(stream);
		log_stream_skip(stream, log_stream_int(stream));
	}
	if (log_stream_left(stream) != sizeof(uint64_t))
		fail_damaged(input_path(stream->file),
					 "the parts of a log block do not add up to its size");
}

static void
describe_sound(MemPool *pool, Describing *work, LogBlock *block)
{
	const char *const *header = work->head.header;

	try_head(work);
	log_stream_skip(work->stream, work->content_size);
	require_footer(work->stream);
	block->type = work->head.type;
	block->time = header_instant(&work->head, LOG_INSTANT);
	if (block->type == LOG_COMMAND)
	{
		if (header[LOG_COMMAND_TYPE] == NULL ||
			strcmp(header[LOG_COMMAND_TYPE], LOG_ROLLBACK_COMMAND) != 0)
			fail(SQLSTATE_NOT_SUPPORTED, "log file \"%s\" has a command other than a rollback",
				 block->file->path);
		block->rolls_back = header_instant(&work->head, LOG_TARGET_INSTANT);
	}
	if (header[LOG_POSITIONS] != NULL && header[LOG_POSITIONS_BASE] != NULL &&
		header[LOG_POSITIONS_BASE][0] != '\0')
		block->positions_base = header_instant(&work->head, LOG_POSITIONS_BASE);
	else if (header[LOG_POSITIONS] != NULL && instant_is_set(block->file->writer))
		block->positions_base = block->file->time; /* at version 6 only the name can tell */
	block->is_partial = log_block_is_partial(&work->head);
	if (header[LOG_COMPACTED_INSTANTS] != NULL)
		block->compacted_instants = pool_printf(pool, ",%s,", header[LOG_COMPACTED_INSTANTS]);
}

/* Leaves the stream at the next block. */
static LogBlock
read_block(MemPool *pool, MemPool *scratch, const LogFile *file, LogStream *stream)
{
	uint64_t file_end = stream->end;
	LogBlock block = {.file = file, .start = stream->position};
	Describing work = {.scratch = scratch, .stream = stream, .head.path = file->path};
	bool is_sound = pass_frame(stream);

	if (!is_sound)
	{
		stream->position = block.start + LOG_MAGIC_SIZE;
		skip_to_magic(stream);
	}
	block.end = stream->end = stream->position;
	stream->position = block.start;
	if (is_sound)
		describe_sound(pool, &work, &block);
	else
		describe_corrupt(&work, &block);
	stream->position = block.end;
	stream->end = file_end;
	return block;
}

void
log_file_list_blocks(MemPool *pool, const LogFile *file, LogBlocks *list)
{
	MemPool *file_pool = pool_create(pool);
	MemPool *scratch = pool_create(file_pool);

	const InputFile *input = storage_open(file_pool, file->path);
	LogStream stream = log_stream_open(file_pool, input, 0, input_size(input), HEADER_READ_AHEAD);

	if (stream.end < file->bytes)
		fail_damaged(file->path, "it has %" PRIu64 " bytes, but its commit recorded %" PRIu64,
					 stream.end, file->bytes);
	if (!is_at_magic_or_end(&stream))
		fail_damaged(file->path, "it does not start with a log block");
	while (log_stream_left(&stream) >= LOG_MAGIC_SIZE)
	{
		LogBlock block = read_block(pool, scratch, file, &stream);

		*POOL_PUSH(pool, list->blocks, list->count) = block;
		pool_reset(scratch);
	}
	pool_destroy(file_pool);
}

bool
log_is_from(MemPool *parent, const char *path, InstantTime time)
{
	MemPool *pool = pool_create(parent);
	LogBlocks list = {0};
	size_t own = 0;
	size_t others = 0;

	log_file_list_blocks(pool, &(LogFile){.path = path}, &list);
	for (const LogBlock *block = list.blocks; block < list.blocks + list.count; block++)
	{
		bool is_own = instant_compare(block->time, time) == 0;

		own += is_own;
		others += !is_own && instant_is_set(block->time);
	}
	pool_destroy(pool);
	if (own > 0 && others > 0)
		fail_with_hint(
			SQLSTATE_NOT_SUPPORTED, "Let the engine that began it roll it back.",
			"cannot roll back failed write %s: it shares log file \"%s\" with other writes",
			time.text, path);
	return own > 0;
}
