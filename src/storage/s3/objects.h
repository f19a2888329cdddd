/* Whole objects: looking at them, and reading, writing, copying and removing them. */
#pragma once

#include "storage/s3/request.h"

/* Each write marks its object with a random number, to know it again if the reply gets lost. */
#define MARK_HEADER "x-amz-meta-write-id"

typedef struct ObjectFacts
{
	uint64_t size;
	const char *etag;
	const char *version; /* what a condition on a write goes by; only from object_get() */
	int64_t age;         /* in milliseconds, by the store's clock, which shows whole seconds */
} ObjectFacts;

/* These three are false if there is no such object. A zero byte follows the content. */
bool object_look(MemPool *pool, const char *path, ObjectFacts *facts);
bool object_get(MemPool *pool, const char *path, size_t most_bytes, Slice *content,
				ObjectFacts *facts);
bool object_copy(MemPool *pool, const char *from, const char *to);

/* False unless the object has this version, or for NULL unless there is none. */
bool object_put_over(MemPool *pool, const char *path, Slice content, const char *version);

void object_put(MemPool *pool, const char *path, Slice content);

const char *object_new_mark(MemPool *pool);
bool object_has_mark(MemPool *pool, const char *path, const char *mark);

/* The value of x-amz-copy-source. */
const char *object_as_source(MemPool *pool, const char *path);

/* What is already gone is no error. */
void objects_remove(MemPool *pool, const char *const *paths, size_t count);

/* Whether the bucket has, or has had, versioning. */
bool bucket_keeps_versions(MemPool *pool, const char *path);
