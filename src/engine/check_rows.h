/* The part of a check that compares each stored row with its file, its key and the index. */
#pragma once

#include "engine/base_file.h"
#include "engine/check.h"

typedef struct RowChecker RowChecker;

/* Remembers keys from file to file. `probe_index` is false if the index is missing or damaged. */
RowChecker *row_checker_create(MemPool *pool, CheckReport *report, const TableVersion *version,
							   bool probe_index);

/* Reports each kind of problem once for the file, with a count of rows and none of their values. */
void row_checker_check_file(RowChecker *checker, MemPool *pool, const BaseFile *file,
							uint32_t group);
