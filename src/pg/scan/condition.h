/* Clauses that can be decided on stored values, and so serve for pruning and for key lookups. */
#pragma once

#include "nodes/execnodes.h"
#include "nodes/pathnodes.h"

#include "engine/scan/predicate.h"
#include "pg/catalog/binding.h"

/* "column operator operand", with the very meaning of the clause that it came from. */
typedef struct Condition
{
	AttrNumber attribute;
	PredicateKind kind;
	Expr *operand;    /* constant during one scan; NULL for a null test */
	Oid operand_type; /* of the elements, if it is an array */
	bool is_array;
} Condition;

/* NULL unless it is a plain column of the table at this place in the range table. */
const Var *as_table_column(Index relid, const Expr *expression);

/* `root` is NULL for a clause of a plan. */
bool condition_from_clause(PlannerInfo *root, Index relid, const TableBinding *binding,
						   Expr *clause, Condition *condition);

/* A condition ready to run. */
typedef struct ConditionState
{
	Expr *clause;
	Condition condition;
	bool varies; /* its operand may change from one scan of the node to the next */
	const Codec *codec;
	ExprState *operand;
	Predicate predicate; /* as last evaluated */
	ByteBuf bytes;       /* of its values */
	ByteBuf slices;
} ConditionState;

/* Fills a state for each of a scan node's clauses, which the planner found to be conditions. */
void conditions_init(ConditionState *states, List *clauses, const TableBinding *binding,
					 PlanState *scan, MemPool *pool);

/* Sets the predicate from the operand's value. False if no predicate says the same. */
bool condition_evaluate(ConditionState *state, ExprContext *context);

/* For the planner: the predicate that the operand is likely to give. False if that is unknown. */
bool condition_estimate(PlannerInfo *root, const Condition *condition, const TableBinding *binding,
						MemPool *pool, Predicate *predicate);

/* Quicker, for an equality with one operand: the stored value that satisfies it, if any does. */
bool condition_evaluate_single(ConditionState *state, ExprContext *context, Slice *value);
