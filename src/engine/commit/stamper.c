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

void
row_stamper_next(RowStamper *stamper, Vector *sequence_numbers)
{
	if (stamper->is_blank)
	{
		vector_append_null(sequence_numbers);
		return;
	}

	ByteBuf *number = &stamper->sequence_number;
	uint8_t *digit = &number->data[number->size - 1];

	vector_append(sequence_numbers, buf_slice(number));

	/* Counting in place is several times quicker than formatting each number. */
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

Vector *
column_vectors_new(MemPool *pool, const TableSchema *schema)
{
	Vector *vectors = POOL_ARRAY(pool, Vector, (size_t) schema->count);

	for (int column = 0; column < schema->count; column++)
		vectors[column] = vector_new(pool, value_width(schema->fields[column].type));
	return vectors;
}
