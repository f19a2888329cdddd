/* A relation's stored table, open for reading under one snapshot. */
#pragma once

#include "utils/snapshot.h"

#include "engine/scan/scan.h"
#include "pg/catalog/binding.h"
#include "pg/catalog/options.h"

typedef struct RowSource
{
	TableView view;
	const TableBinding *binding;
} RowSource;

/* The name that users know the table by. */
const char *source_name(Oid foreign_relid);

/* For estimates and plans, of a Hudi table or of plain Parquet files. Needs no snapshot. */
TableVersion *source_recent_version(MemPool *pool, Oid foreign_relid, const TableOptions *options);

/* Allocates in the current memory context as well as in the pool. */
RowSource source_open(MemPool *pool, Relation foreign_table, Snapshot snapshot);

/* The same in a parallel worker, whose leader has no changes to the table and sees these writes. */
RowSource source_open_in_worker(MemPool *pool, Relation foreign_table, Snapshot snapshot,
								const CommittedWrites *writes);

/* The stored columns of the attributes marked in `needed`, or of all if that is NULL. */
ColumnList source_columns(MemPool *pool, const RowSource *source, const bool *needed);

/* Sets the attribute that a stored column is bound to. */
static inline void
source_decode_cell(const RowSource *source, int column, Cell cell, Datum *values, bool *nulls)
{
	int position = source->binding->attribute_of_column[column] - 1;
	const Codec *codec = &source->binding->attributes[position].codec;

	nulls[position] = cell.is_null;
	if (!cell.is_null)
		values[position] = codec->decode(codec, cell.bytes);
	else if (codec->domain != NULL)
		codec_check_null(codec);
}

static inline void
source_decode_row(const RowSource *source, const ColumnList *columns, const ScanBatch *batch,
				  uint32_t row, Datum *values, bool *nulls)
{
	for (int i = 0; i < columns->count; i++)
		source_decode_cell(source, columns->columns[i], vector_cell(&batch->columns[i], row),
						   values, nulls);
}
