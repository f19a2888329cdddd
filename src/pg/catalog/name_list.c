/* Lists of column names, as options have them. */
#include "postgres.h"

#include "lib/stringinfo.h"

#include "pg/catalog/name_list.h"

bool
name_list_includes(NameList list, const char *name)
{
	for (int i = 0; i < list.count; i++)
	{
		if (pg_strcasecmp(list.names[i], name) == 0)
			return true;
	}
	return false;
}

bool
name_lists_equal(NameList a, NameList b)
{
	return pg_strcasecmp(name_list_text(a), name_list_text(b)) == 0;
}

char *
name_list_text(NameList list)
{
	StringInfoData text;

	initStringInfo(&text);
	for (int i = 0; i < list.count; i++)
		appendStringInfo(&text, "%s%s", i > 0 ? ", " : "", list.names[i]);
	return text.data;
}

char *
partition_by_text(const TableConfig *config)
{
	NameList fields = config->partition_fields;
	NameList items = {palloc(fields.count * sizeof(char *)), fields.count};

	for (int i = 0; i < fields.count; i++)
	{
		const char *function = time_grain_name(partition_grain(config, i));

		items.names[i] =
			function == NULL ? fields.names[i] : psprintf("%s(%s)", function, fields.names[i]);
	}
	return name_list_text(items);
}
