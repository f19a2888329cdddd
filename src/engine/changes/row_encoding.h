/*
 * Some columns of a row as one string of bytes. `widths` comes from row_widths().
 *
 * It is a uint16 count; a uint16 tag for each column, in any order; and the values that are not
 * null, with a uint32 length in front if their width varies. With the tags apart, looking up one
 * width need not wait for the width before.
 */
#pragma once

#include "hudi/keys/keys.h"

/* A tag is a column's number, and perhaps this flag. */
#define MOST_ENCODED_COLUMNS 0x7FFF
#define ROW_NULL_FLAG (MOST_ENCODED_COLUMNS + 1)

/* Fails if there are more fields than a tag can number. `deed` is worded to follow "cannot". */
uint32_t *row_widths(MemPool *pool, const Field *fields, int count, const char *deed);

/* The result lies in the spare room of `space`. */
Slice row_encode(const uint32_t *widths, const ColumnList *columns, const Cell *row,
				 ByteBuf *space);

/* Sets the cells of the encoded columns, lists those unless `columns` is NULL, and counts them. */
int row_decode(const uint32_t *widths, const uint8_t *encoded, int *columns, Cell *row);

/* The rest is for those who make or take rows without cells. The values follow the last tag. */

static inline size_t
row_tag_offset(int position)
{
	return (1 + (size_t) position) * sizeof(uint16_t);
}

static inline int
row_column_count(const uint8_t *encoded)
{
	return load_u16(encoded);
}

static inline uint16_t
row_tag(const uint8_t *encoded, int position)
{
	return load_u16(encoded + row_tag_offset(position));
}

static inline void
row_set_column_count(uint8_t *encoded, int count)
{
	store_u16(encoded, (uint16_t) count);
}

static inline void
row_set_tag(uint8_t *encoded, int position, int column, bool is_null)
{
	store_u16(encoded + row_tag_offset(position), (uint16_t) (column | is_null * ROW_NULL_FLAG));
}

/* Moves *at past the value. */
static inline Cell
row_take_cell(uint16_t tag, size_t width, const uint8_t **at)
{
	if (tag >= ROW_NULL_FLAG)
		return (Cell){.is_null = true};

	Slice value =
		width != 0 ? slice_of(*at, width) : slice_of(*at + sizeof(uint32_t), load_u32(*at));

	*at = value.data + value.size;
	return (Cell){value, false};
}
