/* Finding the mirrors that their slot can no longer serve. */
#pragma once

#include "pg/mirror/source.h"

/* Detaches those. Returns whether there were any, so that the list is out of date. */
bool review_mirrors(const List *mirrors, const SlotState *slot);

/* Those that are running or hold WAL. Likewise returns whether there were any. */
bool detach_all(const List *mirrors, const char *cause, const char *hint);

bool is_over_wal_limit(XLogRecPtr held_from, const SlotState *slot);

/* Now and then, if the slot holds half of what a mirror may. */
void warn_of_held_wal(const char *name, const SlotState *slot);
