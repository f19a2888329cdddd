/* The samples of a table's values that ANALYZE has left in the catalog. */
#pragma once

/*
 * Deletes those of every relation of this database at the location, and of the tables above them.
 * Returns whether the foreign table had any.
 */
bool statistics_forget(const char *location, Oid foreign_relid);
