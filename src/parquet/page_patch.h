/* Changing and removing rows of a decoded page. */
#pragma once

#include "parquet/dictionary.h"

/* The part of a rising list of row numbers that falls in one page. */
typedef struct PageRows
{
	const uint32_t *rows;
	uint32_t count;
	uint32_t skipped;   /* how many of the list came before */
	uint32_t first_row; /* of the page */
} PageRows;

/* Whether rows of a flat column have these values already: those after the skipped ones. */
bool page_holds_values(const PageValues *page, PageRows edited, const Vector *values,
					   const Vector *entries);

/*
 * Gives the rows those values. An indexed page may add to the dictionary. The page's cover, if it
 * has one, is widened and borrows from `values`.
 */
void page_patch(PageValues *page, PageRows edited, const Vector *values, Dictionary *dictionary,
				PageValues *spare);

/*
 * The same for any column, which returns whether a row differs. `fresh` has the new rows, is not
 * indexed, and is left in any state.
 */
bool page_replace_rows(PageValues *page, PageRows edited, PageValues *fresh, Dictionary *dictionary,
					   PageValues *spare);

/* Keeps the cover. */
void page_remove_rows(PageValues *page, PageRows deleted, PageValues *spare);
