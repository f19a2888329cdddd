/* Recognising exact arithmetic on a table's integer and decimal columns. */
#pragma once

#include "nodes/primnodes.h"

#include "engine/aggregate/term.h"
#include "pg/catalog/binding.h"

typedef struct ScannedTable
{
	Index relid;
	const TableBinding *binding;
	const ColumnList *columns; /* that the scan reads; NULL while planning */
} ScannedTable;

/* A column of the table, with no constraint to check on each value. */
typedef struct ScannedColumn
{
	const Var *var;
	const Codec *codec;
	int position; /* in the scan's request */
} ScannedColumn;

bool as_scanned_column(const ScannedTable *table, const Expr *expression, ScannedColumn *column);

/* A term for the value times 10^scale, which is PostgreSQL's scale for it. Palloc'd, or NULL. */
const Term *term_of_expression(const ScannedTable *table, const Expr *expression, int *scale);
