/* Telling from statistics alone whether predicates take in all rows of a file, or none. */
#include "engine/scan/coverage.h"

#include "engine/scan/log_merge.h"

static Coverage
row_group_coverage(const BaseFile *file, int row_group, const Predicate *predicates, int count)
{
	Coverage coverage = COVERS_ALL;

	for (int i = 0; i < count; i++)
	{
		Coverage own = predicate_coverage(&predicates[i],
										  base_file_bounds(file, row_group, predicates[i].column));

		if (own == COVERS_NONE)
			return COVERS_NONE;
		coverage = coverage_of_both(coverage, own);
	}
	return coverage;
}

Coverage
file_coverage(MemPool *pool, const TableVersion *version, uint32_t group,
			  const Predicate *predicates, int count)
{
	if (version->groups[group].log_count > 0)
		return COVERS_UNKNOWN;

	const BaseFile *file = base_file_open(pool, version->schema, &version->groups[group]);
	Coverage coverage = row_group_coverage(file, 0, predicates, count);

	for (int row_group = 1; row_group < file->row_group_count; row_group++)
		coverage =
			coverage_of_both(coverage, row_group_coverage(file, row_group, predicates, count));
	return coverage;
}

uint64_t
group_row_count(MemPool *pool, const TableVersion *version, uint32_t group)
{
	const FileSlice *slice = &version->groups[group];
	uint64_t rows = slice->rows;

	if (slice_log_promise(slice) == LOG_UPDATES_BASE_ROWS)
		return rows;

	MemPool *scratch = pool_create(pool);
	ColumnList none = {0};
	LogCounters counters = {0};
	LogMerge *merge = log_merge_run(
		scratch, version, slice, rows > 0 ? base_file_open(scratch, version->schema, slice) : NULL,
		&none, &counters);

	for (uint64_t byte = 0; merge != NULL && byte <= slice->rows / 8; byte++)
		rows -= (uint64_t) __builtin_popcount(log_merge_superseded(merge)[byte]);
	while (merge != NULL && log_merge_next_row(merge) != NULL)
		rows++;
	pool_destroy(scratch);
	return rows;
}
