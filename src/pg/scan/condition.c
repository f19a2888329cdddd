/* Recognising conditions in clauses, and turning them into predicates. */
#include "postgres.h"

#include "access/stratnum.h"
#include "catalog/pg_type.h"
#include "executor/executor.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "utils/array.h"
#include "utils/lsyscache.h"
#include "utils/pg_locale.h"
#include "utils/typcache.h"

#include "pg/compat.h"
#include "pg/scan/condition.h"

typedef struct ClauseContext
{
	PlannerInfo *root;
	Index relid;
	const TableBinding *binding;
} ClauseContext;

const Var *
as_table_column(Index relid, const Expr *expression)
{
	while (IsA(expression, RelabelType))
		expression = ((const RelabelType *) expression)->arg;
	if (!IsA(expression, Var))
		return NULL;

	const Var *var = (const Var *) expression;

	return (Index) var->varno == relid && var->varlevelsup == 0 && var->varattno > 0 ? var : NULL;
}

/* A subplan cannot be shared between the clause and a second evaluation of its operand. */
static bool
is_fixed_during_scan(const ClauseContext *context, Node *operand)
{
	return !contain_subplans(operand) && !contain_volatile_functions(operand) &&
		   !bms_is_member((int) context->relid, pull_varnos(context->root, operand));
}

static bool
stored_values_compare_alike(const Codec *codec, PredicateKind kind, Oid collation)
{
	if (kind == PREDICATE_ONE_OF)
		return codec->keeps_equality &&
			   (!OidIsValid(collation) || get_collation_isdeterministic(collation));
	return codec->keeps_order && (!OidIsValid(collation) || collation_is_bytewise(collation));
}

/* Only the operators of the column type's own B-tree family have a meaning that we know. */
static bool
from_comparison(const ClauseContext *context, const Expr *left, Oid operator_id, Expr *right,
				Oid collation, Condition *condition)
{
	static const PredicateKind kinds[] = {
		[BTLessStrategyNumber] = PREDICATE_LESS,
		[BTLessEqualStrategyNumber] = PREDICATE_LESS_OR_EQUAL,
		[BTEqualStrategyNumber] = PREDICATE_ONE_OF,
		[BTGreaterEqualStrategyNumber] = PREDICATE_GREATER_OR_EQUAL,
		[BTGreaterStrategyNumber] = PREDICATE_GREATER,
	};
	const Var *column = as_table_column(context->relid, left);

	if (column == NULL || !is_fixed_during_scan(context, (Node *) right))
		return false;

	const Codec *codec = &context->binding->attributes[column->varattno - 1].codec;
	Oid family = lookup_type_cache(column->vartype, TYPECACHE_BTREE_OPFAMILY)->btree_opf;
	int strategy = get_op_opfamily_strategy(operator_id, family);
	Oid column_type;

	if (strategy == InvalidStrategy)
		return false;
	*condition = (Condition){column->varattno, kinds[strategy], right, InvalidOid, false};
	op_input_types(operator_id, &column_type, &condition->operand_type);
	return stored_values_compare_alike(codec, condition->kind, collation) &&
		   codec_takes_operand(codec, condition->operand_type);
}

static bool
from_operator(const ClauseContext *context, const OpExpr *clause, Condition *condition)
{
	if (list_length(clause->args) != 2)
		return false;

	Expr *left = linitial(clause->args);
	Expr *right = lsecond(clause->args);

	return from_comparison(context, left, clause->opno, right, clause->inputcollid, condition) ||
		   from_comparison(context, right, get_commutator(clause->opno), left, clause->inputcollid,
						   condition);
}

static bool
from_array_operator(const ClauseContext *context, const ScalarArrayOpExpr *clause,
					Condition *condition)
{
	if (!clause->useOr || !from_comparison(context, linitial(clause->args), clause->opno,
										   lsecond(clause->args), clause->inputcollid, condition))
		return false;
	condition->is_array = true;
	return condition->kind == PREDICATE_ONE_OF;
}

static bool
from_null_test(const ClauseContext *context, const NullTest *clause, Condition *condition)
{
	const Var *column = as_table_column(context->relid, clause->arg);

	/* A file counts the nulls within nested values, not of them. */
	if (column == NULL || clause->argisrow ||
		type_is_nested(context->binding->attributes[column->varattno - 1].codec.stored))
		return false;
	*condition = (Condition){
		.attribute = column->varattno,
		.kind = clause->nulltesttype == IS_NULL ? PREDICATE_IS_NULL : PREDICATE_IS_NOT_NULL,
	};
	return true;
}

/* The planner reduces "flag = true" to "flag", and "flag = false" to "NOT flag". */
static bool
from_boolean(const ClauseContext *context, Expr *clause, Condition *condition)
{
	bool negated = is_notclause(clause);
	const Var *column =
		as_table_column(context->relid, negated ? get_notclausearg(clause) : clause);

	if (column == NULL)
		return false;
	*condition = (Condition){column->varattno, PREDICATE_ONE_OF,
							 (Expr *) makeBoolConst(!negated, false), BOOLOID, false};
	return codec_takes_operand(&context->binding->attributes[column->varattno - 1].codec, BOOLOID);
}

bool
condition_from_clause(PlannerInfo *root, Index relid, const TableBinding *binding, Expr *clause,
					  Condition *condition)
{
	ClauseContext context = {root, relid, binding};

	switch (nodeTag(clause))
	{
		case T_OpExpr:
			return from_operator(&context, (OpExpr *) clause, condition);
		case T_ScalarArrayOpExpr:
			return from_array_operator(&context, (ScalarArrayOpExpr *) clause, condition);
		case T_NullTest:
			return from_null_test(&context, (NullTest *) clause, condition);
		default:
			return from_boolean(&context, clause, condition);
	}
}

static bool
has_executor_parameter(Node *node, void *arg)
{
	if (node == NULL)
		return false;
	if (IsA(node, Param))
		return ((const Param *) node)->paramkind != PARAM_EXTERN;
	return expression_tree_walker(node, has_executor_parameter, arg);
}

static ConditionState
state_of(const Condition *condition, const TableBinding *binding, MemPool *pool)
{
	const BoundAttribute *attribute = &binding->attributes[condition->attribute - 1];

	return (ConditionState){
		.condition = *condition,
		.varies = has_executor_parameter((Node *) condition->operand, NULL),
		.codec = &attribute->codec,
		.predicate = {condition->kind, attribute->column, attribute->codec.stored, NULL, 0},
		.bytes = buf_new(pool),
		.slices = buf_new(pool),
	};
}

void
conditions_init(ConditionState *states, List *clauses, const TableBinding *binding, PlanState *scan,
				MemPool *pool)
{
	ListCell *cell;

	foreach(cell, clauses)
	{
		ConditionState *state = &states[foreach_current_index(cell)];
		Condition condition;

		if (!condition_from_clause(NULL, ((Scan *) scan->plan)->scanrelid, binding, lfirst(cell),
								   &condition))
			elog(ERROR, "a planned condition no longer fits its column");
		*state = state_of(&condition, binding, pool);
		state->clause = lfirst(cell);
		state->operand = ExecInitExpr(condition.operand, scan);
	}
}

/* The slice gets its address later, since the bytes may yet move. */
static void
add_value(ConditionState *state, Datum value)
{
	size_t start = state->bytes.size;

	if (codec_encode_operand(state->codec, state->condition.operand_type, value, &state->bytes))
		*(Slice *) buf_extend(&state->slices, sizeof(Slice)) =
			slice_of(NULL, state->bytes.size - start);
}

static void
add_elements(ConditionState *state, Datum array)
{
	ArrayIterator elements = array_create_iterator(DatumGetArrayTypeP(array), 0, NULL);
	Datum element;
	bool is_null;

	while (array_iterate(elements, &element, &is_null))
		if (!is_null)
			add_value(state, element);
	array_free_iterator(elements);
}

static bool
set_operand(ConditionState *state, Datum operand, bool is_null)
{
	Predicate *predicate = &state->predicate;

	/* The operators are strict, so no row satisfies a comparison with null. */
	predicate->kind = is_null ? PREDICATE_ONE_OF : state->condition.kind;
	state->bytes.size = state->slices.size = 0;
	if (!is_null && state->condition.is_array)
		add_elements(state, operand);
	else if (!is_null)
		add_value(state, operand);

	const uint8_t *next = state->bytes.data;

	predicate->values = (Slice *) state->slices.data;
	predicate->value_count = state->slices.size / sizeof(Slice);
	for (size_t i = 0; i < predicate->value_count; next += predicate->values[i++].size)
		predicate->values[i].data = next;
	predicate_sort_values(predicate);
	return predicate->kind == PREDICATE_ONE_OF || predicate->value_count > 0;
}

bool
condition_evaluate(ConditionState *state, ExprContext *context)
{
	bool is_null;

	if (state->operand == NULL)
		return true;

	Datum operand = ExecEvalExpr(state->operand, context, &is_null);

	return set_operand(state, operand, is_null);
}

bool
condition_estimate(PlannerInfo *root, const Condition *condition, const TableBinding *binding,
				   MemPool *pool, Predicate *predicate)
{
	ConditionState state = state_of(condition, binding, pool);
	const Const *operand =
		(const Const *) estimate_expression_value(root, (Node *) condition->operand);
	bool is_known =
		operand == NULL ||
		(IsA(operand, Const) && set_operand(&state, operand->constvalue, operand->constisnull));

	*predicate = state.predicate;
	return is_known;
}

bool
condition_evaluate_single(ConditionState *state, ExprContext *context, Slice *value)
{
	bool is_null;
	Datum operand = ExecEvalExpr(state->operand, context, &is_null);

	state->bytes.size = 0;
	if (is_null ||
		!codec_encode_operand(state->codec, state->condition.operand_type, operand, &state->bytes))
		return false;
	*value = buf_slice(&state->bytes);
	return true;
}
