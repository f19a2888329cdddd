/* Some columns of a row as one string of bytes. `widths` has each column's value_width(). */
#pragma once

#include "hudi/keys/keys.h"

#define MOST_ENCODED_COLUMNS 0x7FFF

/* The result lies in the spare room of `space`. */
Slice row_encode(const uint32_t *widths, const ColumnList *columns, const Cell *row,
				 ByteBuf *space);

/* Sets the cells of the encoded columns, lists those unless `columns` is NULL, and counts them. */
int row_decode(const uint32_t *widths, const uint8_t *encoded, int *columns, Cell *row);
