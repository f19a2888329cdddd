/* The bounds that the metadata table has for a version's base files, which spare opening them. */
#pragma once

#include "engine/version/version.h"

typedef struct FileBounds FileBounds;

/* For asking about several columns, with the metadata table opened once at most. */
typedef struct BoundsSource BoundsSource;

/* Reads nothing yet. Safe on any thread. */
BoundsSource *bounds_source_create(MemPool *pool, const TableVersion *version);

/* Closes its files. The bounds last as long as its pool. */
void bounds_source_close(BoundsSource *source);

/*
 * Through the process's cache. NULL if the table has no such statistics, or too few files to repay
 * reading them.
 */
const FileBounds *file_bounds_of(BoundsSource *source, int column);

/* False if they do not tell, or cannot be trusted. */
bool file_bounds_find(const FileBounds *all, const FileSlice *slice, ValueBounds *bounds);
