/* How a relation's attributes match the columns of its stored table. */
#pragma once

#include "utils/relcache.h"

#include "hudi/keys/keys.h"
#include "pg/types/codec.h"

typedef struct BoundAttribute
{
	int column; /* in the TableSchema, where it may be a meta column; -1 if dropped */
	Codec codec;
} BoundAttribute;

typedef struct TableBinding
{
	const char *name; /* of the table as users know it */
	int attribute_count;
	BoundAttribute *attributes;      /* by attribute number less one */
	AttrNumber *attribute_of_column; /* InvalidAttrNumber for a column that is not declared */
} TableBinding;

/* Palloc'd. Fails, naming the column, if one is not stored or its type cannot read it. */
TableBinding *bind_table(Relation foreign_table, const KeyLayout *keys);

/* With the stored type that a new column gets. Fails, naming the column, if there is none. */
void codec_of_attribute(Codec *codec, const char *table_name, Form_pg_attribute attribute);
