/* Reading and writing local files. All but the last are methods of the backend. */
#pragma once

#include "storage/storage.h"

void *local_open(MemPool *pool, const char *path, uint64_t *size);
bool local_stamp(const void *input, FileStamp *stamp);
void local_read(const void *input, uint64_t offset, void *to, size_t size);
void local_expect(const void *input, uint64_t offset, uint64_t size);
void local_evict(const void *input, uint64_t end);

void *local_create(MemPool *pool, const char *path);
void local_write(void *output, const void *data, size_t size);
uint64_t local_copy(void *output, const void *input, uint64_t offset, uint64_t size);
void local_finish(void *output);
void local_close(void *output);

/* As local_create(), for a small file. NULL if it exists. */
void *local_try_create(MemPool *pool, const char *path);
