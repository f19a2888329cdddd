/* Refusing what would break a Hudi table, or promise what it does not keep. */
#pragma once

#include "nodes/parsenodes.h"

#define HINT_FIXED_LAYOUT                                                                          \
	"A Hudi table's key and partitions are fixed. Copy the rows with CREATE TABLE ... USING hudi " \
	"AS SELECT."
#define HINT_ALWAYS_DURABLE "Hudi tables are always permanent and durable."

/* The Hudi table of either kind with this name, which may be NULL, or InvalidOid. Takes no lock. */
Oid hudi_table_named(const RangeVar *name);

/* Reports: <what> is not supported for Hudi table "<name>". */
_Noreturn void refuse_for_table(const char *table_name, const char *what, const char *hint);

/* For a column's or a table's constraint. Lets a primary key pass unless it is deferrable. */
void guard_constraint(const char *table_name, const Constraint *constraint);

/* For any table's constraint: a foreign key must not refer to a Hudi table. */
void guard_reference(const Constraint *constraint);

/* Fails if the name is that of a Hudi table, which is about to become a parent or a child. */
void guard_inheritance(const RangeVar *name);

/* For statements that the extension has no other part in. */
void guard_statement(Node *statement);
