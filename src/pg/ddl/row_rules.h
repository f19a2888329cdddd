/*
 * Checking stored rows against new NOT NULL and CHECK constraints. PostgreSQL takes those of a
 * foreign table on trust, and its planner then relies on them.
 */
#pragma once

#include "nodes/bitmapset.h"
#include "nodes/pg_list.h"

typedef struct RowRules
{
	Bitmapset *not_null; /* attribute numbers */
	List *checks;        /* the OIDs of validated constraints */
} RowRules;

RowRules row_rules_of(Oid foreign_relid);

/* Fails, as for a heap table, if a row breaks a rule of the table that is not among `known`. */
void row_rules_validate(Oid foreign_relid, RowRules known);
