/*
 * A column's values in a window of rows, as they were decoded: perhaps still as indices into a
 * dictionary. Work on them goes through a selection, so that nothing is copied.
 */
#pragma once

#include "base/vector.h"

/* So many 64-bit numbers for a few columns stay in the processor's first cache. */
#define WINDOW_ROWS 1024

/* Rows of a window, rising. */
typedef struct Selection
{
	uint32_t count;
	uint16_t rows[WINDOW_ROWS];
} Selection;

typedef struct ColumnRun
{
	const uint8_t *nulls;    /* a byte a row */
	const uint32_t *indices; /* each row's entry; NULL if row i has entry first + i */
	uint32_t first;
	const Vector *entries; /* eight readable bytes follow them; a null row's is any of them */
	uint32_t prefix;       /* bytes in front of each entry's value */
	uint64_t dictionary;   /* with indices: never 0, and equal only where the entries are */
} ColumnRun;

void selection_of_all(Selection *selection, uint32_t count);

/* Whether the selection is of the rows from 0 on, without a gap. */
static inline bool
selection_is_dense(const Selection *selection)
{
	return selection->count == 0 || selection->rows[selection->count - 1] == selection->count - 1;
}

/* It lasts until the vector changes. */
ColumnRun run_of_vector(Vector *vector);

/* The same run without its first rows. */
static inline ColumnRun
run_from(ColumnRun run, uint32_t row)
{
	run.nulls += row;
	if (run.indices != NULL)
		run.indices += row;
	else
		run.first += row;
	return run;
}

/* A run with a row for each entry of the dictionary from `first` on, as far as a window goes. */
ColumnRun run_of_entries(const ColumnRun *run, uint32_t first);

static inline Slice
run_value(const ColumnRun *run, uint32_t row)
{
	Slice entry =
		vector_value(run->entries, run->indices != NULL ? run->indices[row] : run->first + row);

	return slice_of(entry.data + run->prefix, entry.size - run->prefix);
}

static inline Cell
run_cell(const ColumnRun *run, uint32_t row)
{
	return run->nulls[row] != 0 ? (Cell){.is_null = true} : (Cell){run_value(run, row), false};
}

/* Appends the selected rows. */
void run_export(const ColumnRun *run, const Selection *selection, Vector *to);

/*
 * Whether values of the type are whole numbers in value_compare()'s order: a decimal's, unscaled.
 */
bool type_is_whole_number(ValueType type);

__int128 whole_number_load(ValueType type, Slice value);
void whole_number_store(ValueType type, int64_t number, uint8_t *to);

/* Fills a number for each selected row, 0 for a null. False if one needs more than 64 bits. */
bool run_load_numbers(const ColumnRun *run, ValueType type, const Selection *selection,
					  int64_t *numbers);

/* A byte for each selected row, which lies in the run or in `space`. */
const uint8_t *run_load_nulls(const ColumnRun *run, const Selection *selection, uint8_t *space);
