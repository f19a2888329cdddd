/* Mirrors, as rows of hudi_internal.mirrors. Every read sees the latest committed state. */
#pragma once

#include "access/xlogdefs.h"
#include "datatype/timestamp.h"
#include "nodes/pg_list.h"

typedef enum MirrorState
{
	MIRROR_COPYING,
	MIRROR_STREAMING,
	MIRROR_PAUSED,
	MIRROR_STOPPED,
	MIRROR_DETACHED
} MirrorState;

typedef struct Mirror
{
	Oid target;
	char *slot;
	Oid server;        /* InvalidOid for a source in this database */
	Oid connects_as;   /* whose user mapping is used */
	char *publication; /* NULL if there is no server */
	MirrorState state;
	int64 epoch; /* rises whenever work in progress is to be given up */
	char *definition;

	/* The target has every transaction whose commit record begins before this. 0 before a copy. */
	XLogRecPtr applied;
	TimestampTz applied_as_of;

	char *error; /* or NULL */
	char *remedy;
	TimestampTz error_at;
} Mirror;

const char *mirror_state_name(MirrorState state);

static inline bool
mirror_holds_wal(const Mirror *mirror)
{
	return !XLogRecPtrIsInvalid(mirror->applied);
}

static inline bool
mirror_is_running(const Mirror *mirror)
{
	return mirror->state == MIRROR_COPYING || mirror->state == MIRROR_STREAMING;
}

/* Palloc'd. NULL if the table is no mirror's target. */
Mirror *mirror_find(Oid target);
bool mirror_exists(Oid target);

/* Those that use the slot, or all for NULL. Empty if the extension is gone. */
List *mirrors_list(const char *slot);

/* Needed to change a mirror's row or its target, and held until the transaction ends. */
bool mirror_lock(Oid target, bool waits);

bool mirror_is_locked_here(Oid target); /* by this transaction */

/* Whether the current user may know of the mirror. */
bool mirror_is_visible(Oid target);

/* Its error, which may quote a row, as the current user may see it. NULL if it has none. */
const char *mirror_visible_error(const Mirror *mirror);

/* Locks a mirror and reads it again. NULL if it is locked, gone, or in another epoch. */
Mirror *mirror_reclaim(const Mirror *known, bool waits);

/* Begins a new epoch, without an error. */
void mirror_change_state(Mirror *mirror, MirrorState state);

void mirror_save(const Mirror *mirror);

/* Returns the name of its slot, or NULL if there was no such mirror. */
char *mirror_delete(Oid target);
