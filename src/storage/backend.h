/*
 * What a kind of storage provides. Its callers add range checks, buffering and sorting, so the
 * methods need none. Unless noted, each does what the call of that name in storage.h promises.
 */
#pragma once

#include "storage/storage.h"

typedef struct StorageBackend
{
	/* Handles are the backend's own, and belong to the pool. NULL if there is no such file. */
	void *(*open)(MemPool *pool, const char *path, uint64_t *size);
	bool (*stamp)(const void *input, FileStamp *stamp);
	void (*read)(const void *input, uint64_t offset, void *to, size_t size);
	void (*expect)(const void *input, uint64_t offset, uint64_t size);
	void (*evict)(const void *input, uint64_t end);

	/* These two are NULL where files have no versions. The first takes NULL for `version`. */
	bool (*read_whole)(MemPool *pool, const char *path, Slice *content, const char **version);
	bool (*try_swap)(const char *path, Slice content, const char *version);

	void *(*create)(MemPool *pool, const char *path);
	void (*write)(void *output, const void *data, size_t size);

	/* Appends as much of a range as it cheaply can, perhaps nothing, and returns how much. */
	uint64_t (*copy)(void *output, const void *input, uint64_t offset, uint64_t size);
	void (*finish)(void *output);
	void (*close)(void *output);
	void (*sync_file)(const char *path);

	/* In any order. */
	FolderListing (*list)(MemPool *pool, const char *folder);
	bool (*exists)(const char *path);
	bool (*is_folder)(const char *path);
	bool (*age)(const char *path, int64_t *milliseconds);
	void (*touch)(const char *path);
	void (*make_read_only)(const char *path);
	bool (*try_clone)(const char *from, const char *to);

	void (*make_folder)(const char *path);
	void (*keep_folder)(const char *path);
	void (*sync_folder)(const char *path);
	void (*rename)(const char *from, const char *to);
	void (*publish)(const char *from, const char *to);
	void (*remove)(const char *path);
	void (*remove_tree)(const char *path);
	void (*remove_empty_folder)(const char *path);
} StorageBackend;

extern const StorageBackend local_storage;
extern const StorageBackend s3_storage;

/* Fails if the path leaves its root (storage/roots.h), or no kind of storage serves it. */
const StorageBackend *backend_of(const char *path);

_Noreturn void fail_exists(const char *path);
