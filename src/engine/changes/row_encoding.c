/*
 * A uint16 count; a uint16 number for each column, in any order, whose top bit means null; and the
 * values, with a uint32 length in front if their width varies. With the numbers apart, looking up
 * one width need not wait for the width before.
 */
#include "engine/changes/row_encoding.h"

#define NULL_FLAG (MOST_ENCODED_COLUMNS + 1)

Slice
row_encode(const uint32_t *widths, const ColumnList *columns, const Cell *row, ByteBuf *space)
{
	const int *numbers = columns->columns;
	int count = columns->count;
	size_t most = sizeof(uint16_t);

	for (int i = 0; i < count; i++)
		most += sizeof(uint16_t) + sizeof(uint32_t) + row[numbers[i]].bytes.size;

	uint8_t *start = buf_reserve(space, most);
	uint8_t *tags = start + sizeof(uint16_t);
	uint8_t *at = tags + (size_t) count * sizeof(uint16_t);

	memcpy(start, &(uint16_t){(uint16_t) count}, sizeof(uint16_t));
	for (int i = 0; i < count; i++)
	{
		int column = numbers[i];
		Slice value = row[column].bytes;
		bool is_null = row[column].is_null;
		uint16_t tag = (uint16_t) (is_null ? column | NULL_FLAG : column);

		memcpy(tags + i * sizeof(tag), &tag, sizeof(tag));
		if (is_null)
			continue;
		if (widths[column] == 0)
		{
			memcpy(at, &(uint32_t){(uint32_t) value.size}, sizeof(uint32_t));
			at += sizeof(uint32_t);
		}
		copy_bytes(at, value.data, value.size);
		at += value.size;
	}
	return slice_of(start, (size_t) (at - start));
}

int
row_decode(const uint32_t *widths, const uint8_t *encoded, int *columns, Cell *row)
{
	const uint8_t *tags = encoded + sizeof(uint16_t);
	uint16_t count;

	memcpy(&count, encoded, sizeof(count));

	const uint8_t *at = tags + count * sizeof(uint16_t);

	for (int i = 0; i < count; i++)
	{
		uint16_t tag;

		memcpy(&tag, tags + i * sizeof(tag), sizeof(tag));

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
