/* Learning from a few stored rows how another engine spells a table's keys and partition paths. */
#pragma once

#include "engine/version/version.h"

/*
 * Gives a version that is about to be written a config and keys that follow the rows of `stored`,
 * which may be the same version, or that refuse new rows. Fails if no write is safe.
 */
void key_sample_settle(TableVersion *version, const TableVersion *stored);
