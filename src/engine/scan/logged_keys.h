/* Finding keys in a version that has logs. Its index knows only the rows of base files. */
#pragma once

#include "engine/version/version.h"

/* Whether the version has the stored row, which a log may have deleted. Not for threads. */
bool version_has_row(TableVersion *version, RowId id);

/* Whether the index's answer for any key is also the logs'. Quick. */
bool logs_leave_keys_alone(TableVersion *version);

/* Whether `found`, the index's answer for a key or NO_ROW, is also the logs'. */
bool logs_confirm(TableVersion *version, RowId found);

/*
 * Drops the RowIds from `start` on whose rows logs have deleted, and adds those that only they
 * have.
 */
void logs_correct_copies(TableVersion *version, Slice key, ByteBuf *ids, size_t start);

/* Whether that has left more than one row for any key. */
bool logs_met_duplicates(const TableVersion *version);

/* Frees what the calls above have gathered. */
void logged_keys_forget(TableVersion *version);
