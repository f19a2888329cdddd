/* Checking what a user says of a table's buckets, which other engines rarely record. */
#pragma once

#include "engine/version/version.h"

/*
 * What in the table's file ids, or in a sample of its keys, shows that it does not have these
 * buckets; NULL if nothing does.
 */
const char *buckets_find_misfit(MemPool *pool, const TableVersion *version, IndexChoice index);

/* Fails if the file ids disagree with the table's config on buckets. Reads no file. */
void buckets_require_writable(const TableVersion *version);
