/*
 * Changing a few values of a page where they lie, bit-packed or PLAIN, without decoding the rest.
 */
#pragma once

#include "parquet/page_decode.h"
#include "parquet/page_patch.h"

typedef enum Overwriting
{
	PAGE_NOT_OVERWRITTEN, /* it is as it was, and has to be decoded */
	PAGE_HOLDS_VALUES,    /* it had them already */
	PAGE_OVERWRITTEN
} Overwriting;

typedef struct PageOverwrite
{
	const EncodedPage *page;
	const PageValues *outline;
	PageRows edited;
	const Vector *values;
	const ValueStats *stats; /* the page's, with bounds */
	Dictionary *dictionary;  /* the chunk's, if the page is indexed */
	ByteBuf *places;         /* these two are scratch space */
	ByteBuf *dense;

	/* The outcome, if it is overwritten. */
	DenseValues written; /* values or indices, as the page has them */
	bool may_narrow;     /* a value on one of the bounds has gone */
} PageOverwrite;

/* Whether these edits are few enough, and the column simple enough, to make it worth trying. */
bool page_may_be_overwritten(const ParquetColumn *column, bool indexed, uint32_t rows,
							 PageRows edited);

/*
 * Declines if a null comes or goes, or if a new index has no place of its own or needs more bits.
 */
Overwriting page_overwrite(PageOverwrite *job);
