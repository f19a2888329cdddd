/* Finding what an erasure has to do to a version's file groups. */
#pragma once

#include "engine/version/version.h"

typedef struct Survey Survey;

/*
 * Opens every base file's footer, merges the logs of partitions that may have no row left, and
 * gives a partition that has lost its marker a new one.
 */
Survey *erase_survey(MemPool *pool, TableVersion *version);

/* The two below are quick, and for the same version or a later one. */

/* Whether the group is a base file that is proven to hold nothing but its rows. */
bool survey_finds_clean(const Survey *survey, const FileSlice *slice);

/* Whether the group is as it was when its whole partition was found to have no rows. */
bool survey_finds_emptied(const Survey *survey, const FileSlice *slice);

/*
 * Fails if a commit of this extension from the boundary on has written a file that is not proven.
 */
void erase_require_afresh(MemPool *parent, const TableConfig *config, const History *history,
						  InstantTime boundary);
