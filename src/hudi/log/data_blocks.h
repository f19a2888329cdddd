/* Writing rows as a log's data blocks: in Avro, or in Parquet if they repay a footer. */
#pragma once

#include "avro/schema.h"
#include "hudi/keys/keys.h"
#include "hudi/log/log_writer.h"
#include "parquet/writer.h"

typedef struct RecordShape
{
	const TableSchema *schema;
	const AvroSchema *avro; /* its avro_with_meta */
	ColumnList columns;     /* those that a record has, rising */
	const char *partial;    /* their schema, unless they are all */
} RecordShape;

/* With the marked columns. With all, if `is_kept` is NULL or Avro cannot describe those alone. */
RecordShape record_shape_of(MemPool *pool, const TableSchema *schema, const AvroSchema *avro,
							const bool *is_kept);

typedef struct DataBlocks DataBlocks;

/* `rows` is about how many will come. */
DataBlocks *data_blocks_begin(MemPool *pool, LogWriter *log, const RecordShape *shape,
							  uint64_t rows, WriterOptions options);

/* `row` has a cell for each column of the schema. */
void data_blocks_add(DataBlocks *blocks, const Cell *row);

void data_blocks_end(DataBlocks *blocks);
