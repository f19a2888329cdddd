/* Recognising aggregates by their transition functions, and making their states. */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/stratnum.h"
#include "access/transam.h"
#include "catalog/pg_aggregate.h"
#include "catalog/pg_type.h"
#include "libpq/pqformat.h"
#include "nodes/nodeFuncs.h"
#include "utils/array.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/pg_locale.h"
#include "utils/syscache.h"
#include "utils/typcache.h"

#include "pg/aggregate/partial.h"
#include "pg/compat.h"

/* A numeric's digits, and its sign, as numeric_send() has them. */
#define DIGIT_BASE 10000
#define DECIMALS_IN_DIGIT 4
#define SIGN_NEGATIVE 0x4000

static const struct
{
	Oid function;
	PartialForm form;
	AggregateKind kind;
} transitions[] = {
	{F_INT8INC, PARTIAL_COUNT, AGGREGATE_COUNT_ROWS},
	{F_INT8INC_ANY, PARTIAL_COUNT, AGGREGATE_COUNT},
	{F_INT2_SUM, PARTIAL_INT8_SUM, AGGREGATE_SUM},
	{F_INT4_SUM, PARTIAL_INT8_SUM, AGGREGATE_SUM},
	{F_INT2_AVG_ACCUM, PARTIAL_COUNT_AND_SUM, AGGREGATE_SUM},
	{F_INT4_AVG_ACCUM, PARTIAL_COUNT_AND_SUM, AGGREGATE_SUM},
	{F_INT8_AVG_ACCUM, PARTIAL_INT8_STATE, AGGREGATE_SUM},
	{F_NUMERIC_AVG_ACCUM, PARTIAL_NUMERIC_STATE, AGGREGATE_SUM},
	{F_FLOAT4PL, PARTIAL_FLOAT4_SUM, AGGREGATE_FLOAT_SUM},
	{F_FLOAT8PL, PARTIAL_FLOAT8_SUM, AGGREGATE_DOUBLE_SUM},
	{F_FLOAT4_ACCUM, PARTIAL_MOMENTS, AGGREGATE_MOMENTS},
	{F_FLOAT8_ACCUM, PARTIAL_MOMENTS, AGGREGATE_MOMENTS},
};

static FormData_pg_aggregate
definition_of(Oid aggregate)
{
	HeapTuple row = SearchSysCache1(AGGFNOID, ObjectIdGetDatum(aggregate));
	FormData_pg_aggregate definition;

	if (!HeapTupleIsValid(row))
		elog(ERROR, "cache lookup failed for aggregate %u", aggregate);
	memcpy(&definition, GETSTRUCT(row), sizeof(definition));
	ReleaseSysCache(row);
	return definition;
}

static const Expr *
argument_of(const Aggref *call)
{
	return linitial_node(TargetEntry, call->args)->expr;
}

static bool
take_column(const ScannedTable *table, const Aggref *call, Partial *partial)
{
	if (!as_scanned_column(table, argument_of(call), &partial->column))
		return false;
	partial->aggregate.position = partial->column.position;
	partial->aggregate.type = partial->column.codec->stored;
	return true;
}

static bool
take_argument(const ScannedTable *table, const Aggref *call, Partial *partial)
{
	Aggregate *aggregate = &partial->aggregate;

	if (aggregate->kind == AGGREGATE_COUNT_ROWS)
		return true;
	if (aggregate->kind != AGGREGATE_SUM)
		return take_column(table, call, partial);
	aggregate->term = term_of_expression(table, argument_of(call), &partial->scale);
	return aggregate->term != NULL;
}

static bool
from_extreme(const ScannedTable *table, const Aggref *call, Oid sort_operator, Partial *partial)
{
	if (!take_column(table, call, partial))
		return false;

	const Codec *codec = partial->column.codec;
	int strategy = get_op_opfamily_strategy(
		sort_operator, lookup_type_cache(codec->type, TYPECACHE_BTREE_OPFAMILY)->btree_opf);
	bool is_stored_order =
		codec->keeps_order && strategy != InvalidStrategy &&
		(!OidIsValid(call->inputcollid) || collation_is_bytewise(call->inputcollid));

	partial->form = is_stored_order ? PARTIAL_EXTREME : PARTIAL_DISTINCT_VALUE;
	partial->aggregate.kind = strategy == BTLessStrategyNumber ? AGGREGATE_MIN : AGGREGATE_MAX;
	return true;
}

bool
partial_from_call(const ScannedTable *table, const Aggref *call, Partial *partial)
{
	*partial = (Partial){0};
	if (call->aggfnoid >= FirstGenbkiObjectId || call->aggfilter != NULL ||
		call->aggdistinct != NIL || call->aggorder != NIL || list_length(call->args) > 1)
		return false;

	FormData_pg_aggregate definition = definition_of(call->aggfnoid);

	if (OidIsValid(definition.aggsortop))
		return from_extreme(table, call, definition.aggsortop, partial);
	for (size_t i = 0; i < COUNT_OF(transitions); i++)
		if (transitions[i].function == definition.aggtransfn)
		{
			partial->form = transitions[i].form;
			partial->aggregate.kind = transitions[i].kind;
			return take_argument(table, call, partial);
		}
	return false;
}

/* As PostgreSQL serializes a sum. The point lies between two digits. */
static void
send_numeric(StringInfo out, WideInteger number, int scale)
{
	uint16 digits[WIDE_DIGITS / DECIMALS_IN_DIGIT + 2];
	bool is_negative = wide_is_negative(number);
	uint32 padding = 1;
	int count = 0;

	for (int decimals = scale; decimals % DECIMALS_IN_DIGIT != 0; decimals++)
		padding *= 10;
	if (is_negative)
		number = wide_negate(number);
	for (; !wide_is_zero(number); padding = 1)
		digits[count++] = (uint16) (wide_divide(&number, DIGIT_BASE / padding) * padding);
	pq_sendint32(out, count);
	pq_sendint32(out,
				 count > 0 ? count - 1 - (scale + DECIMALS_IN_DIGIT - 1) / DECIMALS_IN_DIGIT : 0);
	pq_sendint32(out, is_negative ? SIGN_NEGATIVE : 0);
	pq_sendint32(out, scale);
	while (count > 0)
		pq_sendint16(out, digits[--count]);
}

/*
 * As int8_avg_serialize() and numeric_avg_serialize() do, which have no other callable way in. The
 * form is the same from PostgreSQL 15 to 18, but is no promise: test/versions/test_new_plans.py
 * compares it with a heap's sums, and must pass before another version is accepted.
 */
static Datum
serialized_sum(const Partial *partial, const Accumulated *result)
{
	StringInfoData out;

	pq_begintypsend(&out);
	pq_sendint64(&out, result->count);
	send_numeric(&out, accumulated_sum(result), partial->scale);
	if (partial->form == PARTIAL_NUMERIC_STATE)
	{
		/* The greatest scale, how many values have it, and counts of NaN and the infinities. */
		pq_sendint32(&out, partial->scale);
		pq_sendint64(&out, result->count);
		for (int i = 0; i < 3; i++)
			pq_sendint64(&out, 0);
	}
	return PointerGetDatum(pq_endtypsend(&out));
}

static Datum
array_of(Oid type, Datum *elements, int count)
{
	return PointerGetDatum(
		construct_array(elements, count, type, sizeof(int64), FLOAT8PASSBYVAL, TYPALIGN_DOUBLE));
}

static Datum
int8_sum_of(const Accumulated *result)
{
	return Int64GetDatum((int64) accumulated_sum(result).limbs[0]);
}

Datum
partial_state(const Partial *partial, const Accumulated *result, bool *is_null)
{
	uint8 space[sizeof(int64)];

	*is_null = result->count == 0 && partial->form != PARTIAL_COUNT;
	switch (*is_null ? PARTIAL_COUNT : partial->form)
	{
		case PARTIAL_INT8_SUM:
			return int8_sum_of(result);
		case PARTIAL_COUNT_AND_SUM:
			return array_of(INT8OID, (Datum[]){Int64GetDatum(result->count), int8_sum_of(result)},
							2);
		case PARTIAL_INT8_STATE:
		case PARTIAL_NUMERIC_STATE:
			return serialized_sum(partial, result);
		case PARTIAL_FLOAT4_SUM:
			return Float4GetDatum((float4) result->real_sum);
		case PARTIAL_FLOAT8_SUM:
			return Float8GetDatum(result->real_sum);
		case PARTIAL_MOMENTS:
			return array_of(FLOAT8OID,
							(Datum[]){Float8GetDatum((float8) result->count),
									  Float8GetDatum(result->real_sum),
									  Float8GetDatum(result->squared_deviations)},
							3);
		case PARTIAL_EXTREME:
			return partial->column.codec->decode(
				partial->column.codec, accumulated_extreme(&partial->aggregate, result, space));
		default:
			return Int64GetDatum(result->count);
	}
}
