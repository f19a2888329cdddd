/* Refusing what is past a limit. */
#include "base/size_limits.h"

#include <inttypes.h>

#define HINT "See \"Limits\" in the manual."

void
fail_over_limit(const char *path, const char *what, uint64_t limit)
{
	if (path == NULL)
		fail_with_hint(SQLSTATE_LIMIT_EXCEEDED, HINT, "cannot write more than %" PRIu64 " %s",
					   limit, what);
	fail_with_hint(SQLSTATE_LIMIT_EXCEEDED, HINT, "\"%s\" has more than %" PRIu64 " %s", path,
				   limit, what);
}
