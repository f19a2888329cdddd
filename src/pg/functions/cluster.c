/* CALL hudi_cluster(), with its columns as text or as an array. */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"

#include "pg/bridge.h"
#include "pg/catalog/name_list.h"
#include "pg/catalog/options.h"
#include "pg/services/clusterer.h"

static NameList
names_of_array(ArrayType *array)
{
	Datum *elements;
	bool *nulls;
	int count;

	deconstruct_array(array, TEXTOID, -1, false, TYPALIGN_INT, &elements, &nulls, &count);

	NameList names = {palloc((size_t) count * sizeof(char *)), 0};

	for (int i = 0; i < count; i++)
	{
		if (nulls[i])
			ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
					errmsg("the name of a column to cluster by must not be null"));

		char *name = TextDatumGetCString(elements[i]);

		if (name_list_includes(names, name))
			ereport(ERROR, errcode(ERRCODE_DUPLICATE_COLUMN),
					errmsg("column \"%s\" appears twice among those to cluster by", name));
		names.names[names.count++] = name;
	}
	return names;
}

/* A literal is taken for text, even one that spells an array. */
static NameList
names_of_text(char *text)
{
	if (text[0] == '{')
		return names_of_array(
			DatumGetArrayTypeP(OidInputFunctionCall(F_ARRAY_IN, text, TEXTOID, -1)));
	return options_parse(list_make1(makeDefElem("cluster_by", (Node *) makeString(text), -1)))
		->table.cluster_by;
}

static void
cluster_now(const ServiceTable *table, NameList columns)
{
	ErrorContextCallback frame;

	table_errors_begin(&frame, table->name);
	(void) clusterer_run(table, SERVICE_NOW, columns);
	table_errors_end(&frame);
}

PG_FUNCTION_INFO_V1(hudi_cluster);

Datum
hudi_cluster(PG_FUNCTION_ARGS)
{
	ServiceTable *table = service_table_argument(fcinfo);

	cluster_now(table, PG_ARGISNULL(1) ? (NameList){0}
									   : names_of_text(text_to_cstring(PG_GETARG_TEXT_PP(1))));
	PG_RETURN_VOID();
}

PG_FUNCTION_INFO_V1(hudi_cluster_by_array);

Datum
hudi_cluster_by_array(PG_FUNCTION_ARGS)
{
	ServiceTable *table = service_table_argument(fcinfo);

	cluster_now(table, PG_ARGISNULL(1) ? (NameList){0} : names_of_array(PG_GETARG_ARRAYTYPE_P(1)));
	PG_RETURN_VOID();
}
