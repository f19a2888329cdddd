/* Nameless scratch files, which vanish with their pool or their process. */
#pragma once

#include "base/bytes.h"

typedef struct TempFile TempFile;

/* The folder is made when first needed. The string must outlive its use here. */
void temp_file_set_folder(const char *folder);

TempFile *temp_file_create(MemPool *pool);
void temp_file_write(TempFile *file, uint64_t offset, const void *data, size_t size);

/* Safe on several threads at once. */
void temp_file_read(const TempFile *file, uint64_t offset, void *to, size_t size);
