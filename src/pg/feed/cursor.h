/* A consumer's cursor: the commits that it has read. */
#pragma once

#include "hudi/timeline/committed_writes.h"

/*
 * The same set in bounded space: the latest commits, and the exceptions among the earlier ones.
 * It points into `writes`.
 */
CommittedWrites cursor_of_writes(const CommittedWrites *writes);

/* To and from the stored form, which is text. Palloc'd. */
char *cursor_format(const CommittedWrites *cursor);
CommittedWrites cursor_parse(const char *text);
