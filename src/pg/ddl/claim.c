/* The marker that says which relation a folder is dropped with. */
#include "postgres.h"

#include "access/xlog.h"
#include "miscadmin.h"

#include "hudi/config/table_config.h"
#include "pg/bridge.h"
#include "pg/ddl/claim.h"
#include "storage/storage.h"

#define MARKER_FILE OWN_FOLDER "/owner"
#define MARKER_VERSION 1

static const char *
marker_start(MemPool *pool)
{
	return pool_printf(pool,
					   "version=%d\nsystem_identifier=" UINT64_FORMAT "\ndatabase=", MARKER_VERSION,
					   GetSystemIdentifier());
}

/* A restored dump or a copied database differs in one of these, and so owns nothing. */
static Slice
marker_content(MemPool *pool, Oid relid)
{
	return slice_of_text(
		pool_printf(pool, "%s%u\nrelation=%u\n", marker_start(pool), MyDatabaseId, relid));
}

void
files_claim(MemPool *pool, const char *location, Oid relid)
{
	const char *folder = pool_printf(pool, "%s/" OWN_FOLDER, location);

	storage_make_folder(folder);
	storage_write_file(pool_printf(pool, "%s/" MARKER_FILE, location), marker_content(pool, relid));
	storage_sync_folder(folder);
}

typedef struct MarkerRead
{
	MemPool *pool;
	const char *path;
	Slice content;
} MarkerRead;

static void
read_marker(void *arg)
{
	MarkerRead *read = arg;

	if (!storage_read_file(read->pool, read->path, &read->content))
		read->content = slice_of_text("");
}

bool
files_are_claimed_by(const char *location, Oid relid)
{
	MemPool *pool = pool_of_context(CurrentMemoryContext);
	MarkerRead read = {.pool = pool, .path = pool_printf(pool, "%s/" MARKER_FILE, location)};
	Failure failure;

	return attempt(read_marker, &read, &failure) &&
		   slice_equal(read.content, marker_content(pool, relid));
}

Oid
files_claiming_database(const char *location)
{
	MemPool *pool = pool_of_context(CurrentMemoryContext);
	MarkerRead read = {.pool = pool, .path = pool_printf(pool, "%s/" MARKER_FILE, location)};
	const char *start = marker_start(pool);

	read_marker(&read);

	const char *text = (const char *) read.content.data;

	return strncmp(text, start, strlen(start)) == 0 ? atooid(text + strlen(start)) : InvalidOid;
}
