/* The meta values that a commit gives to the rows that it writes. */
#include "engine/stamper.h"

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
	return (RowStamper){
		.commit_time = one_string(pool, time.text),
		.partition = one_string(pool, partition),
		.file_name = one_string(pool, file_name),
		.sequence_prefix = slice_of_text(pool_printf(pool, "%s_%u_", time.text, task)),
	};
}

Vector *
column_vectors_new(MemPool *pool, const TableSchema *schema)
{
	Vector *vectors = POOL_ARRAY(pool, Vector, (size_t) schema->count);

	for (int column = 0; column < schema->count; column++)
		vectors[column] = vector_new(pool, value_width(schema->fields[column].type));
	return vectors;
}
