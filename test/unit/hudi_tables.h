/* Tables for tests of the Hudi format. */
#pragma once

#include "hudi/config/table_config.h"

#define NAMES(...)                                                                                 \
	((NameList){(const char *[]){__VA_ARGS__}, COUNT_OF(((const char *[]){__VA_ARGS__}))})

/* Unpacks a table that Spark wrote, such as "cow/v6_empty". Skips the test if it is absent. */
const char *sample_table(MemPool *pool, const char *name);

/* Makes a table of ours with the columns id, ts, city and day in a new folder, and reads it. */
TableConfig *new_table(MemPool *pool, TableConfig wanted);

/* The path is relative to the folder. Makes the folders above the file, and replaces the file. */
void put_file(MemPool *pool, const char *folder, const char *path, const char *text);

const char *file_text(MemPool *pool, const char *folder, const char *path);

/* A copy of what table_config_read() gives, which the process may share. */
TableConfig *config_to_change(MemPool *pool, const char *location);
