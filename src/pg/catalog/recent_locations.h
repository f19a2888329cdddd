/*
 * Where this process has found foreign tables in the last few seconds. A worker that looks at every
 * table would otherwise resolve every other's location each time. The option cannot change, so only
 * a new root or symbolic link can outdate an answer.
 */
#pragma once

void recent_location_note(Oid foreign_relid, const char *location);

/* False if it is not known. */
bool recent_location_differs(Oid foreign_relid, const char *location);

/* Call it before a round of the others. */
void recent_locations_expire(void);
