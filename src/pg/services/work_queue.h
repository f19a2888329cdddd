/* The tables that workers are to look at, in shared memory. */
#pragma once

#include "pg/services/waiting.h"

/* Each has workers of its own, so that long work never holds up quick work. */
typedef enum Lane
{
	LANE_TIDY,   /* recovering, cleaning and archiving */
	LANE_REWRITE /* indexing, compacting and clustering */
} Lane;

#define EVERY_TABLE InvalidOid

typedef struct WorkRequest
{
	Oid database;
	Oid table; /* the relation that users name, or EVERY_TABLE */
	Lane lane;
	TimestampTz due;
	int commits;       /* enough of them make it due at once */
	bool is_last_look; /* no other follows, unless this one finds work */
} WorkRequest;

void work_queue_init(void);

/* Joins any request for the same table and lane. If there is no room, every table gets a look. */
void work_queue_add(WorkRequest request);

/* For what can wait. False, with nothing done, if the queue is half full. */
bool work_queue_offer(WorkRequest request);

/* Takes the earliest if it is due. Otherwise request->due is its time, or DT_NOEND. */
bool work_queue_take(Oid database, Lane lane, WorkRequest *request);

/* The earliest that `is_wanted`, which must be quick and not fail. If none, it is due DT_NOEND. */
WorkRequest work_queue_earliest(bool (*is_wanted)(const WorkRequest *request));

void work_queue_postpone(Oid database, TimestampTz until);
void work_queue_forget(Oid database);

/* Asks for a look at every database, and tells the launcher that there was such a request. */
void work_queue_add_all(void);
bool work_queue_take_all(void);
