/* IMPORT FOREIGN SCHEMA: a foreign table for every Hudi table under a folder. */
#include "postgres.h"

#include <ctype.h>

#include "commands/defrem.h"
#include "common/string.h"
#include "foreign/fdwapi.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "utils/builtins.h"

#include "engine/version/version.h"
#include "pg/bridge.h"
#include "pg/catalog/location.h"
#include "pg/catalog/object_store.h"
#include "pg/catalog/options.h"
#include "pg/compat.h"
#include "pg/ddl/import.h"

typedef struct FoundTable
{
	char *relative; /* to the imported folder; empty for that folder itself */
	Location location;
	char *name;
} FoundTable;

typedef struct Import
{
	const ImportForeignSchemaStmt *statement;
	List *options; /* for every table */
	Location folder;
	List *tables; /* of FoundTable */
} Import;

/* What the engine is asked about one folder. */
typedef struct FolderProbe
{
	MemPool *pool;
	const char *path;
	bool is_table;
	FolderListing listing; /* unless it is a table */
} FolderProbe;

static void
list_folder(void *arg)
{
	FolderProbe *probe = arg;

	/* Not by its properties, so that a table which has lost them is reported. */
	probe->is_table = storage_exists(pool_printf(probe->pool, "%s/" HOODIE_FOLDER, probe->path));
	if (!probe->is_table)
		probe->listing = storage_list(probe->pool, probe->path);
}

static void
open_table(void *arg)
{
	FolderProbe *probe = arg;

	version_open(probe->pool, probe->path, &published_commits, NULL);
}

/* False, after a report at this level, if the folder's content makes the work fail. */
static bool
try_folder(void (*work)(void *arg), FolderProbe *probe, int level, const char *what)
{
	Failure failure;

	if (attempt(work, probe, &failure))
		return true;

	const char *state = failure.sqlstate;

	if (strcmp(state, SQLSTATE_CANCELED) == 0 || strcmp(state, SQLSTATE_OUT_OF_MEMORY) == 0)
		fail_again(&failure);
	ereport(level, errcode(MAKE_SQLSTATE(state[0], state[1], state[2], state[3], state[4])),
			errmsg("cannot import %s: %s", what, failure.message),
			failure.hint[0] != '\0' ? errhint("%s", failure.hint) : 0);
	return false;
}

static char *
join_path(const char *folder, const char *name)
{
	size_t length = strlen(folder);

	return psprintf("%s%s%s", folder, length == 0 || folder[length - 1] == '/' ? "" : "/", name);
}

static Location
locate(const Import *import, const char *relative)
{
	const Location *folder = &import->folder;

	/* Spaces around an option's value are dropped, and a final slash keeps those of a name. */
	if (relative[0] != '\0' && isspace((unsigned char) relative[strlen(relative) - 1]))
		relative = psprintf("%s/", relative);
	return relative[0] == '\0'
			   ? *folder
			   : location_resolve(folder->server, join_path(folder->written, relative));
}

/* A zip file made on macOS has a hollow copy of every folder under __MACOSX. */
static bool
is_searched(const FolderEntry *entry)
{
	return entry->is_folder && entry->name[0] != '.' && strcmp(entry->name, "__MACOSX") != 0;
}

/* A link counts only if it leads straight to a table, so that the search cannot go in circles. */
static void
search_folder(Import *import, MemPool *parent_pool, char *relative, bool is_link)
{
	Location location = locate(import, relative);
	FolderProbe probe = {.pool = pool_create(parent_pool), .path = location.path};
	bool is_open = !is_link || location_allows(&location, GetUserId(), false);

	check_stack_depth();
	CHECK_FOR_INTERRUPTS();
	object_store_connect(location.path, location.server, GetUserId());
	if (is_open)
		try_folder(list_folder, &probe, relative[0] == '\0' ? ERROR : WARNING,
				   psprintf("folder \"%s\"", location.written));
	if (probe.is_table)
	{
		FoundTable *table = palloc(sizeof(FoundTable));

		*table = (FoundTable){relative, location, NULL};
		import->tables = lappend(import->tables, table);
	}
	else if (is_link)
		ereport(WARNING, errmsg("not following symbolic link \"%s\"", location.written),
				errdetail("A link is followed only to a Hudi table that the user may read."));
	for (size_t i = 0; !is_link && i < probe.listing.count; i++)
	{
		const FolderEntry *entry = &probe.listing.entries[i];

		if (!is_searched(entry))
			continue;

		char *child = join_path(relative, entry->name);

		if (pg_verifymbstr(child, (int) strlen(child), true))
			search_folder(import, probe.pool, child, entry->is_link);
		else
			ereport(
				WARNING, errcode(ERRCODE_CHARACTER_NOT_IN_REPERTOIRE),
				errmsg(
					"cannot import folder \"%s\": its name is not valid in the database's encoding",
					pg_clean_ascii(child, 0)));
	}
	pool_destroy(probe.pool);
}

static char *
folder_name(const FoundTable *table)
{
	const char *path = table->relative[0] != '\0' ? table->relative : table->location.path;
	const char *slash = strrchr(path, '/');

	return makeObjectName(slash != NULL ? slash + 1 : path, NULL, NULL);
}

static char *
path_name(const FoundTable *table, const char *suffix)
{
	char *name = pstrdup(table->relative);

	for (char *slash = name; (slash = strchr(slash, '/')) != NULL;)
		*slash = '_';
	return makeObjectName(name, NULL, suffix);
}

static int
count_named(List *tables, const char *name)
{
	int count = 0;
	ListCell *cell;

	foreach(cell, tables)
		count += strcmp(((FoundTable *) lfirst(cell))->name, name) == 0;
	return count;
}

/* A table takes its folder's name. Those that would share one take their paths, then a number. */
static void
name_tables(List *tables)
{
	List *clashing = NIL;
	ListCell *cell;

	foreach(cell, tables)
		((FoundTable *) lfirst(cell))->name = folder_name(lfirst(cell));
	foreach(cell, tables)
	{
		CHECK_FOR_INTERRUPTS();
		if (count_named(tables, ((FoundTable *) lfirst(cell))->name) > 1)
			clashing = lappend(clashing, lfirst(cell));
	}
	foreach(cell, clashing)
		((FoundTable *) lfirst(cell))->name = "";
	foreach(cell, clashing)
	{
		char *name = path_name(lfirst(cell), NULL);

		for (int suffix = 2; count_named(tables, name) > 0; suffix++)
			name = path_name(lfirst(cell), psprintf("%d", suffix));
		((FoundTable *) lfirst(cell))->name = name;
	}
}

static void
report_unknown_names(const Import *import)
{
	ListCell *cell;

	if (import->tables == NIL)
		ereport(NOTICE, errmsg("folder \"%s\" holds no Hudi tables", import->folder.written));
	foreach(cell, import->statement->table_list)
	{
		const char *name = lfirst_node(RangeVar, cell)->relname;

		if (count_named(import->tables, name) == 0)
			ereport(WARNING, errcode(ERRCODE_UNDEFINED_TABLE),
					errmsg("folder \"%s\" holds no Hudi table named \"%s\"", import->folder.written,
						   name));
	}
}

/* One table that cannot be read must not keep the others out, unless it was asked for by name. */
static bool
is_readable(const Import *import, MemPool *pool, const FoundTable *table)
{
	FolderProbe probe = {.pool = pool_create(pool), .path = table->location.path};
	bool is_named = import->statement->list_type == FDW_IMPORT_SCHEMA_LIMIT_TO;
	bool opens = try_folder(open_table, &probe, is_named ? ERROR : WARNING,
							psprintf("table \"%s\"", table->name));

	pool_destroy(probe.pool);
	return opens;
}

static char *
create_command(const Import *import, const FoundTable *table)
{
	StringInfoData command;
	ListCell *cell;

	initStringInfo(&command);
	appendStringInfo(&command, "CREATE FOREIGN TABLE %s () SERVER %s OPTIONS (location %s",
					 quote_identifier(table->name),
					 quote_identifier(import->statement->server_name),
					 quote_literal_cstr(table->location.written));
	foreach(cell, import->options)
		appendStringInfo(&command, ", %s %s", quote_identifier(lfirst_node(DefElem, cell)->defname),
						 quote_literal_cstr(defGetString(lfirst(cell))));
	appendStringInfoChar(&command, ')');
	return command.data;
}

static Import
import_begin(const ImportForeignSchemaStmt *statement, Oid server)
{
	List *options = options_normalize(statement->options);
	const DeclaredOptions *declared = options_parse(options);
	const char *written =
		declared->location != NULL ? declared->location : statement->remote_schema;
	Import import = {statement, options_set(options, "location", NULL),
					 location_resolve(server, written), NIL};

	if (declared->table.is_plain_parquet)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("IMPORT FOREIGN SCHEMA is not supported with format 'parquet'"),
				errhint("Declare each file or folder with CREATE FOREIGN TABLE."));
	location_require_listing(&import.folder, GetUserId());
	if (!storage_is_folder(import.folder.path))
		ereport(ERROR, errcode(ERRCODE_FDW_SCHEMA_NOT_FOUND),
				errmsg("there is no folder \"%s\"", written),
				errhint("Write the folder in double quotes, or if it is longer than %d bytes, as "
						"OPTIONS (location '...').",
						NAMEDATALEN - 1));
	return import;
}

List *
hudiImportForeignSchema(ImportForeignSchemaStmt *statement, Oid server)
{
	Import import = import_begin(statement, server);
	MemPool *pool = pool_of_context(CurrentMemoryContext);
	List *commands = NIL;
	ListCell *cell;

	search_folder(&import, pool, "", false);
	name_tables(import.tables);
	report_unknown_names(&import);
	foreach(cell, import.tables)
	{
		const FoundTable *table = lfirst(cell);

		if (IsImportableForeignTable(table->name, statement) && is_readable(&import, pool, table))
			commands = lappend(commands, create_command(&import, table));
	}
	return commands;
}
