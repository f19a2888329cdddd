/* Turning expressions into terms, with PostgreSQL's scales and its errors for integers. */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/numeric.h"

#include "pg/aggregate/expression.h"
#include "pg/scan/condition.h"
#include "pg/types/numeric_typmod.h"

#define INT64_DIGITS 19

/* A term, and how large its values can be. It has failed if the term is NULL. */
typedef struct ScaledTerm
{
	Term *term;
	int digits;
	int scale;
} ScaledTerm;

static const ScaledTerm unsupported = {0};

bool
as_scanned_column(const ScannedTable *table, const Expr *expression, ScannedColumn *column)
{
	const Var *var = as_table_column(table->relid, expression);

	if (var == NULL)
		return false;

	const BoundAttribute *attribute = &table->binding->attributes[var->varattno - 1];

	*column = (ScannedColumn){
		var, &attribute->codec,
		table->columns != NULL ? columns_position(table->columns, attribute->column) : 0};
	return attribute->codec.domain == NULL && column->position >= 0;
}

static Term *
new_term(Term content)
{
	Term *term = palloc(sizeof(Term));

	*term = content;
	return term;
}

static __int128
power_of_ten(int exponent)
{
	__int128 power = 1;

	while (exponent-- > 0)
		power *= 10;
	return power;
}

/* 0 unless it is an integer type. */
static int
bits_of_type(Oid type)
{
	return type == INT2OID ? 16 : type == INT4OID ? 32 : type == INT8OID ? 64 : 0;
}

static void
limit_to_type(Term *term, Oid type, const char *message)
{
	term->greatest = ((__int128) 1 << bits_of_type(type)) / 2 - 1;
	term->least = -term->greatest - 1;
	term->out_of_range = message;
}

static ScaledTerm
from_column(const ScannedColumn *column)
{
	const Codec *codec = column->codec;
	ValueType stored = codec->stored;
	Term *term =
		new_term((Term){.kind = TERM_COLUMN, .position = column->position, .type = stored});
	int bits = bits_of_type(codec->base_type);
	int precision = stored.precision;

	if (bits > 0)
	{
		if ((uint32) bits < codec->width * BITS_PER_BYTE)
			limit_to_type(term, codec->base_type, codec_misfit_message(codec));
		return (ScaledTerm){term, INT64_DIGITS, 0};
	}
	if (stored.kind != KIND_DECIMAL || codec->base_type != NUMERICOID)
		return unsupported;
	if (codec->base_typmod >= 0)
	{
		if (scale_of_typmod(codec->base_typmod) != stored.scale)
			return unsupported;
		precision = Min(precision, precision_of_typmod(codec->base_typmod));
	}
	term->greatest = power_of_ten(precision) - 1;
	term->least = -term->greatest;
	term->out_of_range = codec_misfit_message(codec);
	return (ScaledTerm){term, precision, stored.scale};
}

static ScaledTerm
constant_term(int64 number, int scale)
{
	int digits = 1;

	for (int64 rest = number / 10; rest != 0; rest /= 10)
		digits++;
	return (ScaledTerm){new_term((Term){.kind = TERM_CONSTANT, .constant = number}), digits, scale};
}

static ScaledTerm
from_numeric(Numeric value)
{
	char *text = DatumGetCString(DirectFunctionCall1(numeric_out, NumericGetDatum(value)));
	char *point = strchr(text, '.');
	int scale = point != NULL ? (int) strlen(point + 1) : 0;

	if (point != NULL)
		memmove(point, point + 1, scale + 1);
	if (numeric_is_nan(value) || numeric_is_inf(value) || strlen(text) >= INT64_DIGITS)
		return unsupported;
	return constant_term(pg_strtoint64(text), scale);
}

static ScaledTerm
from_constant(const Const *constant)
{
	Datum value = constant->constvalue;

	switch (constant->constisnull ? InvalidOid : constant->consttype)
	{
		case INT2OID:
			return constant_term(DatumGetInt16(value), 0);
		case INT4OID:
			return constant_term(DatumGetInt32(value), 0);
		case INT8OID:
			return constant_term(DatumGetInt64(value), 0);
		case NUMERICOID:
			return from_numeric(DatumGetNumeric(value));
		default:
			return unsupported;
	}
}

static ScaledTerm
combine(TermKind kind, ScaledTerm left, ScaledTerm right)
{
	if (left.term == NULL || right.term == NULL)
		return unsupported;

	bool is_product = kind == TERM_MULTIPLY;
	int digits = is_product ? left.digits + right.digits : Max(left.digits, right.digits) + 1;
	int scale = is_product ? left.scale + right.scale : left.scale;

	if (Max(digits, scale) > WIDE_SUMMAND_DIGITS)
		return unsupported;
	return (ScaledTerm){new_term((Term){.kind = kind, .left = left.term, .right = right.term}),
						digits, scale};
}

static ScaledTerm
with_scale(ScaledTerm value, int scale)
{
	int added = scale - value.scale;

	if (added <= 0)
		return value;
	return added < INT64_DIGITS
			   ? combine(TERM_MULTIPLY, value, constant_term((int64) power_of_ten(added), added))
			   : unsupported;
}

#define INTEGER_FUNCTIONS(name)                                                                    \
	F_INT2##name, F_INT24##name, F_INT28##name, F_INT42##name, F_INT4##name, F_INT48##name,        \
		F_INT82##name, F_INT84##name, F_INT8##name

/* TERM_COLUMN for any other function. */
static TermKind
kind_of_function(Oid function)
{
	static const Oid functions[][10] = {
		[TERM_ADD] = {F_NUMERIC_ADD, INTEGER_FUNCTIONS(PL)},
		[TERM_SUBTRACT] = {F_NUMERIC_SUB, INTEGER_FUNCTIONS(MI)},
		[TERM_MULTIPLY] = {F_NUMERIC_MUL, INTEGER_FUNCTIONS(MUL)},
	};

	for (TermKind kind = TERM_ADD; kind <= TERM_MULTIPLY; kind++)
		for (size_t i = 0; i < COUNT_OF(functions[kind]); i++)
			if (functions[kind][i] == function)
				return kind;
	return TERM_COLUMN;
}

static bool
is_widening(Oid function)
{
	return function == F_INT4_INT2 || function == F_INT8_INT2 || function == F_INT8_INT4 ||
		   function == F_NUMERIC_INT2 || function == F_NUMERIC_INT4 || function == F_NUMERIC_INT8;
}

static ScaledTerm from_expression(const ScannedTable *table, const Expr *expression, int depth);

static ScaledTerm
from_operator(const ScannedTable *table, const OpExpr *call, int depth)
{
	TermKind kind = kind_of_function(call->opfuncid);

	/* Scaling an operand adds a level. */
	if (kind == TERM_COLUMN || depth + 2 > MAX_TERM_DEPTH)
		return unsupported;

	ScaledTerm left = from_expression(table, linitial(call->args), depth + 2);
	ScaledTerm right = from_expression(table, lsecond(call->args), depth + 2);
	ScaledTerm result = kind == TERM_MULTIPLY ? combine(kind, left, right)
											  : combine(kind, with_scale(left, right.scale),
														with_scale(right, left.scale));

	if (result.term == NULL || call->opresulttype == NUMERICOID)
		return result;
	limit_to_type(result.term, call->opresulttype,
				  psprintf("%s out of range", format_type_be(call->opresulttype)));
	return (ScaledTerm){result.term, INT64_DIGITS, 0};
}

static ScaledTerm
from_expression(const ScannedTable *table, const Expr *expression, int depth)
{
	ScannedColumn column;

	if (IsA(expression, Const))
		return from_constant((const Const *) expression);
	if (IsA(expression, OpExpr))
		return from_operator(table, (const OpExpr *) expression, depth);
	if (IsA(expression, FuncExpr) && is_widening(((const FuncExpr *) expression)->funcid))
		return from_expression(table, linitial(((const FuncExpr *) expression)->args), depth);
	if (as_scanned_column(table, expression, &column) &&
		column.codec->base_type == exprType((const Node *) expression))
		return from_column(&column);
	return unsupported;
}

const Term *
term_of_expression(const ScannedTable *table, const Expr *expression, int *scale)
{
	ScaledTerm result = from_expression(table, expression, 0);

	*scale = result.scale;
	return result.term;
}
