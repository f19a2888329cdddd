/*
 * The folders that paths must not leave.
 *
 * A table's location is resolved when its rights are checked, but whoever writes its folder decides
 * what lies below. So storage.c has every path checked here, whatever it was made from. Until a
 * root has been added, every path passes.
 */
#pragma once

#include <stdbool.h>

/*
 * The folder is absolute, with no symbolic link, "." or "..". Call it while no other thread runs.
 */
void roots_add(const char *folder);

/* Whether the path is under every root that `origin` is under. */
bool roots_allow(const char *origin, const char *path);

/* Fails if the path has a "..", or if a symbolic link takes it out of a root that it is under. */
void roots_check(const char *path);

/* The same, for a call that does not follow a link in the last place. */
void roots_check_parent(const char *path);
