/* Timestamps that Hudi releases before 1.1 stored under the wrong type. */
#include "base/value_repair.h"

ValueType
value_type_repair(MemPool *pool, ValueType declared, ValueType of_table)
{
	if ((declared.kind == KIND_INT64 && of_table.kind == KIND_TIMESTAMP) ||
		(type_is_timestamp(declared) && type_is_timestamp(of_table) &&
		 of_table.precision == MILLISECOND_PRECISION))
		return of_table;
	if (!type_is_nested(declared) || declared.kind != of_table.kind)
		return declared;

	Field *children = POOL_ARRAY(pool, Field, declared.child_count);

	for (int i = 0; i < declared.child_count; i++)
	{
		children[i] = declared.children[i];
		for (int j = 0; j < of_table.child_count; j++)
			if (declared.kind == KIND_STRUCT
					? strcmp(children[i].name, of_table.children[j].name) == 0
					: i == j)
				children[i].type =
					value_type_repair(pool, children[i].type, of_table.children[j].type);
	}
	declared.children = children;
	return declared;
}
