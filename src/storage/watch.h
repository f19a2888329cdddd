/* Learning of the changes to a folder's names, by any process, without listing it again. */
#pragma once

#include <stdbool.h>

#include "base/pool.h"

typedef struct FolderWatch FolderWatch;

/* Lasts until the pool ends. NULL where a change could go unreported, as on a network. */
FolderWatch *folder_watch_start(MemPool *pool, const char *folder);

/* Returns false to give up. */
typedef bool (*NameChange)(void *arg, const char *name, bool was_added);

/*
 * Reports, in order, every change since the last call that a listing would show by now. False if it
 * has lost track or `report` has given up, after which the watch is of no more use.
 */
bool folder_watch_report(FolderWatch *watch, NameChange report, void *arg);
