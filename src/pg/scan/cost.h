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

Cost cost_of_scan(const ReadShape *shape);

/* For each of `lookups` that one plan node makes in all, in no particular order. */
Cost cost_of_lookup(const ReadShape *shape, double lookups);
