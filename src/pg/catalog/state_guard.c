/*
 * Workers act on what the tables in hudi_internal say: which role to connect as, which condition to
 * run, which folder to recover. pg_write_all_data could write them despite their privileges, so
 * they are guarded as the system catalogs are.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "catalog/pg_class.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/lsyscache.h"

#include "pg/catalog/hudi_table.h"
#include "pg/catalog/state_guard.h"

static ExecutorCheckPerms_hook_type next_hook;

static bool
is_forbidden(const RangeTblEntry *entry)
{
	return entry->rtekind == RTE_RELATION && entry->relkind == RELKIND_RELATION &&
		   (entry->requiredPerms & (ACL_INSERT | ACL_UPDATE | ACL_DELETE)) != 0 &&
		   get_rel_namespace(entry->relid) == get_namespace_oid(INTERNAL_SCHEMA, true) &&
		   !pg_class_ownercheck(entry->relid,
								OidIsValid(entry->checkAsUser) ? entry->checkAsUser : GetUserId());
}

static bool
check_permissions(List *range_table, bool raise_error)
{
	ListCell *cell;

	foreach(cell, range_table)
	{
		const RangeTblEntry *entry = lfirst(cell);

		if (!is_forbidden(entry))
			continue;
		if (raise_error)
			aclcheck_error(ACLCHECK_NO_PRIV, OBJECT_TABLE, get_rel_name(entry->relid));
		return false;
	}
	return next_hook == NULL || next_hook(range_table, raise_error);
}

void
state_guard_install(void)
{
	next_hook = ExecutorCheckPerms_hook;
	ExecutorCheckPerms_hook = check_permissions;
}
