/* Ruling out files and row groups. Each answer is false only if no row satisfies all predicates. */
#pragma once

#include "engine/scan/predicate.h"
#include "engine/version/base_file.h"

/* This holds for changed rows and for logs too, since no update moves a row out of its partition.
 */
bool partition_may_match(MemPool *pool, const KeyLayout *keys, const char *partition,
						 const Predicate *predicates, int count);

/* By statistics, and then by Parquet's Bloom filters. */
bool row_group_may_match(MemPool *pool, const BaseFile *file, int row_group,
						 const Predicate *predicates, int count);

/*
 * About what share of the stored rows is left after partitions and row groups are ruled out. It
 * reads a few footers, and passes over any that it cannot read.
 */
double pruning_estimate_share(MemPool *pool, const TableVersion *version,
							  const Predicate *predicates, int count);
