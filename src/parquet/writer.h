/*
 * Writing Parquet files a row group at a time, from values or by splicing an existing file.
 *
 * Wherever a call takes a vector for several rows, a vector of one value stands for that value in
 * all of them. Columns are encoded on several threads when there is enough work.
 */
#pragma once

#include "parquet/reader.h"

typedef enum Compression
{
	COMPRESSION_SNAPPY,
	COMPRESSION_ZSTD,
	COMPRESSION_LZ4,
	COMPRESSION_GZIP,
	COMPRESSION_NONE
} Compression;

typedef struct WriterOptions
{
	Compression compression; /* of new chunks; a spliced chunk keeps its own */
	uint32_t page_rows;      /* the most rows in a new page */
	bool reencode_all;       /* splice without copying any page */
	bool afresh;             /* and keep no trace of a replaced value in a Bloom filter either */
	const char *const *bloom_columns; /* get Bloom filters, as do chunks that had one */
	int bloom_column_count;

	/*
	 * The name of a small column that changes in every row group of each new version; or NULL. Its
	 * chunks then lie behind all others, which can be copied in long runs.
	 */
	const char *trailing_column;
} WriterOptions;

/* Pages are data pages. One that is encoded for new rows counts as rewritten. */
typedef struct WriterStats
{
	uint64_t rows;
	uint64_t bytes;
	uint64_t pages_copied;
	uint64_t pages_rewritten;
} WriterStats;

/* Row numbers count from the start of the old row group, and rise strictly. */
typedef struct ColumnEdit
{
	const uint32_t *rows; /* none of them deleted */
	uint32_t count;
	const Vector *values; /* for those rows */
	bool fill; /* instead, every row, appended ones too, takes the one value in `values` */
} ColumnEdit;

typedef struct RowGroupEdit
{
	const ColumnEdit *columns; /* one for each column */
	const uint32_t *deleted_rows;
	uint32_t deleted_count;
	const Vector *appended; /* one for each column, if there are rows to append */
	uint32_t appended_count;
} RowGroupEdit;

typedef struct ParquetWriter ParquetWriter;

ParquetWriter *parquet_writer_create(MemPool *pool, OutputFile *file, const char *record_name,
									 const Field *fields, int field_count, WriterOptions options);

/*
 * Starts a file with the columns and the key-value metadata of `source`, and no rows yet. The
 * source must stay open until the writer has finished.
 *
 * If it is a projection, columns whose stored form cannot hold what their field allows are encoded
 * afresh, as are those that the file lacks, except that a missing one of KIND_OTHER is left out.
 */
ParquetWriter *parquet_writer_create_like(MemPool *pool, OutputFile *file,
										  const ParquetReader *source, WriterOptions options);

/* Whether the schema differs from the source file's. Footer keys that describe that are dropped. */
bool parquet_writer_changes_schema(const ParquetWriter *writer);

/* Adds a row group of new rows. A column of KIND_OTHER ignores its vector, and gets nulls. */
void parquet_write_row_group(ParquetWriter *writer, const Vector *columns, uint32_t row_count);

/*
 * Adds a row group of the source with `edit` applied. Only pages in which a value really changes
 * are encoded again; the rest are copied as bytes. A row group left without rows is dropped.
 */
void parquet_splice_row_group(ParquetWriter *writer, int row_group, const RowGroupEdit *edit);

/* Lets the source up to the end of this row group leave the system's cache, once it is written. */
void parquet_evict_source(ParquetWriter *writer, int row_group);

/* Copies the value. NULL removes the key. */
void parquet_set_key_value(ParquetWriter *writer, const char *key, const Slice *value);

/* Writes the page indexes and the footer. The caller finishes the output file. */
WriterStats parquet_writer_finish(ParquetWriter *writer);
