/* Markers: empty files under .hoodie/.temp/<instant>, by which Hudi finds what to roll back. */
#pragma once

#include "hudi/timeline/timeline.h"

/* For a base file that is about to be written. Returns the folder to sync before it is. */
const char *marker_write(MemPool *pool, const TableConfig *config, InstantTime time,
						 const char *partition, const char *file_name);

void markers_remove(MemPool *pool, const TableConfig *config, InstantTime time);
