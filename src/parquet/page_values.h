/*
 * The decoded content of a page, in the form that is cheapest to patch and to encode again.
 *
 * It has a slot for each level entry, which in a flat column means for each row. A slot holds a
 * dictionary index, or else a value as PLAIN writes it: a byte array keeps its length in front, so
 * that a run of slots moves with one memcpy(). A dictionary's entries are laid out the same way.
 */
#pragma once

#include "parquet/encodings.h"
#include "parquet/metadata.h"

typedef struct PageValues
{
	const ParquetColumn *column;
	Vector slots;
	bool indexed;
	uint32_t rows;       /* that start here */
	ByteBuf definitions; /* a byte a slot, if column_has_structure() */
	ByteBuf repetitions; /* a byte a slot, if the column is repeated */
	ValueStats cover;    /* if it has bounds, they are loose ones that spare us finding better */
} PageValues;

/* The value in a slot or a dictionary entry, which must not be null. */
static inline Slice
slot_value(const Vector *slots, uint32_t slot)
{
	Slice value = vector_value(slots, slot);

	return slots->width != 0 ? value : slice_of(value.data + LENGTH_SIZE, value.size - LENGTH_SIZE);
}

static inline void
slot_append(Vector *slots, Slice value)
{
	if (slots->width == 0)
		store_u32(buf_extend(&slots->values, LENGTH_SIZE), (uint32_t) value.size);
	vector_append(slots, value);
}

/* Takes a value off the front of PLAIN bytes whose lengths have been checked. */
static inline Slice
take_plain_value(const uint8_t **at, uint32_t width)
{
	Slice value = width != 0 ? slice_of(*at, width) : slice_of(*at + LENGTH_SIZE, load_u32(*at));

	*at = value.data + value.size;
	return value;
}

/* Spreads values over empty slots whose `nulls` are set. False if a length overruns the bytes. */
bool slots_fill(Vector *slots, DenseValues values);

/* The opposite, for a run of slots. The result is in `slots` or in `scratch`. */
DenseValues slots_compact(Vector *slots, uint32_t first, uint32_t count, ByteBuf *scratch);

PageValues page_values_new(MemPool *pool);
void page_values_reset(PageValues *page, const ParquetColumn *column, bool indexed);
void page_values_swap(PageValues *a, PageValues *b);

static inline uint32_t *
page_indices(const PageValues *page)
{
	return (uint32_t *) page->slots.values.data;
}

/* For a page that is not empty. */
static inline bool
page_starts_within_row(const PageValues *values)
{
	return values->column->max_repetition > 0 && values->repetitions.data[0] != 0;
}

/* How many rows start in a run of slots. */
uint32_t page_values_rows_in(const PageValues *page, uint32_t first, uint32_t count);

/* The slot that comes `rows` rows after the one at which a row starts. */
uint32_t page_values_skip_rows(const PageValues *page, uint32_t slot, uint32_t rows);

/* Both must be indexed, or neither. */
void page_values_append(PageValues *page, const PageValues *from, uint32_t first, uint32_t count);

/* Replaces indices, if the page has them, with the entries that they stand for. */
void page_values_expand(PageValues *page, const Vector *entries, PageValues *spare);

/* Moves all of `from` to the end of the page, expanding either if only one is indexed. */
void page_values_join(PageValues *page, PageValues *from, const Vector *entries, PageValues *spare);

/* Appends rows of a flat column. A vector of one value stands for that value in every row. */
void page_values_import(PageValues *page, const Vector *values, uint32_t first, uint32_t count);

/* Appends rows in which the top-level field is null. */
void page_values_add_nulls(PageValues *page, uint32_t count);

void page_values_export(const PageValues *page, const Vector *entries, Vector *values);
