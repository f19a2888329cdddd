/* Removing every data file from before an erasure's boundary, and the folders that this empties. */
#pragma once

#include "hudi/timeline/timeline.h"

/* What an erasure leaves of the table's files. */
typedef struct Remainder
{
	InstantTime boundary; /* all that is named for this time or a later one */
	const char **kept;    /* and these earlier base files, relative to the table */
	size_t kept_count;
} Remainder;

typedef struct Sweep
{
	const char **emptied; /* folders with no file but a marker, each before the one that holds it */
	size_t emptied_count;

	/* Files that are not Hudi's, which stay. */
	const char *stranger; /* any one, or NULL */
	const char *squatter; /* one that keeps a partition without rows in being, or NULL */
} Sweep;

/* Durable. Writers may go on. */
Sweep erase_sweep_files(MemPool *pool, const TableConfig *config, const Remainder *remainder);

/* Durably removes those that are still empty. No write may be under way. */
void erase_sweep_folders(MemPool *pool, const TableConfig *config, const Sweep *sweep);
