/*
 * The limits on what is read and written, which docs/limits.md states.
 *
 * A reader checks a size before it allocates, and the writer checks the same constant, so that all
 * that is written can be read. Lowering one can therefore shut users out of their tables.
 */
#pragma once

#include "base/bytes.h"

/* A string or bytes, as stored. PostgreSQL can hold no more. */
#define MAX_VALUE_BYTES (1024 * MEGABYTE - 5)

/* A Parquet footer, one chunk's page index, or one value in the header of a log block. */
#define MAX_FOOTER_BYTES (256 * MEGABYTE)

#define MAX_PAGE_HEADER_BYTES (16 * MEGABYTE)

/* A page's body before compression. PostgreSQL's largest value fits, with its levels. */
#define MAX_PAGE_BYTES (1536 * MEGABYTE)

/* With its header, and after a codec that has made it grow. Parquet can express no more. */
#define MAX_STORED_PAGE_BYTES ((size_t) INT32_MAX)

/* Level entries. Runs make them cheap to claim, and each takes memory. */
#define MAX_PAGE_SLOTS ((uint32_t) 1 << 27)

/* Hudi can express no more. A block is read a record at a time, and so may have any size. */
#define MAX_LOG_RECORD_BYTES ((size_t) INT32_MAX)

/* A file that is read whole: an instant, properties or a manifest. */
#define MAX_METADATA_BYTES (1024 * MEGABYTE)

/*
 * The memory that Avro metadata may take once it is decompressed and decoded. Its values can take
 * no bytes at all, while those of Hudi's files grow less than a hundred times.
 */
#define AVRO_FREE_MEMORY (64 * MEGABYTE)
#define AVRO_MEMORY_PER_BYTE 256

/*
 * Columns and all that is nested in them. Avro's references let a short schema describe billions.
 */
#define MAX_SCHEMA_FIELDS 100000
#define MAX_TYPES_IN_COLUMN UINT16_MAX

/* In an Avro schema, with the namespace. */
#define MAX_NAME_BYTES 4096

/* Levels of a column's type, of which the innermost value is one. */
#define MAX_NESTING_DEPTH 32

/* In a file, a level takes up to two Parquet groups, one Avro value, and four levels of JSON. */
#define MAX_PARQUET_DEPTH 100
#define MAX_AVRO_DEPTH 100
#define MAX_JSON_DEPTH 512

/* `what` counts something, as in "bytes in a footer". `path` is NULL for what is being written. */
_Noreturn void fail_over_limit(const char *path, const char *what, uint64_t limit);

static inline void
require_within_limit(const char *path, const char *what, uint64_t count, uint64_t limit)
{
	if (count > limit)
		fail_over_limit(path, what, limit);
}
