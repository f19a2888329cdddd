/* Markers: small files in which a server records what belongs to it. */
#include "postgres.h"

#include "miscadmin.h"

#include "pg/marker.h"
#include "storage/storage.h"

void
marker_replace(MemPool *pool, const char *path, const char *text)
{
	const char *draft = pool_printf(pool, "%s.%d.draft", path, MyProcPid);
	char *folder = pool_strdup(pool, path);

	get_parent_directory(folder);
	storage_make_folder(folder);
	storage_remove(draft);
	storage_write_file(draft, slice_of_text(text));
	storage_rename(draft, path);
	storage_sync_folder(folder);
}

bool
marker_says(const Properties *properties, const char *key, const char *value)
{
	const char *found = properties_get(properties, key);

	return found != NULL && strcmp(found, value) == 0;
}
