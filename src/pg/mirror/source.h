/* Where changes come from: this database's log, or a publication on another server. */
#pragma once

#include "pg/mirror/connection.h"
#include "pg/mirror/follower.h"

typedef struct SlotState
{
	bool is_usable;
	XLogRecPtr confirmed;
	XLogRecPtr restart;
	XLogRecPtr wal_end;
	bool lacks_publication;
} SlotState;

/* Takes a block of inserts. */
typedef void (*CopyTaker)(void *arg, StringInfo block);

typedef struct Source Source;

/* All are called outside a transaction, unless they say otherwise. */
typedef struct SourceMethods
{
	SlotState (*inspect)(Source *source);

	/* In place of any that has its name. Waits for the source's open transactions. */
	void (*create_slot)(Source *source);

	/* What it allocates in the current memory context is needed until the stream is closed. */
	void (*open)(Source *source, List *followers, XLogRecPtr start);
	void (*close)(Source *source);

	/* Spools whole transactions. False if none is to be had at once. */
	bool (*read)(Source *source);
	void (*await)(Source *source, long milliseconds);

	/* Comes between reading and any transaction. */
	void (*stop_reading)(Source *source);
	void (*confirm)(Source *source, XLogRecPtr position);

	/* A position that the stream will reach, and that is past every commit so far. */
	XLogRecPtr (*mark)(Source *source);

	/* In a transaction. NULL where the stream itself has the definitions. */
	List *(*describe)(Source *source, const List *known);

	/*
	 * Sets `position` to that of a snapshot, and returns the table's definition there, or NULL if
	 * it has just changed. Leaves a transaction open, in which the next is called.
	 */
	Definition *(*begin_copy)(Source *source, const Definition *last);
	void (*copy_rows)(Source *source, const Definition *definition, CopyTaker take, void *arg);
} SourceMethods;

struct Source
{
	const SourceMethods *methods;
	const char *slot;
	const char *address; /* NULL for this database */

	/* Every transaction whose commit record begins before this has been spooled. */
	XLogRecPtr position;
	TimestampTz last_commit_time;
};

Source *local_source_create(const char *slot);
void local_slot_drop(const char *name);
SlotState local_slot_inspect(const char *name);

Source *remote_source_create(const char *slot, Address address, const char *publication);
void remote_slot_drop(const char *slot, Address address);

/* Of either kind, in the current memory context. NULL if its server has been dropped. */
Source *source_of(const Mirror *mirror);

/* Whether the server and the user mapping are as they were. Fails if they may no longer be used. */
bool source_is_current(const Source *source, const Mirror *mirror);
