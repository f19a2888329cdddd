/* From version 8, the file _version_ numbers the manifest that lists the archive's parts. */
#pragma once

#include "hudi/timeline/archive_format.h"

typedef struct ArchiveManifest
{
	long number; /* 0 if there is none */
	ArchiveParts list;
} ArchiveManifest;

ArchiveManifest archive_manifest_read(MemPool *pool, const char *folder);

/*
 * Under Hudi's lock. Durably makes it the current one, and removes the files that none of the last
 * few names. `draft` is a free path.
 */
void archive_manifest_write(MemPool *pool, const char *folder, const ArchiveManifest *manifest,
							const char *draft);

const char *archive_part_name(MemPool *pool, const ArchivePart *part);
