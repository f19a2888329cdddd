/* Writing an object, in parts if it is large. These are methods of the backend. */
#pragma once

#include "base/bytes.h"

void *upload_create(MemPool *pool, const char *path);
void upload_write(void *output, const void *data, size_t size);
uint64_t upload_copy(void *output, const void *input, uint64_t offset, uint64_t size);

/* Only now does the object show, or turn out to exist already. */
void upload_finish(void *output);
