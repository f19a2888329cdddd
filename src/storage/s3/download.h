/* Reading ranges of an object, through the block cache. These are methods of the backend. */
#pragma once

#include <stdatomic.h>

#include "storage/s3/block_cache.h"
#include "storage/storage.h"

typedef struct Download
{
	const char *path;
	const char *etag; /* every range must come from this version */
	uint64_t size;
	ObjectName name;
	atomic_uint *misses; /* reads that needed a request; NULL unless it is open */
} Download;

void *download_open(MemPool *pool, const char *path, uint64_t *size);
bool download_stamp(const void *input, FileStamp *stamp);
void download_read(const void *input, uint64_t offset, void *to, size_t size);
void download_expect(const void *input, uint64_t offset, uint64_t size);
bool download_whole(MemPool *pool, const char *path, Slice *content, const char **version);
