/* The archived timeline of versions 8 and 9: Parquet files that a manifest lists. */
#pragma once

#include "hudi/timeline/timeline.h"

typedef struct Archive Archive;

/* Reads nothing until it is asked, and then only the files that can have the answer. */
Archive *archive_open(MemPool *pool, const TableConfig *config);

/* When an archived instant completed. For one that the archive lacks, its own time. */
InstantTime archive_completion(Archive *archive, InstantTime time);

/* No archived instant completed after this. Empty if there is none. */
InstantTime archive_last_completion(Archive *archive);
