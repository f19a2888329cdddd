/* Reads a range of a log file from front to back, through a window. Numbers are big-endian. */
#pragma once

#include "storage/storage.h"

typedef struct LogStream
{
	const InputFile *file;
	uint64_t position;
	uint64_t end;
	size_t read_ahead;
	ByteBuf window;
	uint64_t window_start;
} LogStream;

/* `position` may be set at will, up to `end`. */
LogStream log_stream_open(MemPool *pool, const InputFile *file, uint64_t position, uint64_t end,
						  size_t read_ahead);

static inline uint64_t
log_stream_left(const LogStream *stream)
{
	return stream->end - stream->position;
}

/* The next `size` bytes, or all that are left if those are fewer. They last until the next call. */
Slice log_stream_peek(LogStream *stream, uint64_t size);

/* These move on, and report damage if the range ends first. */
void log_stream_skip(LogStream *stream, uint64_t size);
Slice log_stream_take(LogStream *stream, uint64_t size);
uint32_t log_stream_int(LogStream *stream);
uint64_t log_stream_long(LogStream *stream);
