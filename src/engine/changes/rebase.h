/* Carrying a transaction's changes over to a later version of the table. README.md says when. */
#pragma once

#include "engine/changes/change_set.h"

/*
 * A fork of the set on `head`, which must find keys and outlive it. The set is then frozen.
 *
 * `is_guarded` says that locks have kept every commit in between away from the changed rows and the
 * inserted keys. Otherwise that is checked. After a failure, 40001 or any other, the set is intact.
 */
ChangeSet *changes_rebase(MemPool *pool, ChangeSet *changes, TableVersion *head, bool is_guarded);

/* The RowId in the set's base of a row that is locked, and so has to be there unchanged. */
RowId rebase_locked_row(TableVersion *earlier, ChangeSet *changes, RowId id);
