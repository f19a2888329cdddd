/*
 * The workers of mirrors, in shared memory. Each slot has a streamer, and at times a copier. The
 * launcher starts one again, whatever ended it, until it says that it has finished.
 */
#pragma once

#include "access/xlogdefs.h"
#include "datatype/timestamp.h"

typedef enum ProcessRole
{
	ROLE_STREAMER,
	ROLE_COPIER
} ProcessRole;

/* What a streamer last knew. Zero where it knew nothing. */
typedef struct StreamProgress
{
	XLogRecPtr wal_end;
	XLogRecPtr restart;
	XLogRecPtr position; /* up to which mirrors that are well have everything */
	TimestampTz as_of;
	bool lacks_worker; /* the server has had no room to start it, or its copier */
} StreamProgress;

void mirror_processes_init(void);

/* For any process. None of these raises an error. */
void process_want(const char *slot, ProcessRole role);
bool process_is_wanted(const char *slot, ProcessRole role);
void streamer_notify(const char *slot); /* its mirrors have changed */
StreamProgress streamer_progress(const char *slot);

/* Asks for a position past every commit so far, or gives 0 meanwhile. *ticket is 0 at first. */
XLogRecPtr streamer_ask_for_mark(const char *slot, uint64 *ticket);

/* Returns when they have ended. They come back later. */
void mirror_processes_terminate(Oid database);

/* For the launcher. Returns when to call it again, unless something wakes the launcher first. */
TimestampTz mirror_processes_start(void);

/* For a worker. False if it is not wanted. The database is InvalidOid if that has been dropped. */
bool process_attach(Datum argument, char **slot, Oid *database);
uint64 process_news(void);
void process_set_healthy(void);

/* Around a wait that only a restart can end, which any news then brings about. */
void process_set_blocked(bool is_blocked);

/* False, and it is still wanted, if there has been news since `news`. */
bool process_finish(uint64 news);

/* For a streamer. */
void streamer_publish(StreamProgress progress);
uint64 streamer_unanswered_ticket(void); /* or 0 */
void streamer_answer(uint64 ticket, XLogRecPtr mark);
XLogRecPtr streamer_last_mark(void);
