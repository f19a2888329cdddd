/* Reading the keys of one base file, in row order. */
#pragma once

#include "engine/version/version.h"

typedef struct KeyReader KeyReader;

typedef struct StoredKey
{
	uint32_t row;      /* in the file */
	Slice key;         /* as index_key_append() spells it */
	const Cell *cells; /* by the schema; only the key's are set */
} StoredKey;

KeyReader *key_reader_open(MemPool *pool, const TableVersion *version, uint32_t group,
						   uint32_t first_row);

/* The key lasts until the next call. Skips rows with a null in theirs, which nobody can ask for. */
bool key_reader_next(KeyReader *reader, StoredKey *key);

/* Of the key that was read last, in the version's index. */
RowId key_reader_row_id(KeyReader *reader);
