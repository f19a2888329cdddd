/*
 * The keys of the last few thousand rows that were found. A log's record and a row's lock need its
 * key, which a lookup has just had in hand. Not for threads.
 */
#pragma once

#include "engine/version/version.h"

/* These copy the keys. Any RowId may be NO_ROW. */
void version_note_keys(TableVersion *version, const Vector *keys, const RowId *ids);
void version_note_key(TableVersion *version, Slice key, RowId id);

/* False if there is no note of it. The key lasts until the next call. */
bool version_recall_key(TableVersion *version, RowId id, Slice *key);

void key_notes_forget(TableVersion *version);
