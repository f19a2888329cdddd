/* The error for a key that is taken, worded as for a heap's primary key. */
#include "postgres.h"

#include "catalog/pg_constraint.h"
#include "lib/stringinfo.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/rls.h"

#include "pg/modify/target.h"

/* Like an index's, the key is shown only to those who could read it. */
static char *
describe_key(const Target *target, Oid user_table, TupleTableSlot *tuple)
{
	StringInfoData names;
	StringInfoData values;

	if (check_enable_rls(user_table, InvalidOid, true) == RLS_ENABLED ||
		pg_class_aclcheck(user_table, GetUserId(), ACL_SELECT) != ACLCHECK_OK)
		return NULL;
	initStringInfo(&names);
	initStringInfo(&values);
	for (int i = 0; i < target->key.columns.count; i++)
	{
		int index = target->key.attributes[i] - 1;
		Form_pg_attribute attribute = TupleDescAttr(RelationGetDescr(target->relation), index);
		const char *separator = i > 0 ? ", " : "";
		Oid output;
		bool is_varlena;

		getTypeOutputInfo(attribute->atttypid, &output, &is_varlena);
		appendStringInfo(&names, "%s%s", separator, quote_identifier(NameStr(attribute->attname)));
		appendStringInfo(&values, "%s%s", separator,
						 OidOutputFunctionCall(output, tuple->tts_values[index]));
	}
	return psprintf("(%s)=(%s)", names.data, values.data);
}

void
target_report_duplicate(const Target *target, TupleTableSlot *tuple)
{
	Oid user_table = user_table_of(RelationGetRelid(target->relation));
	Oid constraint;
	char *name = get_primary_key_attnos(user_table, false, &constraint) != NULL
					 ? get_constraint_name(constraint)
					 : psprintf("%s_pkey", target->binding->name);
	char *key = describe_key(target, user_table, tuple);

	ereport(ERROR, errcode(ERRCODE_UNIQUE_VIOLATION),
			errmsg("duplicate key value violates unique constraint \"%s\"", name),
			key != NULL ? errdetail("Key %s already exists.", key) : 0,
			errtableconstraint(RelationIdGetRelation(user_table), name));
}
