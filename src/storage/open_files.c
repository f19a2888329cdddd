/* Open files in any kind of storage: range checks for reading, and buffering for writing. */
#include <inttypes.h>

#include "storage/backend.h"

/*
 * Writes end at multiples of this where they can, so that the kernel caches them in large pieces.
 */
#define OUTPUT_BUFFER_SIZE (256 * KILOBYTE)

/* Below this, a flush and a call to the backend cost more than a trip through the buffer. */
#define SMALLEST_BACKEND_COPY (64 * KILOBYTE)

struct InputFile
{
	const StorageBackend *backend;
	void *handle;
	const char *path;
	bool is_part;
	uint64_t start;
	uint64_t size;
};

struct OutputFile
{
	const StorageBackend *backend;
	void *handle;
	uint64_t position; /* counts what is buffered */
	uint8_t *buffer;
	size_t buffered;
	bool copies_in_vain; /* the backend has declined */
};

InputFile *
storage_try_open(MemPool *pool, const char *path)
{
	InputFile *file = POOL_NEW(pool, InputFile);

	file->backend = backend_of(path);
	file->path = pool_strdup(pool, path);
	file->handle = file->backend->open(pool, file->path, &file->size);
	return file->handle != NULL ? file : NULL;
}

InputFile *
storage_open(MemPool *pool, const char *path)
{
	InputFile *file = storage_try_open(pool, path);

	if (file == NULL)
		fail(SQLSTATE_UNDEFINED_FILE, "could not open file \"%s\": No such file or directory",
			 path);
	return file;
}

const char *
input_path(const InputFile *file)
{
	return file->path;
}

uint64_t
input_size(const InputFile *file)
{
	return file->size;
}

bool
input_stamp(const InputFile *file, FileStamp *stamp)
{
	return !file->is_part && file->backend->stamp(file->handle, stamp);
}

static void
require_range(const InputFile *file, uint64_t offset, uint64_t size)
{
	if (offset > file->size || size > file->size - offset)
		fail_damaged(file->path,
					 "%" PRIu64 " bytes at offset %" PRIu64 " lie outside its %" PRIu64 " bytes",
					 size, offset, file->size);
}

InputFile *
input_part(MemPool *pool, const InputFile *whole, uint64_t offset, uint64_t size)
{
	InputFile *part = POOL_NEW(pool, InputFile);

	require_range(whole, offset, size);
	*part = *whole;
	part->is_part = true;
	part->start += offset;
	part->size = size;
	return part;
}

void
input_read(const InputFile *file, uint64_t offset, void *to, size_t size)
{
	require_range(file, offset, size);
	file->backend->read(file->handle, file->start + offset, to, size);
}

void
input_expect(const InputFile *file, uint64_t offset, uint64_t size)
{
	require_range(file, offset, size);
	file->backend->expect(file->handle, file->start + offset, size);
}

void
input_evict(const InputFile *file, uint64_t end)
{
	file->backend->evict(file->handle, end);
}

OutputFile *
storage_create(MemPool *pool, const char *path)
{
	OutputFile *file = POOL_NEW(pool, OutputFile);

	file->backend = backend_of(path);
	file->buffer = pool_resize(pool, NULL, OUTPUT_BUFFER_SIZE);
	file->handle = file->backend->create(pool, pool_strdup(pool, path));
	return file;
}

static void
write_to_memory(void *output, const void *data, size_t size)
{
	buf_append(output, data, size);
}

static uint64_t
copy_nothing(void *output, const void *input, uint64_t offset, uint64_t size)
{
	return 0;
}

static void
end_nothing(void *output)
{
}

OutputFile *
output_to_memory(MemPool *pool, ByteBuf *content)
{
	static const StorageBackend memory = {.write = write_to_memory,
										  .copy = copy_nothing,
										  .finish = end_nothing,
										  .close = end_nothing};
	OutputFile *file = POOL_NEW(pool, OutputFile);

	file->backend = &memory;
	file->buffer = pool_resize(pool, NULL, OUTPUT_BUFFER_SIZE);
	file->handle = content;
	return file;
}

static void
flush_buffer(OutputFile *file)
{
	file->backend->write(file->handle, file->buffer, file->buffered);
	file->buffered = 0;
}

/* How much of `size` the buffer takes before it is due to be flushed. */
static size_t
buffer_step(const OutputFile *file, uint64_t size)
{
	return LESSER(size, OUTPUT_BUFFER_SIZE - file->position % OUTPUT_BUFFER_SIZE);
}

static void
note_buffered(OutputFile *file, size_t step)
{
	file->buffered += step;
	file->position += step;
	if (file->position % OUTPUT_BUFFER_SIZE == 0)
		flush_buffer(file);
}

void
output_write(OutputFile *file, const void *data, size_t size)
{
	for (size_t done = 0, step; done < size; done += step)
	{
		const uint8_t *from = (const uint8_t *) data + done;

		step = buffer_step(file, size - done);
		if (step == OUTPUT_BUFFER_SIZE)
		{
			file->backend->write(file->handle, from, step);
			file->position += step;
			continue;
		}
		copy_bytes(file->buffer + file->buffered, from, step);
		note_buffered(file, step);
	}
}

void
output_copy(OutputFile *file, const InputFile *from, uint64_t offset, uint64_t size)
{
	uint64_t done = 0;

	require_range(from, offset, size);
	if (size >= SMALLEST_BACKEND_COPY && from->backend == file->backend && !file->copies_in_vain)
	{
		flush_buffer(file);
		done = file->backend->copy(file->handle, from->handle, from->start + offset, size);
		file->position += done;
		file->copies_in_vain = done == 0;
	}
	for (size_t step; done < size; done += step)
	{
		step = buffer_step(file, size - done);
		input_read(from, offset + done, file->buffer + file->buffered, step);
		note_buffered(file, step);
	}
}

uint64_t
output_position(const OutputFile *file)
{
	return file->position;
}

static void
end_output(OutputFile *file, void (*end)(void *output))
{
	flush_buffer(file);
	end(file->handle);
	pool_release(file->buffer);
	file->buffer = NULL;
}

void
output_finish(OutputFile *file)
{
	end_output(file, file->backend->finish);
}

void
output_close(OutputFile *file)
{
	end_output(file, file->backend->close);
}
