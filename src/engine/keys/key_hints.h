/* What Hudi's record keys and file names tell of where a key is, as far as we can trust them. */
#pragma once

#include "base/vector.h"
#include "hudi/keys/keys.h"
#include "hudi/timeline/file_slices.h"

/* Whether files have record keys, which record_key_spellings() can tell from a row's values. */
bool record_keys_are_known(const KeyLayout *keys);

/* Fills a vector of strings with each record key that the row may have been given. */
void record_key_spellings(const KeyLayout *keys, const Cell *row, Vector *spellings);

#define ANY_BUCKET UINT32_MAX

/* ANY_BUCKET for a group that is not named as a bucket, or in a table without buckets. */
uint32_t bucket_of_slice(const TableConfig *config, const FileSlice *slice);

/* ANY_BUCKET for a key on whose bucket Hudi's releases disagree. Overwrites `scratch`. */
uint32_t bucket_of_stored_row(const KeyLayout *keys, const Cell *row, ByteBuf *scratch);

static inline bool
buckets_may_agree(uint32_t a, uint32_t b)
{
	return a == b || a == ANY_BUCKET || b == ANY_BUCKET;
}
