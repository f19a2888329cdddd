/* Percent-encoding. libcurl's cannot keep slashes, or read a plus sign as a space. */
#pragma once

#include "base/pool.h"

/* Escapes all but the characters that need no escape, and slashes if they are to be kept. */
const char *url_escape(MemPool *pool, const char *text, bool keeps_slashes);

/* For a value in a query. */
const char *url_unescape(MemPool *pool, const char *text);
