/* The part of a check that compares each stored row with its file, its key and the index. */
#pragma once

#include "engine/check/report.h"
#include "engine/version/base_file.h"

typedef struct RowChecker RowChecker;

/* What a table's rows are held to. */
typedef struct RowRules
{
	bool probes_index; /* false if the index has no keys, or is damaged */
	bool are_ours;     /* other engines may store null and duplicate keys, and old file names */
} RowRules;

/* Remembers keys from file to file. */
RowChecker *row_checker_create(MemPool *pool, CheckReport *report, TableVersion *version,
							   RowRules rules);

/* How many of the rows checked so far have a key without nulls. */
uint64_t row_checker_key_count(const RowChecker *checker);

/* Reports each kind of problem once for the file, with a count of rows and none of their values. */
void row_checker_check_file(RowChecker *checker, MemPool *pool, const BaseFile *file,
							uint32_t group);
