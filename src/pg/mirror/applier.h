/* Applying messages to one target, within a transaction and as the target's owner. */
#pragma once

#include "pg/acting_role.h"
#include "pg/mirror/row_sink.h"
#include "pg/mirror/store.h"

typedef struct Applier
{
	const Mirror *mirror;
	Definition *definition; /* which the target's columns follow */

	/* The first source transaction to leave out, or 0. */
	XLogRecPtr until;

	/* After an error, the source transaction that caused it, or 0. */
	XLogRecPtr at_work;

	/*
	 * Another server's definition as it is now, if that cannot be followed. Rows are then taken
	 * only while they have the columns of `definition`.
	 */
	const Definition *unreachable;

	/* The rest is private. */
	XLogRecPtr transaction;
	List *layout;
	RowSink *sink;
	OuterRole outer;
} Applier;

/* `mirror` and `definition` are set, and the caller holds the mirror's lock or will take it. */
void applier_begin(Applier *applier);

/* Follows a change of the source's definition, or fails. */
void applier_adopt(Applier *applier, Definition *after);

/* Empties the target, and gives it the columns of `definition`. */
void applier_restart(Applier *applier);

/* False once `until` has been reached. The argument is the applier. */
bool applier_take(void *applier, StringInfo block);

void applier_end(Applier *applier);
