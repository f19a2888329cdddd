/* Which changes of a column's type keep every value as it is. */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/lsyscache.h"

#include "pg/ddl/widening.h"
#include "pg/types/numeric_typmod.h"

/* 0 for any other type. */
static int
integer_digits(Oid type)
{
	return type == INT2OID ? 5 : type == INT4OID ? 10 : type == INT8OID ? 19 : 0;
}

static bool
numeric_holds(int32 typmod, int whole_digits, int scale)
{
	return typmod < 0 || (scale_of_typmod(typmod) >= scale &&
						  precision_of_typmod(typmod) - scale_of_typmod(typmod) >= whole_digits);
}

static bool
modifier_widens(Oid type, int32 from, int32 to)
{
	if (to < 0 || to == from)
		return true;
	if (from < 0)
		return false;
	if (type == NUMERICOID)
		return numeric_holds(to, precision_of_typmod(from) - scale_of_typmod(from),
							 scale_of_typmod(from));
	return to > from && (type == VARCHAROID || type == VARBITOID || type == TIMESTAMPOID ||
						 type == TIMESTAMPTZOID || type == TIMEOID || type == TIMETZOID);
}

static bool
widens(Oid from, int32 from_typmod, Oid to, int32 to_typmod)
{
	if (from != to)
		from = getBaseTypeAndTypmod(from, &from_typmod);
	if (OidIsValid(get_element_type(from)) && OidIsValid(get_element_type(to)))
		return widens(get_element_type(from), from_typmod, get_element_type(to), to_typmod);
	if (from == to)
		return modifier_widens(to, from_typmod, to_typmod);

	int digits = integer_digits(from);

	switch (to)
	{
		case INT4OID:
		case INT8OID:
			return digits > 0 && digits < integer_digits(to);
		case FLOAT8OID:
			return from == INT2OID || from == INT4OID || from == FLOAT4OID;
		case NUMERICOID:
			return digits > 0 && numeric_holds(to_typmod, digits, 0);
		case TEXTOID:
		case VARCHAROID:
			return to_typmod < 0 &&
				   (digits > 0 || from == TEXTOID || from == VARCHAROID || from == UUIDOID);
		default:
			return false;
	}
}

bool
type_change_widens(Form_pg_attribute before, Form_pg_attribute after)
{
	return widens(before->atttypid, before->atttypmod, after->atttypid, after->atttypmod);
}
