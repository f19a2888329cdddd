/* The footer keys that let Hudi's bloom index skip a base file: a key range and a bloom filter. */
#pragma once

#include "base/vector.h"
#include "parquet/writer.h"

typedef struct KeyFilter KeyFilter;

/* For a file that starts without rows. Takes 16 bytes a key, up to 7 MB for four million. */
KeyFilter *key_filter_create(MemPool *pool);

/*
 * For a file that starts with the rows of `source` and will gain more. Carries on from its footer,
 * or reads its record keys if the footer has no filter of use. `source` must stay open until
 * key_filter_store(), which reads them if the filter has become too full.
 */
KeyFilter *key_filter_continue(MemPool *pool, const ParquetReader *source);

void key_filter_add(KeyFilter *filter, const Vector *record_keys);

/* Sets the footer keys. */
void key_filter_store(KeyFilter *filter, ParquetWriter *writer);

/* Removes those that the writer has from its source. */
void key_filter_remove(ParquetWriter *writer);

/* What a file's footer says of its record keys. */
typedef struct KeyFooter KeyFooter;

/* Outlives the reader. Has the filter only if it is sound and fits in *room, which it lessens. */
KeyFooter *key_footer_read(MemPool *parent, const ParquetReader *reader, size_t *room);
void key_footer_release(KeyFooter *footer, size_t *room);

/* True for any key if the footer has neither a range nor a filter. */
bool key_footer_may_contain(const KeyFooter *footer, Slice record_key);

/* Fails if the footer's range or filter rules out a record key that the file holds. */
void key_filter_verify(MemPool *pool, const ParquetReader *reader, const char *path);
