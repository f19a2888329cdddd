/* What the services that look after a table have in common. */
#include "postgres.h"

#include "access/table.h"
#include "access/xlog.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "pg/bridge.h"
#include "pg/services/activity.h"
#include "pg/services/service.h"
#include "pg/transaction/fence.h"
#include "pg/transaction/writer.h"

ServiceTable *
service_table_of(Oid foreign_relid)
{
	ServiceTable *table = palloc(sizeof(ServiceTable));

	*table = (ServiceTable){.relid = foreign_relid,
							.name = get_rel_name(user_table_of(foreign_relid)),
							.options = table_options_of(foreign_relid, true)};
	fence_require_open(table->options->location);
	return table;
}

ServiceTable *
service_table_argument(FunctionCallInfo fcinfo)
{
	Relation relation = hudi_table_open_argument(fcinfo, AccessShareLock);
	ServiceTable *table = service_table_of(RelationGetRelid(relation));
	const char *procedure = get_func_name(fcinfo->flinfo->fn_oid);
	bool is_truncated;

	table_close(relation, NoLock);
	if (writer_changes_if_any(pool_of_context(CurrentMemoryContext), table->options->location,
							  &is_truncated) != NULL)
		ereport(ERROR, errcode(ERRCODE_OBJECT_IN_USE),
				errmsg("cannot call %s() in a transaction that writes to Hudi table \"%s\"",
					   procedure, table->name),
				errhint("Commit first."));

	const char *service = strchr(procedure, '_');

	activity_begin(user_table_of(table->relid), service != NULL ? service + 1 : procedure, false);
	return table;
}

/* These two take back history, which a metadata table cannot follow. Ours is made anew. */
static MetadataPolicy
metadata_policy_for(const TableOptions *options, const char *verb)
{
	if (strcmp(verb, VERB_ERASE) != 0 && strcmp(verb, VERB_RESTORE) != 0)
		return options->metadata_policy;
	return options->metadata_policy == METADATA_KEEP ? METADATA_REFUSE : METADATA_DROP;
}

Service
service_describe(MemPool *pool, const ServiceTable *table, const char *role, const char *verb)
{
	return (Service){.config = table_config_read(pool, table->options->location),
					 .role = role,
					 .verb = verb,
					 .cluster = GetSystemIdentifier(),
					 .lock_folder = table->options->lock_folder,
					 .metadata_policy = metadata_policy_for(table->options, verb)};
}
