/* Reads a range of a log file from front to back. */
#include "hudi/log/log_stream.h"

#include "base/big_endian.h"
#include "base/size_limits.h"

LogStream
log_stream_open(MemPool *pool, const InputFile *file, uint64_t position, uint64_t end,
				size_t read_ahead)
{
	LogStream stream = {.file = file,
						.position = position,
						.end = end,
						.read_ahead = read_ahead,
						.window = buf_new(pool)};

	(void) buf_reserve(&stream.window, 1);
	return stream;
}

Slice
log_stream_peek(LogStream *stream, uint64_t size)
{
	ByteBuf *window = &stream->window;

	size = LESSER(size, log_stream_left(stream));
	if (stream->position < stream->window_start ||
		stream->position + size > stream->window_start + window->size)
	{
		size_t wanted = LESSER(size + stream->read_ahead, log_stream_left(stream));

		check_cancel();
		window->size = 0;
		input_read(stream->file, stream->position, buf_reserve(window, wanted), wanted);
		window->size = wanted;
		stream->window_start = stream->position;
	}
	return slice_of(window->data + (stream->position - stream->window_start), size);
}

static void
require_left(const LogStream *stream, uint64_t size)
{
	if (size > log_stream_left(stream))
		fail_damaged(input_path(stream->file), "a log block ends too early, after byte %llu",
					 (unsigned long long) stream->position);
}

void
log_stream_skip(LogStream *stream, uint64_t size)
{
	require_left(stream, size);
	stream->position += size;
}

Slice
log_stream_take(LogStream *stream, uint64_t size)
{
	require_left(stream, size);
	require_within_limit(input_path(stream->file), "bytes in a log record", size,
						 MAX_LOG_RECORD_BYTES);

	Slice bytes = log_stream_peek(stream, size);

	stream->position += size;
	return bytes;
}

uint32_t
log_stream_int(LogStream *stream)
{
	return load_big_u32(log_stream_take(stream, sizeof(uint32_t)).data);
}

uint64_t
log_stream_long(LogStream *stream)
{
	return load_big_u64(log_stream_take(stream, sizeof(uint64_t)).data);
}
