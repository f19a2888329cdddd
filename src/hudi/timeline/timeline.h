/*
 * The active timeline: the instant files in .hoodie/, or from version 8 in .hoodie/timeline/, where
 * the name of a completed one also has its time of completion.
 */
#pragma once

#include "hudi/timeline/instant_time.h"

typedef enum InstantState
{
	INSTANT_REQUESTED,
	INSTANT_INFLIGHT,
	INSTANT_COMPLETED
} InstantState;

#define ACTION_COMMIT "commit"
#define ACTION_REPLACE_COMMIT "replacecommit"
#define ACTION_DELTA_COMMIT "deltacommit"
#define ACTION_CLUSTERING "clustering"
#define ACTION_COMPACTION "compaction"
#define ACTION_LOG_COMPACTION "logcompaction"
#define ACTION_CLEAN "clean"
#define ACTION_ROLLBACK "rollback"
#define ACTION_RESTORE "restore"
#define ACTION_SAVEPOINT "savepoint"

typedef struct Instant
{
	InstantTime time;
	const char *action;
	InstantState state;     /* the furthest that it has reached */
	InstantTime completion; /* empty unless its file's name has one */
} Instant;

typedef struct Timeline
{
	Instant *instants; /* oldest first */
	size_t count;
} Timeline;

static inline bool
timeline_has_completion_times(const TableConfig *config)
{
	return config->version >= 8;
}

Timeline timeline_read(MemPool *pool, const TableConfig *config);

/* NULL if there is none. A NULL action stands for any that writes data. */
const Instant *timeline_find(const Timeline *timeline, InstantTime time, const char *action);

static inline bool
instant_has_action(const Instant *instant, const char *action)
{
	return strcmp(instant->action, action) == 0;
}

/* Whether the action is one whose completed file has commit metadata. */
bool instant_is_commit(const Instant *instant);

/* Whether it is a commit, or a compaction or clustering that will complete as one. */
bool instant_writes_data(const Instant *instant);

/* The instant, in the state that a file of the timeline marks. False for any other file. */
bool instant_of_file_name(const char *name, Instant *instant);

/* The file that marks the instant's state. */
const char *instant_path(MemPool *pool, const TableConfig *config, const Instant *instant);

/* The present in the table's zone, or else the first time after every one on the timeline. */
InstantTime timeline_next_time(const TableConfig *config, const Timeline *timeline);
