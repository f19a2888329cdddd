/* What scans and key lookups cost. */
#include "postgres.h"

#include <math.h>

#include "optimizer/optimizer.h"

#include "pg/scan/cost.h"

/* About what a RowReader keeps of decoded pages. */
#define PAGE_CACHE_BYTES (32.0 * 1024 * 1024)

/* Finding a row's file, row group and pages when all are in memory, in cpu_tuple_cost. */
#define WARM_FETCH_TUPLES 12

Cost
cost_of_decoding(double rows, int columns)
{
	return rows * columns * cpu_operator_cost / 2;
}

Cost
cost_of_vector_step(double rows)
{
	return rows * cpu_operator_cost / 4;
}

Cost
cost_of_datums(double rows, int columns)
{
	return rows * columns * cpu_operator_cost / 2;
}

Cost
cost_of_scan(const ReadShape *shape)
{
	return seq_page_cost + cost_of_decoding(shape->table_rows, shape->columns) +
		   cost_of_datums(shape->table_rows, shape->columns) + shape->table_rows * cpu_tuple_cost;
}

/* How many times each column's pages are decoded: once on first use, and again after eviction. */
static double
page_misses(const ReadShape *shape, double lookups)
{
	double pages = ceil(shape->table_rows / shape->page_rows);
	double cached_share = Min(1.0, PAGE_CACHE_BYTES / (shape->table_rows * shape->row_bytes));
	double first_uses = Min(lookups, pages * cached_share);

	return first_uses + (lookups - first_uses) * (1 - cached_share);
}

Cost
cost_of_lookup(const ReadShape *shape, double lookups)
{
	/*
	 * A bare probe is one hash lookup. That is less than a Memoize node charges for a hit, so the
	 * planner never puts one above it.
	 */
	Cost probe = cpu_tuple_cost + cpu_operator_cost;

	if (shape->columns == 0)
		return probe;

	Cost page = cost_of_decoding(shape->page_rows, 1);

	return probe + WARM_FETCH_TUPLES * cpu_tuple_cost +
		   shape->columns * (cpu_operator_cost + page * page_misses(shape, lookups) / lookups);
}
