/* Hudi's schema-on-read evolution. */
#include "hudi/schema/schema_on_read.h"

#include <stdlib.h>
#include <strings.h>

#include "hudi/timeline/instant_file.h"
#include "storage/storage.h"

#define HISTORY_SUFFIX ".schemacommit"

typedef struct NamedId
{
	int64_t id;
	const char *path; /* with dots between the names of nested fields */
} NamedId;

typedef struct NamedIds
{
	NamedId *fields;
	size_t count;
} NamedIds;

static void
collect_fields(MemPool *pool, struct json_object *type, const char *prefix, const char *source,
			   NamedIds *found)
{
	static const char *const inner_types[] = {"element", "key", "value"};

	if (!json_object_is_type(type, json_type_object))
		return;

	struct json_object *fields = jsonc_member(type, "fields", json_type_array, source);

	for (size_t i = 0; fields != NULL && i < json_object_array_length(fields); i++)
	{
		struct json_object *field = json_object_array_get_idx(fields, i);
		const char *path =
			pool_printf(pool, "%s%s", prefix,
						jsonc_text(json_object_object_get(field, "name"), "name", source));
		int64_t id = json_object_get_int64(jsonc_member(field, "id", json_type_int, source));

		*POOL_PUSH(pool, found->fields, found->count) = (NamedId){id, path};
		collect_fields(pool, json_object_object_get(field, "type"), pool_printf(pool, "%s.", path),
					   source, found);
	}
	for (size_t i = 0; i < COUNT_OF(inner_types); i++)
		collect_fields(pool, json_object_object_get(type, inner_types[i]), prefix, source, found);
}

static void
compare_fields(const TableConfig *config, const NamedIds *latest, const NamedIds *older)
{
	static const char hint[] =
		"Rewrite the table with the engine that changed it, as by INSERT OVERWRITE.";

	for (const NamedId *now = latest->fields; now < latest->fields + latest->count; now++)
		for (const NamedId *then = older->fields; then < older->fields + older->count; then++)
		{
			if (now->id == then->id && strcmp(now->path, then->path) != 0)
				fail_with_hint(SQLSTATE_NOT_SUPPORTED, hint,
							   "cannot read Hudi table \"%s\": schema-on-read evolution has "
							   "renamed column \"%s\" to \"%s\"",
							   config->location, then->path, now->path);
			if (now->id != then->id && strcasecmp(now->path, then->path) == 0)
				fail_with_hint(SQLSTATE_NOT_SUPPORTED, hint,
							   "cannot read Hudi table \"%s\": schema-on-read evolution has given "
							   "the name of an earlier column to column \"%s\"",
							   config->location, now->path);
		}
}

/* The newest one has every schema that the table has had. NULL if there is none. */
static const char *
history_path(MemPool *pool, const TableConfig *config)
{
	const char *folder = pool_printf(pool, "%s/" HOODIE_FOLDER "/.schema", config->location);
	FolderListing listing = storage_list(pool, folder);

	for (size_t i = listing.count; i-- > 0;)
	{
		const char *name = listing.entries[i].name;
		const char *suffix = strchr(name, '.');

		if (suffix != NULL && suffix != name && strcmp(suffix, HISTORY_SUFFIX) == 0)
			return pool_printf(pool, "%s/%s", folder, name);
	}
	return NULL;
}

/* The instant of the commit that brought the schema. */
static int64_t
version_of(struct json_object *schema, const char *source)
{
	return json_object_get_int64(jsonc_member(schema, "version_id", json_type_int, source));
}

void
schema_on_read_require_stable_names(MemPool *pool, const TableConfig *config,
									const char *schema_with_ids, const char *source,
									InstantTime oldest_file)
{
	const char *path = history_path(pool, config);
	struct json_object *latest = jsonc_parse(pool, slice_of_text(schema_with_ids), source);
	struct json_object *schemas = path != NULL ? jsonc_member(instant_file_read(pool, path, false),
															  "schemas", json_type_array, path)
											   : NULL;
	int64_t oldest_written = strtoll(oldest_file.text, NULL, 10);
	int64_t oldest_version = INT64_MIN;
	NamedIds latest_fields = {0};

	if (schemas == NULL)
		fail(SQLSTATE_DATA_CORRUPTED,
			 "Hudi table \"%s\" uses schema-on-read evolution, but has lost its schemas "
			 "in " HOODIE_FOLDER "/.schema",
			 config->location);
	collect_fields(pool, latest, "", source, &latest_fields);
	for (size_t i = 0; i < json_object_array_length(schemas); i++)
	{
		int64_t version = version_of(json_object_array_get_idx(schemas, i), path);

		if (version <= oldest_written)
			oldest_version = GREATER(oldest_version, version);
	}
	for (size_t i = 0; i < json_object_array_length(schemas); i++)
	{
		struct json_object *schema = json_object_array_get_idx(schemas, i);
		int64_t version = version_of(schema, path);
		NamedIds fields = {0};

		if (version < oldest_version || version > version_of(latest, source))
			continue;
		collect_fields(pool, schema, "", path, &fields);
		compare_fields(config, &latest_fields, &fields);
	}
}
