/*
 * Reading Parquet files a page at a time.
 *
 * Columns are the leaves of the schema, in file order. A column that is nested, or not laid out as
 * base/value_type.h describes, has KIND_OTHER. Bytes from the file are never trusted: damage is
 * reported with the file's path, and a page's CRC is checked whenever the page is decoded.
 */
#pragma once

#include "base/vector.h"
#include "storage/storage.h"

typedef struct ParquetReader ParquetReader;
typedef struct ChunkReader ChunkReader;

/* What statistics promise about a chunk or a page. Whatever is in doubt is left open. */
typedef struct ValueBounds
{
	bool may_have_nulls;
	bool may_have_values;
	bool has_range; /* every value lies in [min, max] by value_compare(), NaN included */
	Slice min;
	Slice max;
} ValueBounds;

/* Reads the footer. Once open, a reader does not change, and threads may share it. */
ParquetReader *parquet_open(MemPool *pool, InputFile *file);

int parquet_column_count(const ParquetReader *reader);
const Field *parquet_field(const ParquetReader *reader, int column);

/* -1 if no top-level column has exactly this name. A nested one gives its first leaf. */
int parquet_find_column(const ParquetReader *reader, const char *name);

uint64_t parquet_row_count(const ParquetReader *reader);
int parquet_row_group_count(const ParquetReader *reader);
uint32_t parquet_row_group_rows(const ParquetReader *reader, int row_group);

/* Uncompressed bytes. */
uint64_t parquet_row_group_bytes(const ParquetReader *reader, int row_group);

bool parquet_key_value(const ParquetReader *reader, const char *key, Slice *value);
ValueBounds parquet_chunk_bounds(const ParquetReader *reader, int row_group, int column);

/* Reads only what locates the pages; the dictionary and the page bounds wait until needed. */
ChunkReader *chunk_open(MemPool *pool, const ParquetReader *reader, int row_group, int column);

/* Data pages only. Rows count from the start of the row group. */
uint32_t chunk_page_count(const ChunkReader *chunk);
uint32_t chunk_page_of_row(const ChunkReader *chunk, uint32_t row);

/* The page may be one past the last, which gives the row count. */
uint32_t chunk_page_first_row(const ChunkReader *chunk, uint32_t page);
ValueBounds chunk_page_bounds(ChunkReader *chunk, uint32_t page);

/* Appends the page's rows to `values`, whose width must be the column's. */
void chunk_read_page(ChunkReader *chunk, uint32_t page, Vector *values);

/* Reads every page of the file, and fails at the first thing wrong with it or with its metadata. */
void parquet_verify(MemPool *pool, const ParquetReader *reader);
