/*
 * Finding the rows that two base files of one group have in common, without reading their values.
 */
#pragma once

#include "engine/version/base_file.h"

typedef struct Alignment
{
	const BaseFile *before;
	const BaseFile *after;
	const CommittedWrites *writes_before;
	const ColumnList *compared; /* the columns that tell rows apart, if there are no meta columns */

	/* Called for rising runs of rows that are the same in both. */
	void (*match)(void *arg, uint32_t row_before, uint32_t row_after, uint32_t count);
	void *arg;
} Alignment;

/* Finds them all if they have kept their order, as they do in a rewrite or a splice. */
void base_files_align(MemPool *pool, const Alignment *alignment);
