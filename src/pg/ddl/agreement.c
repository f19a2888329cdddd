/* Whether a declaration's options agree with the stored table. */
#include "postgres.h"

#include "miscadmin.h"

#include "engine/keys/bucket_check.h"
#include "pg/ddl/agreement.h"
#include "pg/ddl/files.h"
#include "pg/transaction/snapshot.h"
#include "pg/transaction/writer.h"

static _Noreturn void
refuse_with_hint(const Declaration *declaration, const char *option, const char *stored,
				 const char *hint)
{
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("option \"%s\" of Hudi table \"%s\" contradicts the stored table", option,
				   declaration->name),
			stored[0] == '\0' ? errdetail("The stored table has none.")
							  : errdetail("The stored table has \"%s\".", stored),
			errhint("%s", hint));
}

static _Noreturn void
refuse_contradiction(const Declaration *declaration, const char *option, const char *stored)
{
	refuse_with_hint(declaration, option, stored, "Leave the option out to take the stored value.");
}

static void
require_same_names(const Declaration *declaration, const char *option, NameList given,
				   NameList stored)
{
	if (given.count > 0 && !name_lists_equal(given, stored))
		refuse_contradiction(declaration, option, name_list_text(stored));
}

static bool
choice_contradicts(Choice given, bool stored)
{
	return given == (stored ? CHOICE_NO : CHOICE_YES);
}

/* Another engine's time folders may be named by their column alone. */
static void
require_same_partitions(const Declaration *declaration, const TableConfig *stored)
{
	const DeclaredOptions *given = declaration->declared;
	bool agrees = given->partition_by.count == 0 ||
				  name_lists_equal(given->partition_by, stored->partition_fields);

	for (int i = 0; agrees && i < given->partition_by.count; i++)
		agrees = given->partition_grains[i] == partition_grain(stored, i) ||
				 (given->partition_grains[i] == GRAIN_NONE && !stored->created_by_us);
	if (!agrees)
		refuse_contradiction(declaration, "partition_by", partition_by_text(stored));
}

static void
require_same_index(const Declaration *declaration)
{
	const TableOptions *given = &declaration->declared->table;
	const IndexChoice *stored = &declaration->stored->config->index;

	/* The other kinds only find rows, and new rows go to a table's buckets under any of them. */
	if (given->index.type != INDEX_BUCKET || stored->type != INDEX_BUCKET)
		return;
	if (given->index.buckets > 0 && stored->buckets > 0 && given->index.buckets != stored->buckets)
		refuse_contradiction(declaration, "buckets", psprintf("%u", stored->buckets));
	if (stored->bucket_fields.count > 0 || stored->buckets > 0)
		require_same_names(declaration, "bucket_columns", given->index.bucket_fields,
						   stored->bucket_fields.count > 0
							   ? stored->bucket_fields
							   : declaration->stored->config->key_fields);
}

static void
require_agreement(const Declaration *declaration, const TableConfig *stored)
{
	const DeclaredOptions *given = declaration->declared;

	require_same_names(declaration, "record_key", given->record_key, stored->key_fields);
	require_same_partitions(declaration, stored);
	if (stored->ordering_fields.count > 0)
		require_same_names(declaration, "ordering_fields", given->table.ordering_fields,
						   stored->ordering_fields);
	if (stored->key_fields.count > 0 && stored->partition_fields.count > 0 &&
		choice_contradicts(given->key_is_global, stored->key_is_global))
		refuse_contradiction(declaration, "key_scope",
							 stored->key_is_global ? "global" : "partition");
	if (choice_contradicts(given->merge_on_read, stored->merge_on_read))
		refuse_contradiction(declaration, "table_type", stored->merge_on_read ? "mor" : "cow");
	if (choice_contradicts(given->cdc, stored->has_cdc))
		refuse_with_hint(
			declaration, "cdc", stored->has_cdc ? "true" : "false",
			"Whether a table keeps change logs is fixed when it is made, since Hudi needs them of "
			"every commit. Copy its rows into a new table. hudi_table_changes works without them.");
	if (given->table_version != 0 && given->table_version != stored->version)
		refuse_contradiction(declaration, "table_version", psprintf("%d", stored->version));
	require_same_index(declaration);
}

/* With the names as the key spells them, since that is how they are found in record keys. */
static IndexChoice
declared_buckets(const Declaration *declaration)
{
	IndexChoice index = declaration->declared->table.index;
	NameList key = declaration->stored->config->key_fields;
	NameList fields = {palloc(index.bucket_fields.count * sizeof(char *)), 0};

	for (int i = 0; i < key.count; i++)
	{
		if (name_list_includes(index.bucket_fields, key.names[i]))
			fields.names[fields.count++] = key.names[i];
	}
	index.bucket_fields = fields;

	const char *misfit = buckets_find_misfit(declaration->pool, declaration->stored, index);

	if (misfit != NULL)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("option \"buckets\" of Hudi table \"%s\" contradicts the stored table",
					   declaration->name),
				errdetail("%s", misfit),
				errhint("Set buckets and bucket_columns as the table's other writers set "
						"hoodie.bucket.index.num.buckets and hoodie.bucket.index.hash.field."));
	return index;
}

/* Every relation on the location must write alike, so these settings belong with the files. */
static void
record_in_folder(Declaration *declaration, const TableConfig *wanted, bool is_needed)
{
	const char *path = declaration->location.path;
	bool is_truncated;

	location_require_access(&declaration->location, GetUserId(), true, declaration->name);
	if (writer_changes_if_any(declaration->pool, path, &is_truncated) != NULL)
		ereport(ERROR, errcode(ERRCODE_OBJECT_IN_USE),
				errmsg("cannot set the key scope or buckets of Hudi table \"%s\" in a transaction "
					   "that writes to it",
					   declaration->name));
	writer_lock(path);
	files_declare(wanted, is_needed);
	declaration->stored = snapshot_newest_version(declaration->pool, path, true);
}

void
agreement_reach(Declaration *declaration)
{
	const DeclaredOptions *given = declaration->declared;
	TableConfig wanted = *declaration->stored->config;
	bool widens_scope =
		given->key_is_global == CHOICE_YES && scope_is_partition(&wanted) && !wanted.created_by_us;
	bool adds_buckets = given->table.index.buckets > 0 && wanted.index.buckets == 0;

	wanted.key_is_global |= widens_scope;
	require_agreement(declaration, &wanted);
	if (adds_buckets)
		wanted.index = declared_buckets(declaration);

	/* Readers need no buckets, and a write is refused until they are recorded. */
	if (widens_scope ||
		(adds_buckets && location_allows(&declaration->location, GetUserId(), true)))
		record_in_folder(declaration, &wanted, widens_scope);
}
