/* What every kind of storage shares: choosing the backend, range checks and buffering. */
#include "storage/storage.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/scratch.h"
#include "base/size_limits.h"
#include "storage/backend.h"
#include "storage/roots.h"
#include "storage/s3/store.h"
#include "storage/s3/survey.h"

#define METADATA_BYTES "bytes in a metadata file"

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

void
fail_exists(const char *path)
{
	fail(SQLSTATE_DUPLICATE_FILE, "could not create file \"%s\": File exists", path);
}

bool
storage_is_remote(const char *path)
{
	return path_is_in_bucket(path);
}

static const StorageBackend *
choose_backend(const char *path)
{
	if (path_is_in_bucket(path))
		return &s3_storage;
	if (path[0] != '/' && strstr(path, "://") != NULL)
		fail_with_hint(SQLSTATE_NOT_SUPPORTED, "Use a folder on a local file system, or s3://.",
					   "the storage of \"%s\" is not supported", path);
	return &local_storage;
}

static const StorageBackend *
backend_of(const char *path)
{
	roots_check(path);
	return choose_backend(path);
}

/* For a call that acts on the name itself, even if that is a symbolic link. */
static const StorageBackend *
backend_of_name(const char *path)
{
	roots_check_parent(path);
	return choose_backend(path);
}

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

void
storage_sync_file(const char *path)
{
	backend_of(path)->sync_file(path);
}

bool
storage_read_version(MemPool *pool, const char *path, Slice *content, const char **version)
{
	return backend_of(path)->read_whole(pool, path, content, version);
}

bool
storage_try_swap(const char *path, Slice content, const char *version)
{
	return backend_of(path)->try_swap(path, content, version);
}

bool
storage_read_file(MemPool *pool, const char *path, Slice *content)
{
	if (storage_is_remote(path))
		return storage_read_version(pool, path, content, NULL);

	/* The file has a pool of its own, so that reading many leaves none open. */
	MemPool *file_pool = pool_create(pool);
	InputFile *file = storage_try_open(file_pool, path);
	bool found = file != NULL;

	if (found)
	{
		require_within_limit(path, METADATA_BYTES, file->size, MAX_METADATA_BYTES);

		uint8_t *data = pool_alloc(pool, file->size + 1);

		input_read(file, 0, data, file->size);
		data[file->size] = '\0';
		*content = slice_of(data, file->size);
	}
	pool_destroy(file_pool);
	return found;
}

typedef struct WholeFile
{
	const char *path;
	Slice content;
} WholeFile;

static void
write_whole_file(MemPool *pool, void *arg)
{
	const WholeFile *whole = arg;
	const StorageBackend *backend = backend_of(whole->path);
	void *handle = backend->create(pool, whole->path);

	backend->write(handle, whole->content.data, whole->content.size);
	backend->finish(handle);
}

void
output_finish_with(OutputFile *file, Slice content)
{
	require_within_limit(NULL, METADATA_BYTES, content.size, MAX_METADATA_BYTES);
	output_write(file, content.data, content.size);
	output_finish(file);
}

void
storage_write_file(const char *path, Slice content)
{
	require_within_limit(NULL, METADATA_BYTES, content.size, MAX_METADATA_BYTES);
	with_scratch_pool(write_whole_file, &(WholeFile){path, content});
}

static int
compare_entries(const void *a, const void *b)
{
	return strcmp(((const FolderEntry *) a)->name, ((const FolderEntry *) b)->name);
}

FolderListing
storage_list_unsorted(MemPool *pool, const char *folder)
{
	return backend_of(folder)->list(pool, folder);
}

FolderListing
storage_list(MemPool *pool, const char *folder)
{
	FolderListing listing = storage_list_unsorted(pool, folder);

	if (listing.count > 1)
		qsort(listing.entries, listing.count, sizeof(FolderEntry), compare_entries);
	return listing;
}

void
storage_survey(MemPool *pool, const char *folder)
{
	if (storage_is_remote(folder))
		survey_begin(pool, folder);
}

void
storage_end_survey(void)
{
	survey_end();
}

bool
storage_exists(const char *path)
{
	return backend_of(path)->exists(path);
}

bool
storage_is_folder(const char *path)
{
	return backend_of(path)->is_folder(path);
}

bool
storage_age(const char *path, int64_t *milliseconds)
{
	return backend_of(path)->age(path, milliseconds);
}

void
storage_touch(const char *path)
{
	backend_of(path)->touch(path);
}

void
storage_make_read_only(const char *path)
{
	backend_of(path)->make_read_only(path);
}

bool
storage_try_clone(const char *from, const char *to)
{
	roots_check(from);
	return backend_of(to)->try_clone(from, to);
}

void
storage_make_folder(const char *path)
{
	backend_of(path)->make_folder(path);
}

void
storage_keep_folder(const char *path)
{
	backend_of(path)->keep_folder(path);
}

void
storage_sync_folder(const char *path)
{
	backend_of(path)->sync_folder(path);
}

void
storage_rename(const char *from, const char *to)
{
	roots_check_parent(to);
	backend_of_name(from)->rename(from, to);
}

void
storage_publish(const char *from, const char *to)
{
	roots_check_parent(to);
	backend_of_name(from)->publish(from, to);
}

void
storage_remove(const char *path)
{
	backend_of_name(path)->remove(path);
}

void
storage_remove_tree(const char *path)
{
	backend_of_name(path)->remove_tree(path);
}

void
storage_remove_empty_folder(const char *path)
{
	backend_of_name(path)->remove_empty_folder(path);
}
