/* The bounds of a window, as SQL gives them. */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/datetime.h"
#include "utils/timestamp.h"

#include "pg/compat.h"
#include "pg/feed/bound_argument.h"
#include "pg/types/epoch.h"

TimestampTz
timestamp_of_instant(const TableConfig *config, InstantTime time)
{
	return instant_moment(config, time) - EPOCH_MICROSECONDS;
}

static Bound
bound_of_timestamp(const TableConfig *config, TimestampTz timestamp)
{
	InstantTime time = {0};

	if (!TIMESTAMP_NOT_FINITE(timestamp) && timestamp < PG_INT64_MAX - EPOCH_MICROSECONDS)
		time = instant_of_moment(config, timestamp + EPOCH_MICROSECONDS);
	if (!instant_is_set(time))
		return (Bound){.kind = timestamp < 0 ? BOUND_EARLIEST : BOUND_LATEST};
	return (Bound){BOUND_MOMENT, time};
}

/* Digits alone are meant as an instant, whatever else PostgreSQL could make of them. */
static bool
is_timestamp(const char *text)
{
	char space[MAXDATELEN + MAXDATEFIELDS];
	char *fields[MAXDATEFIELDS];
	int types[MAXDATEFIELDS];
	int count;
	int kind;
	int zone;
	struct pg_tm parts;
	fsec_t fraction;
	DateTimeErrorExtra details;

	return text[strspn(text, "0123456789 ")] != '\0' &&
		   ParseDateTime(text, space, sizeof(space), fields, types, MAXDATEFIELDS, &count) == 0 &&
		   DecodeDateTime(fields, types, count, &kind, &parts, &fraction, &zone, &details) == 0;
}

Bound
bound_argument(FunctionCallInfo fcinfo, int number, const char *name, const TableConfig *config)
{
	static const char hint[] = "Give 'earliest', an instant as yyyyMMddHHmmssSSS with or without "
							   "its finer fields, or a timestamp.";
	Bound bound;

	if (PG_ARGISNULL(number))
		ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED), errmsg("%s must not be null", name),
				errhint("%s", hint));
	if (get_fn_expr_argtype(fcinfo->flinfo, number) == TIMESTAMPTZOID)
		return bound_of_timestamp(config, PG_GETARG_TIMESTAMPTZ(number));

	const char *given = text_to_cstring(PG_GETARG_TEXT_PP(number));

	if (bound_parse(given, &bound))
		return bound;
	if (!is_timestamp(given))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("invalid instant for %s: \"%s\"", name, given), errhint("%s", hint));
	return bound_of_timestamp(config, DatumGetTimestampTz(DirectFunctionCall3(
										  timestamptz_in, CStringGetDatum(given),
										  ObjectIdGetDatum(InvalidOid), Int32GetDatum(-1))));
}
