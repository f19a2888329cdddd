/* Checking a path, and passing the call to its kind of storage. open_files.c has the rest. */
#include "storage/storage.h"

#include <stdlib.h>

#include "base/scratch.h"
#include "base/size_limits.h"
#include "storage/backend.h"
#include "storage/path.h"
#include "storage/roots.h"
#include "storage/s3/survey.h"

#define METADATA_BYTES "bytes in a metadata file"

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

const StorageBackend *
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
		uint64_t size = input_size(file);

		require_within_limit(path, METADATA_BYTES, size, MAX_METADATA_BYTES);

		uint8_t *data = pool_alloc(pool, size + 1);

		input_read(file, 0, data, size);
		data[size] = '\0';
		*content = slice_of(data, size);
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
