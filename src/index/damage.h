/* Reporting a damaged index. */
#pragma once

#include "base/failure.h"

static inline _Noreturn void
fail_index_damaged(const char *path, const char *cause)
{
	fail_with_hint(SQLSTATE_INDEX_CORRUPTED, "Call hudi_reindex() on the table to rebuild it.",
				   "record index file \"%s\" is damaged: %s", path, cause);
}
