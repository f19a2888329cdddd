/* A base file, open for reading and matched with its table's schema. */
#pragma once

#include "engine/keys/version_index.h"
#include "parquet/writer.h"

#define FOOTER_AVRO_SCHEMA "parquet.avro.schema"

typedef struct BaseFile
{
	const FileSlice *slice;
	const TableSchema *schema;
	ParquetReader *stored;  /* with the file's own columns */
	ParquetReader *parquet; /* with the schema's */
	int row_group_count;
	uint32_t *first_rows; /* of each row group, and then the row count */
} BaseFile;

/* The slice that a write's base file makes by itself. It borrows the names. `time` may be empty. */
FileSlice slice_of_write(MemPool *pool, const TableConfig *config, const WriteStat *stat,
						 InstantTime time);

/* Fails unless the file has the size and the rows that its commit recorded. Safe on any thread. */
BaseFile *base_file_open(MemPool *pool, const TableSchema *schema, const FileSlice *slice);

/* The column itself, or -1 if the file predates it, which makes it null. */
int base_file_column(const BaseFile *file, int column);

ValueBounds base_file_bounds(const BaseFile *file, int row_group, int column);

int base_file_row_group_of(const BaseFile *file, uint32_t row);

/* For a file of which nothing was copied from another. One that copies from it loses the mark. */
void base_file_mark_afresh(ParquetWriter *writer, const char *path);
bool base_file_is_afresh(MemPool *pool, const ParquetReader *reader, const char *path);
