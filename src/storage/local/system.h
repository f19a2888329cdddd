/* What local files and folders share: opening, syncing and permissions. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

bool errno_means_absent(void);

/* As open(). */
int open_path(const char *path, int flags);

bool fsync_is_on(void);

/* False, with errno set, if it fails. */
bool sync_descriptor(int descriptor);

/* These two are methods of the backend. */
void local_sync_file(const char *path);
void local_sync_folder(const char *path);

/* Whether a new name at this path should take the permissions of its folder, which are `mode`. */
bool parent_is_shared(const char *path, mode_t *mode);
