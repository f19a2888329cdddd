/*
 * All that differs between PostgreSQL 15, 16, 17 and 18. No other file looks at the version.
 *
 * The rest of src/pg/ is written for the newest. Where an older one lacks a name or an argument,
 * this header supplies the first or drops the second. Where the idea differs, it has a function.
 */
#pragma once

#include "catalog/pg_class.h"
#include "catalog/pg_database.h"
#include "catalog/pg_foreign_server.h"
#include "commands/explain.h"
#include "commands/trigger.h"
#include "commands/vacuum.h"
#include "common/file_utils.h"
#include "common/string.h"
#include "executor/executor.h"
#include "executor/nodeModifyTable.h"
#include "optimizer/pathnode.h"
#include "parser/parse_node.h"
#include "replication/reorderbuffer.h"
#include "replication/slot.h"
#include "storage/fd.h"
#include "storage/proc.h"
#include "storage/procarray.h"
#include "storage/sinvaladt.h"
#include "utils/acl.h"
#include "utils/datetime.h"
#include "utils/pg_locale.h"
#include "utils/regproc.h"
#include "utils/relcache.h"
#include "utils/selfuncs.h"

#if PG_VERSION_NUM < 150003 || PG_VERSION_NUM >= 190000
#error "hudi_fdw needs PostgreSQL 15.3 or later, up to 18"
#endif

#if PG_VERSION_NUM >= 160000
#include "varatt.h"
#define slot_is_invalidated(slot) ((slot)->data.invalidated != RS_INVAL_NONE)
#define PARTITION_STRATEGY_IN_STATEMENT PARTITION_STRATEGY_LIST
#else
#define slot_is_invalidated(slot) (!XLogRecPtrIsInvalid((slot)->data.invalidated_at))
#define PARTITION_STRATEGY_IN_STATEMENT "list"
#define DecodeDateTime(fields, types, count, kind, parts, fraction, zone, extra)                   \
	((void) (extra), DecodeDateTime(fields, types, count, kind, parts, fraction, zone))
#define EvalPlanQualInit EvalPlanQualInitExt
#define stringToQualifiedNameList(text, context) stringToQualifiedNameList(text)
#define pg_clean_ascii(text, flags) (pg_clean_ascii(text), (text))

typedef int DateTimeErrorExtra;

/* Only for the catalogs that we ask about. */
#define object_ownercheck(catalog, object, role) OWNERCHECK_##catalog(object, role)
#define OWNERCHECK_RelationRelationId pg_class_ownercheck
#define OWNERCHECK_DatabaseRelationId pg_database_ownercheck
#define object_aclcheck(catalog, object, role, mode) ACLCHECK_##catalog(object, role, mode)
#define ACLCHECK_ForeignServerRelationId pg_foreign_server_aclcheck
#endif

#if PG_VERSION_NUM >= 170000
#define PARTITIONS_SHARE_IDENTITY true
#define OWN_LOCAL_TRANSACTION (MyProc->vxid.lxid)
#define process_of_transaction(id) ProcNumberGetProc((id).procNumber)
#define decoded_tuple(tuple) (tuple)
#define TRANSACTION_HAS_TIMED_OUT (TransactionTimeoutPending && TransactionTimeout > 0)
#define merge_action_kind(action) ((action)->matchKind)
#else
#define PARTITIONS_SHARE_IDENTITY false
#define OWN_LOCAL_TRANSACTION (MyProc->lxid)
#define process_of_transaction(id) BackendIdGetProc((id).backendId)
#define decoded_tuple(buffer) ((buffer) != NULL ? &(buffer)->tuple : NULL)
#define merge_action_kind(action)                                                                  \
	((action)->matched ? MERGE_WHEN_MATCHED : MERGE_WHEN_NOT_MATCHED_BY_TARGET)
#define TRANSACTION_HAS_TIMED_OUT false
#define MyProcNumber (MyProc->pgprocno)
#define LockHeldByMe(tag, mode, or_stronger) LockHeldByMe(tag, mode)
#define ReplicationSlotCreate(name, of_database, persistency, two_phase, failover, synced)         \
	ReplicationSlotCreate(name, of_database, persistency, two_phase)
#define estimate_array_length(root, array) estimate_array_length(array)

typedef enum MergeMatchKind
{
	MERGE_WHEN_MATCHED,
	MERGE_WHEN_NOT_MATCHED_BY_SOURCE,
	MERGE_WHEN_NOT_MATCHED_BY_TARGET
} MergeMatchKind;

#define NUM_MERGE_MATCH_KINDS (MERGE_WHEN_NOT_MATCHED_BY_TARGET + 1)
#endif

#if PG_VERSION_NUM >= 180000
#include "commands/explain_format.h"
#include "commands/explain_state.h"
#define collation_is_bytewise(collation) (pg_newlocale_from_collation(collation)->collate_is_c)
#define check_is_enforced(check) ((check)->ccenforced)
#define column_is_proven_not_null(type, index)                                                     \
	(TupleDescCompactAttr(type, index)->attnullability == ATTNULLABLE_VALID)
#else
#define collation_is_bytewise(collation) lc_collate_is_c(collation)
#define check_is_enforced(check) true
#define column_is_proven_not_null(type, index) (TupleDescAttr(type, index)->attnotnull)
#define ATTRIBUTE_GENERATED_VIRTUAL 'v'
#define ExecInitGenerated ExecInitStoredGenerated
#define ExecutorRun(query, direction, count) ExecutorRun(query, direction, count, true)
#define RelationGetPrimaryKeyIndex(table, deferrable_too) RelationGetPrimaryKeyIndex(table)
#define ReplicationSlotAcquire(name, no_wait, fails_if_invalid)                                    \
	ReplicationSlotAcquire(name, no_wait)
#define vacuum_delay_point(is_analyze) vacuum_delay_point()
#endif

/* Privileges, which from 16 are kept beside the range table. */

/* Says whether `user` may have `wanted` on the relation. It raises the error itself, if asked. */
typedef bool (*AccessGuard)(const RangeTblEntry *entry, AclMode wanted, Oid user, bool raise_error);

/* The executor asks it about each relation on which a statement needs a privilege. */
void access_guard_add(AccessGuard guard);

bool entry_reads_whole_rows(const Query *query, const RangeTblEntry *entry);

/* Points an entry at another relation, on which it needs no privilege. */
void entry_redirect(Query *query, RangeTblEntry *entry, Oid relid);

/* Gives the parser's range table to a query that is made by hand, and needs no privilege on it. */
void query_take_unchecked_entries(Query *query, const ParseState *parser);

/* PostgreSQL's own rule for VACUUM and ANALYZE. */
bool may_maintain(Oid relid);

/* From 17 it ends background processes too. They call this before they connect. */
void transaction_timeout_turn_off(void);

/* Planning. */

ForeignPath *foreign_path_create(PlannerInfo *root, RelOptInfo *rel, PathTarget *target,
								 double rows, Cost startup, Cost total, Relids outer,
								 List *private);

/* What group_pathkeys and the grouping flags go by. From 16 it lacks GROUP BY's needless keys. */
List *planned_group_clause(const PlannerInfo *root);

/* From 17 the planner drops tests for null on the strength of NOT NULL. */
bool planner_trusts_not_null(const RelOptInfo *rel);
void planner_forget_not_null(RelOptInfo *rel);

/* Writing. */

/* The BEFORE ROW triggers of a foreign table. False if one skips the row. */
bool fire_before_update_triggers(EState *estate, ResultRelInfo *result, HeapTuple old,
								 TupleTableSlot *new);
bool fire_before_delete_triggers(EState *estate, ResultRelInfo *result, HeapTuple old);

/* What a row must satisfy to count as matched; NIL unless there is WHEN NOT MATCHED BY SOURCE. */
List *merge_join_condition(const ModifyTable *plan);

/* A copy of a RETURNING list, with a constant for each merge_action(). */
List *replace_merge_action(List *returning, const char *action);

/* Gives RETURNING its OLD and NEW. `absent` is a row of nulls, which stands for either's lack. */
void projection_set_old_and_new(ProjectionInfo *projection, TupleTableSlot *old,
								TupleTableSlot *new, const TupleTableSlot *absent);

/* From 18 NOT NULL is a constraint with a name. InvalidAttrNumber for any other constraint. */
AttrNumber column_of_not_null_constraint(Oid constraint);

/* Whether this is ALTER COLUMN ... SET EXPRESSION. */
bool command_sets_expression(const AlterTableCmd *command);
