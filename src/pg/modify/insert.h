/* Inserting a row, and what to do when its key is taken. */
#pragma once

#include "nodes/plannodes.h"

#include "pg/modify/blind_update.h"

typedef enum ConflictAction
{
	CONFLICT_FAILS,
	CONFLICT_DOES_NOTHING,
	CONFLICT_UPDATES,   /* ON CONFLICT DO UPDATE */
	CONFLICT_OVERWRITES /* on_duplicate = 'upsert' */
} ConflictAction;

typedef struct Inserter
{
	RowWriter *writer;
	ConflictAction action;
	Assignments assignments;
	ExprState *condition;
	ProjectionInfo *projection;
	TupleTableSlot *spare;
	AttrNumber *ordering;
	int ordering_count;
	FmgrInfo **comparators; /* for those */
	Datum *values;          /* of an overwrite */
	bool *nulls;
	bool may_overwrite;
	bool copies_proposed_values; /* the update only sets columns to the same ones of EXCLUDED */
	List *given_attributes;      /* of the plan's tuples; NIL if they have all */
	AttrNumber *sources; /* where those tuples have each of the table's attributes, if they do */
	TupleTableSlot *widened;
	BlindUpdate *blind_update; /* or NULL */
} Inserter;

typedef enum InsertOutcome
{
	INSERT_SKIPPED,
	INSERT_ADDED,
	INSERT_UPDATED
} InsertOutcome;

/* One that fails on a taken key, as in MERGE. */
Inserter *inserter_create(RowWriter *writer);

/* One that follows the plan's ON CONFLICT clause, or else the table's options. COPY has no plan. */
Inserter *inserter_create_for_insert(RowWriter *writer, const ModifyTable *plan, PlanState *parent);

/*
 * Takes the columns that are constant nulls out of an INSERT's finished subplan, since an upsert
 * often names few of many. Returns the attribute numbers that are left, or NIL if that is all.
 */
List *drop_null_columns(Plan *subplan);

/* For a plan that gives only these attributes. */
void inserter_expect_attributes(Inserter *inserter, List *attributes);

/* A tuple of the plan as one of the table's type, deformed, until the next call. */
TupleTableSlot *inserter_widen(const Inserter *inserter, TupleTableSlot *tuple);

/* Takes the writer's `new` from its checks to its being stored. Insert triggers are the caller's.
 */
InsertOutcome inserter_store(Inserter *inserter);

/* The same for a tuple of the plan, with the triggers. False if no row changes. */
bool inserter_insert(Inserter *inserter, TupleTableSlot *tuple);

/* A projection of a target list into a slot of its own. */
ProjectionInfo *project_target_list(RowWriter *writer, List *target_list, PlanState *parent);
