/* Adding, dropping and changing columns: making the stored schema follow the catalog. */
#pragma once

#include "nodes/parsenodes.h"

typedef struct ColumnChanges ColumnChanges;

/*
 * Call it before PostgreSQL runs the statement, which it may change. Refuses what cannot be
 * followed. NULL if the statement changes no column.
 */
ColumnChanges *column_changes_begin(Oid foreign_relid, AlterTableStmt *statement);

/* Call it afterwards. The new schema commits with the transaction. */
void column_changes_finish(const ColumnChanges *changes);
