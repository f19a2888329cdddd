/*
 * Workers act on what the tables in hudi_internal say: which role to connect as, which condition to
 * run, which folder to recover. pg_write_all_data could write them despite their privileges, so
 * they are guarded as the system catalogs are.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "catalog/pg_class.h"
#include "utils/acl.h"
#include "utils/lsyscache.h"

#include "pg/catalog/hudi_table.h"
#include "pg/catalog/state_guard.h"
#include "pg/compat.h"

static bool
guard_state(const RangeTblEntry *entry, AclMode wanted, Oid user, bool raise_error)
{
	if (entry->relkind != RELKIND_RELATION ||
		(wanted & (ACL_INSERT | ACL_UPDATE | ACL_DELETE)) == 0 ||
		get_rel_namespace(entry->relid) != get_namespace_oid(INTERNAL_SCHEMA, true) ||
		object_ownercheck(RelationRelationId, entry->relid, user))
		return true;
	if (raise_error)
		aclcheck_error(ACLCHECK_NO_PRIV, OBJECT_TABLE, get_rel_name(entry->relid));
	return false;
}

void
state_guard_install(void)
{
	access_guard_add(guard_state);
}
