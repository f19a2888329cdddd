/* The dictionary of a chunk that is being written. Entries are only ever added at the end. */
#pragma once

#include "parquet/page_values.h"

typedef struct Dictionary
{
	Vector entries;     /* laid out as a page's slots are */
	size_t longest;     /* the most bytes that an entry takes there */
	ByteBuf table;      /* for finding entries; filled at the first search */
	int table_bits;     /* 0 until then */
	ByteBuf last_use;   /* a uint32 an entry: the last call of dictionary_note_use() to meet it */
	uint32_t use_count; /* of those calls */
	ByteBuf collected;
} Dictionary;

Dictionary dictionary_new(MemPool *pool);
void dictionary_reset(Dictionary *dictionary, uint32_t width);

/* Makes an empty dictionary a copy of another's entries. */
void dictionary_inherit(Dictionary *dictionary, const Vector *entries);

/* These find the index of each value, and add those whose bytes no entry has. A null gets 0. */
void dictionary_intern_all(Dictionary *dictionary, DenseValues values, uint32_t *indices);
void dictionary_intern_rows(Dictionary *dictionary, const Vector *values, uint32_t first,
							uint32_t count, uint32_t *indices);

/* Takes back the entries from `count` on, which no page may use. */
void dictionary_truncate(Dictionary *dictionary, uint32_t count);

/* Records that a page has these indices, and returns each of its values at least once. */
DenseValues dictionary_note_use(Dictionary *dictionary, DenseValues indices);

/* How many entries the recorded pages use. */
uint32_t dictionary_used_entries(const Dictionary *dictionary);
