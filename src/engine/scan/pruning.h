/* Ruling out files and row groups. Each answer is false only if no row satisfies all predicates. */
#pragma once

#include "engine/metadata/file_bounds.h"
#include "engine/scan/predicate.h"
#include "engine/version/base_file.h"

/*
 * This holds for changed rows and for logs too, since no update moves a row out of its partition.
 */
bool partition_may_match(MemPool *pool, const KeyLayout *keys, const char *partition,
						 const Predicate *predicates, int count);

/* What the metadata table knows of the predicates' columns, for base files without logs. */
typedef struct FilePruner
{
	const Predicate *predicates;
	const FileBounds **bounds; /* for each of those; NULL where it knows nothing */
	int count;
} FilePruner;

/* The predicates' values may change meanwhile. */
FilePruner file_pruner_create(MemPool *pool, const TableVersion *version,
							  const Predicate *predicates, int count);
bool file_may_match(const FilePruner *pruner, const FileSlice *slice);

bool row_group_bounds_may_match(const BaseFile *file, int row_group, const Predicate *predicates,
								int count);

/* By those, and then by Parquet's Bloom filters. */
bool row_group_may_match(MemPool *pool, const BaseFile *file, int row_group,
						 const Predicate *predicates, int count);
