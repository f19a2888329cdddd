/* What the fuzz targets share. Each <name>_fuzz.c defines fuzz_one(). */
#pragma once

#include "hudi/config/table_config.h"
#include "storage/storage.h"

/* May fail with any error but an internal one. */
void fuzz_one(MemPool *pool, Slice input);

/* Runs a step whose failure should not keep the input from later steps. False if it failed. */
bool fuzz_step(void (*step)(void *arg), void *arg);

/* Reports a finding unless the promise holds. */
void fuzz_require(bool holds, const char *promise);

/* A folder that is emptied after each input. */
const char *fuzz_folder(void);

/* A table of that version, whose timeline and archive are that folder too. */
TableConfig fuzz_config(int version);

/* Stores the content at a path within that folder, and returns the whole path. */
const char *fuzz_store(MemPool *pool, const char *name, Slice content);

/* A copy whose last eight bytes, which it must have, are the checksum of the rest. */
Slice fuzz_reseal(MemPool *pool, Slice file);
