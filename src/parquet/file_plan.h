/* Deciding the schema of a file that is written from another, and which chunks it can keep. */
#pragma once

#include "parquet/source.h"

/* Where one top-level field of the new file comes from. */
typedef struct FieldPlan
{
	const SchemaNode *node; /* in the new file; KIND_OTHER if it is only carried along */
	const SchemaNode *kept; /* in the source, if its chunks can be spliced */
	int column;             /* of the caller's */
} FieldPlan;

typedef struct FilePlan
{
	ParquetSchema schema;
	FieldPlan *fields; /* one for each of the schema's */
	bool changes_schema;
} FilePlan;

FilePlan plan_new_file(MemPool *pool, const char *record_name, const Field *fields, int count);
FilePlan plan_file_like(MemPool *pool, const ParquetReader *source);
