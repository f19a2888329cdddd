/* Making queries on a front use its foreign table. */
#include "postgres.h"

#include "access/table.h"
#include "catalog/pg_class.h"
#include "executor/executor.h"
#include "optimizer/plancat.h"
#include "parser/parsetree.h"
#include "rewrite/rewriteManip.h"
#include "storage/lmgr.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/rls.h"

#include "pg/catalog/hudi_table.h"
#include "pg/compat.h"
#include "pg/modify/front.h"

static get_relation_info_hook_type next_relation_info_hook;

static Oid
foreign_table_of_entry(const RangeTblEntry *entry)
{
	return entry->rtekind == RTE_RELATION && entry->relkind == RELKIND_PARTITIONED_TABLE
			   ? foreign_table_behind(entry->relid)
			   : InvalidOid;
}

/* The two relations have the same columns, but each has its own row type. */
static void
convert_whole_rows(Query *query, Index position, Oid foreign_table)
{
	Relation relation = table_open(foreign_table, NoLock);
	AttrMap *same_numbers = make_attrmap(RelationGetNumberOfAttributes(relation));
	bool found;

	for (int i = 0; i < same_numbers->maplen; i++)
		same_numbers->attnums[i] = (AttrNumber) (i + 1);
	*query = *(Query *) map_variable_attnos((Node *) query, (int) position, 0, same_numbers,
											relation->rd_rel->reltype, &found);
	table_close(relation, NoLock);
}

static void
replace_front(Query *query, Index position)
{
	RangeTblEntry *entry = rt_fetch(position, query->rtable);
	Oid foreign_table = foreign_table_of_entry(entry);

	if (!OidIsValid(foreign_table))
		return;
	LockRelationOid(foreign_table, entry->rellockmode);
	if (entry_reads_whole_rows(query, entry))
	{
		convert_whole_rows(query, position, foreign_table);
		entry = rt_fetch(position, query->rtable);
	}

	RangeTblEntry *front = copyObject(entry);

	front->inh = front->inFromCl = false;
	front->securityQuals = NIL;
	front->tablesample = NULL;
	query->rtable = lappend(query->rtable, front);
	entry_redirect(query, entry, foreign_table);
	entry->relkind = RELKIND_FOREIGN_TABLE;
	entry->inh = false;
}

void
replace_fronts(Query *query)
{
	Index entries = (Index) list_length(query->rtable);

	if (query->resultRelation > 0)
		replace_front(query, (Index) query->resultRelation);
	for (Index position = 1; position <= entries; position++)
		replace_front(query, position);
}

/* Either would quietly give other rows than a heap. */
static void
refuse_unplannable(PlannerInfo *root, Oid relid, bool is_parent, RelOptInfo *rel)
{
	const RangeTblEntry *entry = planner_rt_fetch(rel->relid, root);

	if (next_relation_info_hook != NULL)
		next_relation_info_hook(root, relid, is_parent, rel);
	if (entry->tablesample != NULL && entry->relkind == RELKIND_FOREIGN_TABLE &&
		is_hudi_foreign_table(relid))
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("TABLESAMPLE is not supported on Hudi table \"%s\"",
					   get_rel_name(user_table_of(relid))),
				errhint("Use WHERE random() < fraction."));

	/* The planner inlines functions after the fronts have been replaced. */
	if (!is_parent && OidIsValid(foreign_table_of_entry(entry)))
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("ONLY is not supported on Hudi table \"%s\" in an inlined SQL function",
					   get_rel_name(relid)),
				errhint("Leave out ONLY; the table has no children."));
}

/* Roles such as pg_read_all_data can name the foreign table, which has no policies of its own. */
static bool
refuse_bypassing_policies(const RangeTblEntry *entry, AclMode wanted, Oid user, bool raise_error)
{
	if (entry->relkind != RELKIND_FOREIGN_TABLE || !is_hudi_foreign_table(entry->relid))
		return true;

	Oid front = user_table_of(entry->relid);

	if (front == entry->relid || check_enable_rls(front, user, true) != RLS_ENABLED)
		return true;
	if (raise_error)
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("permission denied for the foreign table behind Hudi table \"%s\"",
					   get_rel_name(front)),
				errdetail("Row-level security applies to the table."));
	return false;
}

void
front_guards_install(void)
{
	next_relation_info_hook = get_relation_info_hook;
	get_relation_info_hook = refuse_unplannable;
	access_guard_add(refuse_bypassing_policies);
}
