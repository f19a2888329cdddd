/* RETURNING, for every statement that writes a Hudi table. */
#pragma once

#include "pg/modify/row_writer.h"

typedef struct Returning Returning;

/* The target list for the plan node, of which PostgreSQL uses only the names and types. */
List *returning_outline(const ModifyTable *plan);

/* NULL if the statement returns nothing. */
Returning *returning_create(const ModifyTable *plan, PlanState *node, Relation table);

/* The result for the row that the writer has just inserted, updated or deleted. */
TupleTableSlot *returning_project(Returning *returning, const RowWriter *writer,
								  TupleTableSlot *plan_tuple);
