/* Plain Parquet files as a version of a table, so that they can be scanned like one. */
#pragma once

#include "engine/version/version.h"

/* What is known of a column besides its Field. */
typedef struct PlainColumn
{
	uint32_t file_count;  /* of the files that store it with a type */
	const char *source;   /* the file that gave it its type; NULL while only nulls were seen */
	const char *conflict; /* why it has no one type, and so KIND_OTHER; or NULL */
} PlainColumn;

/*
 * The schema has the columns of all files, by name and widened, and then those of hive-style
 * folders. Its meta columns are placeholders, so that files can have columns of those names.
 */
typedef struct PlainFiles
{
	TableVersion *version; /* without the files' path_values, which are the caller's to set */
	TableSchema *schema;   /* the version's, for the caller to retype columns that no file stores */
	PlainColumn *columns;
} PlainFiles;

/*
 * Reads every footer. The absolute `paths` are `location` itself, or lie under it. They give the
 * folders, and `targets` the files to read, which differ where there is a symbolic link.
 */
PlainFiles plain_files_open(MemPool *pool, const char *location, NameList paths, NameList targets);

/* Adds a column that no file has, and returns its number. */
int plain_files_add_column(PlainFiles *files, const char *name);
