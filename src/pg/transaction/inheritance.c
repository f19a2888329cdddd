/* The markers in a table's folder that name the cluster from before pg_upgrade. */
#include "postgres.h"

#include "access/xlog.h"
#include "miscadmin.h"

#include "hudi/config/table_config.h"
#include "pg/bridge.h"
#include "pg/marker.h"
#include "pg/transaction/inheritance.h"
#include "pg/transaction/server_identity.h"
#include "storage/storage.h"

#define MARKER_START "version=1\nsystem_identifier="

static void
inherit_marker(MemPool *pool, const char *path, Oid user_table)
{
	const char *own = psprintf("\ndatabase=%u\nrelation=%u\n", MyDatabaseId, user_table);
	Slice content;

	if (!storage_read_file(pool, path, &content))
		return;

	const char *text = pnstrdup((const char *) content.data, content.size);

	if (strncmp(text, MARKER_START, strlen(MARKER_START)) != 0)
		return;

	const char *rest = strchrnul(text + strlen(MARKER_START), '\n');

	if (strncmp(rest, own, strlen(own)) == 0)
		marker_replace(pool, path,
					   psprintf(MARKER_START UINT64_FORMAT "%s", GetSystemIdentifier(), rest));
}

void
inherit_markers(const char *location, Oid user_table)
{
	if (!server_was_upgraded())
		return;

	MemPool *pool = pool_create(pool_of_context(CurrentMemoryContext));

	inherit_marker(pool, psprintf("%s/" OWN_FOLDER "/owner", location), user_table);
	inherit_marker(pool, psprintf("%s/" OWN_FOLDER "/keeper", location), user_table);
	pool_destroy(pool);
}
