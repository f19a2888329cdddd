/*
 * Columns are encoded end to end, in any order: a uint16 count, and then for each a uint16 column
 * number, whose top bit means null, and the value, with a uint32 length in front if its width
 * varies.
 */
#include "engine/changes/row_encoding.h"

#define NULL_FLAG (MOST_ENCODED_COLUMNS + 1)

Slice
row_encode(const uint32_t *widths, const ColumnList *columns, const Cell *row, ByteBuf *space)
{
	size_t most = sizeof(uint16_t);

	for (int i = 0; i < columns->count; i++)
		most += sizeof(uint16_t) + sizeof(uint32_t) + row[columns->columns[i]].bytes.size;

	uint8_t *start = buf_reserve(space, most);
	uint8_t *at = start + sizeof(uint16_t);

	memcpy(start, &(uint16_t){(uint16_t) columns->count}, sizeof(uint16_t));
	for (int i = 0; i < columns->count; i++)
	{
		int column = columns->columns[i];
		const Cell *cell = &row[column];
		uint16_t tag = (uint16_t) (cell->is_null ? column | NULL_FLAG : column);

		memcpy(at, &tag, sizeof(tag));
		at += sizeof(tag);
		if (cell->is_null)
			continue;
		if (widths[column] == 0)
		{
			memcpy(at, &(uint32_t){(uint32_t) cell->bytes.size}, sizeof(uint32_t));
			at += sizeof(uint32_t);
		}
		copy_bytes(at, cell->bytes.data, cell->bytes.size);
		at += cell->bytes.size;
	}
	return slice_of(start, (size_t) (at - start));
}

int
row_decode(const uint32_t *widths, const uint8_t *encoded, int *columns, Cell *row)
{
	const uint8_t *at = encoded;
	uint16_t count;

	memcpy(&count, at, sizeof(count));
	at += sizeof(count);
	for (int i = 0; i < count; i++)
	{
		uint16_t tag;

		memcpy(&tag, at, sizeof(tag));
		at += sizeof(tag);

		int column = tag & ~NULL_FLAG;
		size_t size = widths[column];

		if (columns != NULL)
			columns[i] = column;
		if (tag != column)
		{
			row[column] = (Cell){.is_null = true};
			continue;
		}
		if (size == 0)
		{
			size = load_u32(at);
			at += sizeof(uint32_t);
		}
		row[column] = (Cell){slice_of(at, size), false};
		at += size;
	}
	return count;
}
