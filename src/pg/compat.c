/* All that differs between PostgreSQL 15, 16, 17 and 18. */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/sysattr.h"
#include "catalog/pg_constraint.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "parser/parse_relation.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/memutils.h"
#include "utils/syscache.h"

#include "pg/compat.h"

#if PG_VERSION_NUM >= 160000
typedef RTEPermissionInfo Privileges;
#define PRIVILEGE_LIST(query) ((query)->rteperminfos)
#else
typedef RangeTblEntry Privileges;
#define PRIVILEGE_LIST(query) ((query)->rtable)
#endif

static ExecutorCheckPerms_hook_type next_permissions_hook;
static List *access_guards;

/* NULL if nothing is checked. */
static Privileges *
privileges_of(List *all, const RangeTblEntry *entry)
{
#if PG_VERSION_NUM >= 160000
	return entry->perminfoindex != 0 ? list_nth(all, (int) entry->perminfoindex - 1) : NULL;
#else
	return unconstify(RangeTblEntry *, entry);
#endif
}

static bool
guards_allow(List *range_table, List *all, bool raise_error)
{
	ListCell *cell;
	ListCell *guard;

	foreach(cell, range_table)
	{
		const RangeTblEntry *entry = lfirst(cell);
		const Privileges *needed = privileges_of(all, entry);

		if (entry->rtekind != RTE_RELATION || needed == NULL || needed->requiredPerms == 0)
			continue;

		Oid user = OidIsValid(needed->checkAsUser) ? needed->checkAsUser : GetUserId();

		foreach(guard, access_guards)
			if (!((AccessGuard) lfirst(guard))(entry, needed->requiredPerms, user, raise_error))
				return false;
	}
	return true;
}

#if PG_VERSION_NUM >= 160000
static bool
check_permissions(List *range_table, List *all, bool raise_error)
{
	return guards_allow(range_table, all, raise_error) &&
		   (next_permissions_hook == NULL || next_permissions_hook(range_table, all, raise_error));
}
#else
static bool
check_permissions(List *range_table, bool raise_error)
{
	return guards_allow(range_table, range_table, raise_error) &&
		   (next_permissions_hook == NULL || next_permissions_hook(range_table, raise_error));
}
#endif

void
access_guard_add(AccessGuard guard)
{
	MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);

	if (access_guards == NIL)
	{
		next_permissions_hook = ExecutorCheckPerms_hook;
		ExecutorCheckPerms_hook = check_permissions;
	}
	access_guards = lappend(access_guards, (void *) guard);
	MemoryContextSwitchTo(caller);
}

bool
entry_reads_whole_rows(const Query *query, const RangeTblEntry *entry)
{
	const Privileges *needed = privileges_of(PRIVILEGE_LIST(query), entry);

	return needed == NULL || bms_is_member(InvalidAttrNumber - FirstLowInvalidHeapAttributeNumber,
										   needed->selectedCols);
}

void
entry_redirect(Query *query, RangeTblEntry *entry, Oid relid)
{
	entry->relid = relid;
#if PG_VERSION_NUM >= 160000
	const Privileges *before = privileges_of(query->rteperminfos, entry);

	if (before == NULL)
		return;

	/* The lists of columns stay, since triggers and generated columns go by them. */
	Privileges *own = copyObject(unconstify(Privileges *, before));

	own->relid = relid;
	own->inh = false;
	query->rteperminfos = lappend(query->rteperminfos, own);
	entry->perminfoindex = (Index) list_length(query->rteperminfos);
#endif
	privileges_of(PRIVILEGE_LIST(query), entry)->requiredPerms = 0;
}

void
query_take_unchecked_entries(Query *query, const ParseState *parser)
{
	ListCell *cell;

	query->rtable = parser->p_rtable;
#if PG_VERSION_NUM >= 160000
	query->rteperminfos = parser->p_rteperminfos;
#endif
	foreach(cell, PRIVILEGE_LIST(query))
		((Privileges *) lfirst(cell))->requiredPerms = 0;
}

bool
may_maintain(Oid relid)
{
#if PG_VERSION_NUM >= 170000
	bool has_right = pg_class_aclcheck(relid, GetUserId(), ACL_MAINTAIN) == ACLCHECK_OK;
#else
	bool has_right = object_ownercheck(RelationRelationId, relid, GetUserId());
#endif

	return has_right || object_ownercheck(DatabaseRelationId, MyDatabaseId, GetUserId());
}

void
transaction_timeout_turn_off(void)
{
#if PG_VERSION_NUM >= 170000
	SetConfigOption("transaction_timeout", "0", PGC_SUSET, PGC_S_OVERRIDE);
#endif
}

ForeignPath *
foreign_path_create(PlannerInfo *root, RelOptInfo *rel, PathTarget *target, double rows,
					Cost startup, Cost total, Relids outer, List *private)
{
#if PG_VERSION_NUM >= 180000
	return create_foreignscan_path(root, rel, target, rows, 0, startup, total, NIL, outer, NULL,
								   NIL, private);
#elif PG_VERSION_NUM >= 170000
	return create_foreignscan_path(root, rel, target, rows, startup, total, NIL, outer, NULL, NIL,
								   private);
#else
	return create_foreignscan_path(root, rel, target, rows, startup, total, NIL, outer, NULL,
								   private);
#endif
}

List *
planned_group_clause(const PlannerInfo *root)
{
#if PG_VERSION_NUM >= 160000
	return root->processed_groupClause;
#else
	return root->parse->groupClause;
#endif
}

bool
planner_trusts_not_null(const RelOptInfo *rel)
{
#if PG_VERSION_NUM >= 170000
	return rel->notnullattnums != NULL;
#else
	return false;
#endif
}

void
planner_forget_not_null(RelOptInfo *rel)
{
#if PG_VERSION_NUM >= 170000
	rel->notnullattnums = NULL;
#endif
}

/* The last argument of 18 is about a row's later versions, which a foreign table does not have. */
bool
fire_before_update_triggers(EState *estate, ResultRelInfo *result, HeapTuple old,
							TupleTableSlot *new)
{
#if PG_VERSION_NUM >= 180000
	return ExecBRUpdateTriggers(estate, NULL, result, NULL, old, new, NULL, NULL, false);
#elif PG_VERSION_NUM >= 160000
	return ExecBRUpdateTriggers(estate, NULL, result, NULL, old, new, NULL, NULL);
#else
	return ExecBRUpdateTriggers(estate, NULL, result, NULL, old, new, NULL);
#endif
}

bool
fire_before_delete_triggers(EState *estate, ResultRelInfo *result, HeapTuple old)
{
#if PG_VERSION_NUM >= 180000
	return ExecBRDeleteTriggers(estate, NULL, result, NULL, old, NULL, NULL, NULL, false);
#elif PG_VERSION_NUM >= 160000
	return ExecBRDeleteTriggers(estate, NULL, result, NULL, old, NULL, NULL, NULL);
#else
	return ExecBRDeleteTriggers(estate, NULL, result, NULL, old, NULL);
#endif
}

List *
merge_join_condition(const ModifyTable *plan)
{
#if PG_VERSION_NUM >= 170000
	return linitial(plan->mergeJoinConditions);
#else
	return NIL;
#endif
}

static Node *
name_action(Node *node, void *action)
{
#if PG_VERSION_NUM >= 170000
	if (node != NULL && IsA(node, MergeSupportFunc))
		return (Node *) makeConst(TEXTOID, -1, exprCollation(node), -1, CStringGetTextDatum(action),
								  false, false);
#endif
	return expression_tree_mutator(node, name_action, action);
}

List *
replace_merge_action(List *returning, const char *action)
{
	return (List *) name_action((Node *) returning, unconstify(char *, action));
}

void
projection_set_old_and_new(ProjectionInfo *projection, TupleTableSlot *old, TupleTableSlot *new,
						   const TupleTableSlot *absent)
{
#if PG_VERSION_NUM >= 180000
	uint8 *flags = &projection->pi_state.flags;

	projection->pi_exprContext->ecxt_oldtuple = old;
	projection->pi_exprContext->ecxt_newtuple = new;
	*flags &= ~(EEO_FLAG_OLD_IS_NULL | EEO_FLAG_NEW_IS_NULL);
	*flags |=
		(old == absent ? EEO_FLAG_OLD_IS_NULL : 0) | (new == absent ? EEO_FLAG_NEW_IS_NULL : 0);
#endif
}

AttrNumber
column_of_not_null_constraint(Oid constraint)
{
#if PG_VERSION_NUM >= 180000
	HeapTuple row = SearchSysCacheCopy1(CONSTROID, ObjectIdGetDatum(constraint));

	if (row != NULL && ((Form_pg_constraint) GETSTRUCT(row))->contype == CONSTRAINT_NOTNULL)
		return extractNotNullColumn(row);
#endif
	return InvalidAttrNumber;
}

bool
command_sets_expression(const AlterTableCmd *command)
{
#if PG_VERSION_NUM >= 170000
	return command->subtype == AT_SetExpression;
#else
	return false;
#endif
}
