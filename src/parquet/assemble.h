/* Putting the values of a field together from the slots and levels of its leaves. */
#pragma once

#include "parquet/leaf_reader.h"

typedef struct Assembler Assembler;

/* Takes the field's leaves in order. Each needs a decoder of its own. */
Assembler *assembler_create(MemPool *pool, const SchemaNode *node, LeafReader *const *leaves);

/* Appends rows that lie within one page of every leaf. Going forward decodes each page once. */
void assemble_rows(Assembler *assembler, uint32_t first, uint32_t count, Vector *values);
