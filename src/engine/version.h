/* A table as of one commit: its schema, its base files and its record index. */
#pragma once

#include "engine/history.h"
#include "hudi/keys.h"
#include "index/record_index.h"
#include "parquet/reader.h"

typedef struct TableVersion
{
	MemPool *pool;
	int references;
	const TableConfig *config;
	const TableSchema *schema;
	const KeyLayout *keys;
	InstantTime time;      /* of the last commit; empty before the first */
	InstantTime last_move; /* of the last commit that changed a row's key or partition */
	size_t commit_count;
	FileSlice *groups; /* by their numbers in RowIds */
	uint32_t group_count;
	uint64_t rows; /* in base files */
	CommittedWrites committed;
	bool is_plain_parquet; /* files without a timeline or meta columns */

	/* Always there for RowIds. If no stored state fits the table, it is blank and finds no key. */
	RecordIndex *index;
	bool index_has_keys;
	struct KeySearch *key_search; /* finds keys in the base files in the index's stead; or NULL */

} TableVersion;

/*
 * The version that `visibility` sees, kept alive until the pool ends. If that is `known`, which
 * may be NULL, it is shared instead of being read again.
 */
TableVersion *version_open(MemPool *pool, const char *location, const Visibility *visibility,
						   TableVersion *known);

/* The same table without files, as TRUNCATE leaves it. */
TableVersion *version_emptied(MemPool *pool, const TableVersion *version);

/* An empty struct to fill from its own pool, kept alive until `holder` ends. */
TableVersion *version_create(MemPool *holder);

/* Keeps the version alive until the pool ends. */
void version_retain(MemPool *pool, TableVersion *version);
