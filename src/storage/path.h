/* What the text of a path tells. */
#pragma once

#include <stdbool.h>
#include <string.h>

#define S3_SCHEME "s3://"

static inline bool
path_is_in_bucket(const char *path)
{
	return strncmp(path, S3_SCHEME, strlen(S3_SCHEME)) == 0;
}

/* Whether the path is the folder, or lies in it. No folder but "/" may end in a slash. */
static inline bool
path_is_within(const char *folder, const char *path)
{
	size_t length = strlen(folder);

	return strncmp(path, folder, length) == 0 &&
		   (length == 1 || path[length] == '/' || path[length] == '\0');
}
