/* The meta values that a commit gives to the rows that it writes. */
#include "engine/commit/stamper.h"

static Vector
one_string(MemPool *pool, const char *text)
{
	Vector vector = vector_new(pool, 0);

	vector_append(&vector, slice_of_text(text));
	return vector;
}

RowStamper
row_stamper_new(MemPool *pool, InstantTime time, uint32_t task, const char *partition,
				const char *file_name)
{
	ByteBuf sequence_number = buf_new(pool);

	buf_append_text(&sequence_number, pool_printf(pool, "%s_%u_0", time.text, task));
	return (RowStamper){
		.commit_time = one_string(pool, time.text),
		.partition = one_string(pool, partition),
		.file_name = one_string(pool, file_name),
		.sequence_number = sequence_number,
	};
}

RowStamper
row_stamper_blank(MemPool *pool)
{
	Vector null = vector_new(pool, 0);

	vector_append_null(&null);
	return (RowStamper){
		.commit_time = null, .partition = null, .file_name = null, .is_blank = true};
}

/* Counting in place is several times quicker than formatting each number. */
static void
count_to_next_ten(ByteBuf *number)
{
	uint8_t *digit = &number->data[number->size - 1];

	*digit = '9';
	while (*digit == '9')
		*digit-- = '0';
	if (*digit != '_')
		++*digit;
	else
	{
		digit[1] = '1';
		buf_append_byte(number, '0');
	}
}

/* Numbers that differ only in their last digit. Returns how many, from 1 to `most`. */
static uint32_t
append_decade(ByteBuf *number, Vector *to, uint32_t most)
{
	size_t size = number->size;
	size_t end = to->values.size;
	uint8_t digit = number->data[size - 1];
	uint32_t count = LESSER(most, (uint32_t) ('9' + 1 - digit));

	if (end + count * size > UINT32_MAX)
		vector_fail_too_large();

	uint8_t *values = buf_extend(&to->values, count * size);
	uint8_t *ends = buf_extend(&to->ends, count * sizeof(uint32_t));

	memset(buf_extend(&to->nulls, count), 0, count);
	to->count += count;
	for (size_t i = 0; i < count; i++, values += size)
	{
		memcpy(values, number->data, size);
		values[size - 1] = digit++;
		store_u32(ends + i * sizeof(uint32_t), (uint32_t) (end += size));
	}
	if (digit > '9')
		count_to_next_ten(number);
	else
		number->data[size - 1] = digit;
	return count;
}

void
row_stamper_next(RowStamper *stamper, Vector *sequence_numbers, uint32_t count)
{
	for (; stamper->is_blank && count > 0; count--)
		vector_append_null(sequence_numbers);
	while (count > 0)
		count -= append_decade(&stamper->sequence_number, sequence_numbers, count);
}
