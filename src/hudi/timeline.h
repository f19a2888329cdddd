/* The active timeline of a version 6 table: the instant files in .hoodie/. */
#pragma once

#include "hudi/table_config.h"

/* yyyyMMddHHmmssSSS. Times compare as strings; the empty one precedes all others. */
typedef struct InstantTime
{
	char text[18];
} InstantTime;

static inline int
instant_compare(InstantTime a, InstantTime b)
{
	return strcmp(a.text, b.text);
}

/* False unless the text is 14 or 17 digits. */
bool instant_parse(Slice text, InstantTime *time);

typedef enum InstantState
{
	INSTANT_REQUESTED,
	INSTANT_INFLIGHT,
	INSTANT_COMPLETED
} InstantState;

#define ACTION_COMMIT "commit"
#define ACTION_REPLACE_COMMIT "replacecommit"
#define ACTION_SAVEPOINT "savepoint"

typedef struct Instant
{
	InstantTime time;
	const char *action;
	InstantState state; /* the furthest that it has reached */
} Instant;

typedef struct Timeline
{
	Instant *instants; /* oldest first */
	size_t count;
} Timeline;

Timeline timeline_read(MemPool *pool, const TableConfig *config);

/* Whether the action is one that writes data, and so has commit metadata. */
bool instant_is_commit(const Instant *instant);

/* The file that marks the instant's state. */
const char *instant_path(MemPool *pool, const TableConfig *config, const Instant *instant);

/* The present in the table's zone, or else the first time after every instant on the timeline. */
InstantTime timeline_next_time(const TableConfig *config, const Timeline *timeline);

/* Durably marks a commit or an overwrite of the table as requested and inflight. */
void timeline_begin(const TableConfig *config, InstantTime time, const char *action);

/* Durably removes the base files of a commit that never completed, and then its timeline files. */
void timeline_discard(const TableConfig *config, InstantTime time, const char *action);
