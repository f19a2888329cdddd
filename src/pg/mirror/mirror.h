/* What the rest of the extension has to do with mirrors. README.md describes how they work. */
#pragma once

/* Fails if the table is a mirror's target, unless this is the mirror's worker. */
void mirror_guard_target(Oid table, const char *what);

/* The table is being dropped. */
void mirror_forget_target(Oid table);

/* Tells the slot's streamer of this transaction's changes to its mirrors, once it has committed. */
void mirror_notify_at_commit(const char *slot);
void mirrors_notify_all_at_commit(void);

/* Nothing in shared memory outlasts a restart. These ask for the streamers that are needed. */
void mirrors_want_recorded(void);
void mirrors_want_in_database(void);
