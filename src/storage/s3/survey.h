/* One listing of a whole tree, which answers a thread's questions about it for a short while. */
#pragma once

#include "storage/s3/listing.h"

/* As storage_survey() and storage_end_survey(). */
void survey_begin(MemPool *pool, const char *folder);
void survey_end(void);

/* False if no survey covers the path. Else *found is NULL if there was no such object. */
bool survey_find(const char *path, const ListedKey **found);

/* As keys_list() for LIST_FOLDER. False if no survey covers the folder. */
bool survey_list(MemPool *pool, const char *folder, KeyList *list);
