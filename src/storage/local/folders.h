/* Listing, making and emptying local folders. These are methods of the backend. */
#pragma once

#include "storage/storage.h"

FolderListing local_list(MemPool *pool, const char *folder);
bool local_is_folder(const char *path);
void local_make_folder(const char *path);
void local_remove(const char *path);
void local_remove_empty_folder(const char *path);
void local_remove_tree(const char *path);
