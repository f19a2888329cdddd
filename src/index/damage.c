/* Reporting a damaged index. */
#include "index/damage.h"

#include <stddef.h>

static void (*damage_listener)(const char *path);

void
index_damage_set_listener(void (*listener)(const char *path))
{
	damage_listener = listener;
}

void
fail_index_damaged(const char *path, const char *cause)
{
	if (damage_listener != NULL)
		damage_listener(path);
	fail_with_hint(SQLSTATE_INDEX_CORRUPTED, "Call hudi_reindex() on the table to rebuild it.",
				   "record index file \"%s\" is damaged: %s", path, cause);
}
