/*
 * Files and folders, wherever they are kept. Every call goes through the method table that the
 * path selects (storage/backend.h), and fails with the path and the cause.
 */
#pragma once

#include "base/bytes.h"

/* While *enabled is false, as under PostgreSQL's fsync = off, nothing is made durable. */
void storage_follow_fsync_setting(const bool *enabled);

/*
 * Until the pool ends, no file has more than a few megabytes on their way to the disk, behind which
 * another process's fsync() would have to wait. Call it while no thread writes.
 */
void storage_pace_writes(MemPool *pool);

/*
 * Whether the path is in an object store. There a new file shows only once it is finished, and only
 * then fails if it exists. A folder is there only while it holds a file, or is kept. A rename is a
 * copy and then a removal, so a failure can leave both names.
 */
bool storage_is_remote(const char *path);

/* Files are closed with their pool. */
typedef struct InputFile InputFile;
typedef struct OutputFile OutputFile;

InputFile *storage_open(MemPool *pool, const char *path);

/* NULL if there is no such file. */
InputFile *storage_try_open(MemPool *pool, const char *path);

/* A range of an open file, as a file of its own. */
InputFile *input_part(MemPool *pool, const InputFile *whole, uint64_t offset, uint64_t size);

const char *input_path(const InputFile *file);
uint64_t input_size(const InputFile *file);

/* Two open files with the same stamp have the same content. */
typedef struct FileStamp
{
	uint64_t facts[5];
} FileStamp;

/* False for a part, and for a file so new that another change might leave its stamp as it is. */
bool input_stamp(const InputFile *file, FileStamp *stamp);

/* A range that leaves the file is reported as damage. Safe on several threads at once. */
void input_read(const InputFile *file, uint64_t offset, void *to, size_t size);

/* Advises that all of this range is about to be read. */
void input_expect(const InputFile *file, uint64_t offset, uint64_t size);

/* Advises that a whole file's bytes before `end` are not worth keeping in memory. */
void input_evict(const InputFile *file, uint64_t end);

/*
 * Fails with SQLSTATE_DUPLICATE_FILE if the file exists. Writes are buffered. In a folder that is
 * shared with its group, new files and folders get the folder's permissions.
 */
OutputFile *storage_create(MemPool *pool, const char *path);

/* A file that is only a buffer, which has it all once it is finished. */
OutputFile *output_to_memory(MemPool *pool, ByteBuf *content);

void output_write(OutputFile *file, const void *data, size_t size);

/* Appends a range of another file, by the cheapest means that the storage has. */
void output_copy(OutputFile *file, const InputFile *from, uint64_t offset, uint64_t size);

uint64_t output_position(const OutputFile *file);

/* Makes the content durable, and closes. The name is durable after storage_sync_folder(). */
void output_finish(OutputFile *file);

/*
 * The same in two steps, for many small files: once all are on their way to the disk, the first
 * sync leaves little to do for the others.
 */
void output_close(OutputFile *file);
void storage_sync_file(const char *path);

/* False if there is no such file. A zero byte follows the content. */
bool storage_read_file(MemPool *pool, const char *path, Slice *content);

/* For an object store: the same, and a token that changes whenever the content does. */
bool storage_read_version(MemPool *pool, const char *path, Slice *content, const char **version);

/* There, writes the file if it still has that version, or for NULL if it is still absent. */
bool storage_try_swap(const char *path, Slice content, const char *version);

/* Writes all of a file that storage_read_file() has to take, and finishes it. */
void output_finish_with(OutputFile *file, Slice content);

/* storage_create() and that in one. */
void storage_write_file(const char *path, Slice content);

typedef struct FolderEntry
{
	const char *name;
	bool is_folder; /* or a link to one */
	bool is_link;
} FolderEntry;

typedef struct FolderListing
{
	FolderEntry *entries; /* sorted by name */
	size_t count;
} FolderListing;

/* A folder that does not exist is empty. */
FolderListing storage_list(MemPool *pool, const char *folder);

/* The same in no particular order, which is quicker. */
FolderListing storage_list_unsorted(MemPool *pool, const char *folder);

/*
 * In an object store, lists the tree in one request. Until the pool ends or anything fails, this
 * thread then finds its files as they were, and must not change them. Does nothing elsewhere, or if
 * the tree is large.
 */
void storage_survey(MemPool *pool, const char *folder);

/* From here on, every answer is fresh again. The host calls it after errors of its own. */
void storage_end_survey(void);

bool storage_exists(const char *path);
bool storage_is_folder(const char *path);

/* Milliseconds since the file last changed. False if there is no such file. */
bool storage_age(const char *path, int64_t *milliseconds);

/* Makes the file's age 0, if it is there. */
void storage_touch(const char *path);

/* Does nothing where the storage has no permissions. */
void storage_make_read_only(const char *path);

/*
 * Gives `to` the content of the small file `from`, atomically where the storage can, and with an
 * age of 0. False if `to` exists: of any callers that race, one alone succeeds.
 */
bool storage_try_clone(const char *from, const char *to);

/* Makes the folder and any missing above it, durably. */
void storage_make_folder(const char *path);

/* The same for one that other engines expect even while it is empty. */
void storage_keep_folder(const char *path);

void storage_sync_folder(const char *path);

/* Atomic; replaces a file already at `to`. */
void storage_rename(const char *from, const char *to);

/* The same for a small file and a name that is new. An object store makes sure that it is. */
void storage_publish(const char *from, const char *to);

/* What is already gone is no error. Symbolic links are removed, never followed. */
void storage_remove(const char *path);
void storage_remove_tree(const char *path);

/* Removes a folder only if it is empty. */
void storage_remove_empty_folder(const char *path);
