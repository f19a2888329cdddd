/* Giving a table's head an index that finds keys. */
#include "postgres.h"

#include "engine/reindex.h"
#include "pg/transaction/head_index.h"
#include "pg/transaction/snapshot.h"

static TableVersion *
with_new_index(MemPool *pool, const TableVersion *head)
{
	reindex_version(pool, head);
	return snapshot_newest_version(pool, head->config->location, true);
}

TableVersion *
head_with_keys(MemPool *pool, TableVersion *head, const TableOptions *options)
{
	if (!head->index_has_keys)
		head = with_new_index(pool, head);
	if (!head->index_has_keys)
		ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
				errmsg("another writer changed Hudi table \"%s\" while its index was being built",
					   options->location));
	return head;
}

void
head_reindex(MemPool *pool, const TableVersion *head, const TableOptions *options)
{
	(void) with_new_index(pool, head);
}
