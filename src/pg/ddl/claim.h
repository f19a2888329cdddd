/* The marker that says which relation a folder is dropped with. */
#pragma once

#include "base/pool.h"

/* Records in the folder that it goes when this relation, the one that users name, is dropped. */
void files_claim(MemPool *pool, const char *location, Oid relid);

/* False for a folder that cannot be read, which must not keep its table from being dropped. */
bool files_are_claimed_by(const char *location, Oid relid);

/* The database of this cluster in which a relation has claimed the folder, or InvalidOid. */
Oid files_claiming_database(const char *location);
