/* Finding a version's live file groups by name, as other versions and index states know them. */
#pragma once

#include "engine/keys/index_fit.h"

typedef struct GroupNames GroupNames;

GroupNames *group_names_of(MemPool *pool, const TableVersion *version);

/* The group's number, or NO_GROUP. */
uint32_t group_names_find(GroupNames *names, const char *partition, const char *file_id);

/* The same, if the group also has this slice's files, and so the same rows. */
uint32_t group_names_find_unchanged(GroupNames *names, const FileSlice *earlier);

bool slices_share_base_file(const FileSlice *a, const FileSlice *b);
