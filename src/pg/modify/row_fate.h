/* What other transactions have done to a row since a writing statement's snapshot. */
#pragma once

#include "pg/modify/target.h"

typedef enum RowFate
{
	ROW_UNCHANGED,
	ROW_UPDATED,
	ROW_DELETED
} RowFate;

/* Locks a row that the snapshot sees. Unless it is deleted, its RowId becomes that in the head. */
RowFate row_fate(Target *target, RowId *id);

/* That RowId alone, for reading ahead. If there is none, the result is no stored row's. */
RowId row_in_head(Target *target, RowId id);

/* For a row of the table's head: whether the statement's snapshot lacks this version of it. */
bool row_is_newer(Target *target, RowId id);
