/* What the list in parentheses of a CREATE statement declares. */
#pragma once

#include "nodes/parsenodes.h"

typedef struct Elements
{
	const char *table_name;
	List *columns;           /* ColumnDefs, with those that LIKE will bring */
	Constraint *primary_key; /* taken out of the statement, or NULL */
} Elements;

/*
 * Refuses the constraints that a Hudi table cannot have. Takes the primary key out, since a table
 * with a unique index can get no foreign partition.
 */
Elements elements_read(CreateStmt *statement);
