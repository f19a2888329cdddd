/* What scans and key lookups cost, without the filter and the target list. */
#pragma once

#include "nodes/nodes.h"

/* The columns that must come from base files. */
typedef struct ReadShape
{
	double table_rows;
	double page_rows;
	int columns;
	double row_bytes;
} ReadShape;

/* From pages to vectors. */
Cost cost_of_decoding(double rows, int columns);

/* Of one test or aggregate on vectors. */
Cost cost_of_vector_step(double rows);

/* From vectors to Datums. */
Cost cost_of_datums(double rows, int columns);

/* Of every row, as a tuple. */
Cost cost_of_scan(const ReadShape *shape);

/* For each of `lookups` that one plan node makes in all, in no particular order. */
Cost cost_of_lookup(const ReadShape *shape, double lookups);
