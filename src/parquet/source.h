/* What the rest of src/parquet/ sees of an open file. */
#pragma once

#include "parquet/metadata.h"
#include "parquet/reader.h"

#define PARQUET_WRITER_NAME "hudi_fdw"

typedef struct ReaderColumn
{
	Field field;
	const SchemaNode *stored; /* NULL if the file lacks it */
	const SchemaNode *node;   /* how that is read; NULL if it cannot be */
	bool needs_conversion;    /* from the node's type */
	bool is_ambiguous;
	Cell missing;
	ValueBounds *chunk_bounds; /* one for each row group, if they are not the stored ones */
} ReaderColumn;

/* Statistics that cannot be trusted have been removed from `meta`, so all that it says holds. */
struct ParquetReader
{
	InputFile *file;
	FileStamp stamp;
	bool has_stamp; /* what is read of the file may be cached under it */
	FileMeta meta;
	uint64_t footer_offset;
	size_t unread_pair;
	FileRange unread_value; /* of that pair, unless this is empty */
	ReaderColumn *columns;
	int column_count;
	bool is_projection;
	LegacyCalendar calendar;
	bool is_ours;           /* so its chunks keep the invariants of README.md */
	bool needs_old_name;    /* readers make up for its writer's faults, going by `created_by` */
	bool always_compresses; /* whatever its version 2 pages say */
};

/* A value that was left in the file is read now, into the pool. */
Slice reader_pair_value(MemPool *pool, const ParquetReader *reader, size_t pair);

/* Gives a reader the file's own fields as its columns. */
void reader_list_columns(MemPool *pool, ParquetReader *reader);

/* Says why a column that is stored has no node. */
_Noreturn void column_fail_unreadable(MemPool *pool, const ParquetReader *reader,
									  const ReaderColumn *column);

bool column_has_statistics(const ParquetReader *reader, const ReaderColumn *column);

/* Needs `stats` only if the column has statistics, and the pool only if they must be converted. */
ValueBounds column_bounds(MemPool *pool, const ParquetReader *reader, const ReaderColumn *column,
						  const ValueStats *stats);
