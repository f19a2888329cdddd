/* Some columns of a row as one string of bytes. */
#include "engine/changes/row_encoding.h"

uint32_t *
row_widths(MemPool *pool, const Field *fields, int count, const char *deed)
{
	if (count > MOST_ENCODED_COLUMNS)
		fail(SQLSTATE_LIMIT_EXCEEDED, "cannot %s a table with %d columns, since the limit is %d",
			 deed, count, MOST_ENCODED_COLUMNS);

	uint32_t *widths = POOL_ARRAY(pool, uint32_t, count);

	for (int column = 0; column < count; column++)
		widths[column] = value_width(fields[column].type);
	return widths;
}

Slice
row_encode(const uint32_t *widths, const ColumnList *columns, const Cell *row, ByteBuf *space)
{
	const int *numbers = columns->columns;
	int count = columns->count;
	size_t most = row_tag_offset(count);

	for (int i = 0; i < count; i++)
		most += sizeof(uint32_t) + row[numbers[i]].bytes.size;

	uint8_t *start = buf_reserve(space, most);
	uint8_t *at = start + row_tag_offset(count);

	row_set_column_count(start, count);
	for (int i = 0; i < count; i++)
	{
		int column = numbers[i];
		Slice value = row[column].bytes;
		bool is_null = row[column].is_null;

		row_set_tag(start, i, column, is_null);
		if (is_null)
			continue;
		if (widths[column] == 0)
		{
			store_u32(at, (uint32_t) value.size);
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
	int count = row_column_count(encoded);
	const uint8_t *at = encoded + row_tag_offset(count);

	for (int i = 0; i < count; i++)
	{
		uint16_t tag = row_tag(encoded, i);
		int column = tag & MOST_ENCODED_COLUMNS;

		if (columns != NULL)
			columns[i] = column;
		row[column] = row_take_cell(tag, widths[column], &at);
	}
	return count;
}
