/* Removing Hudi's metadata table, in the two steps that Hudi takes. */
#include "hudi/config/metadata_table.h"

#include "base/scratch.h"
#include "hudi/config/table_properties.h"
#include "storage/storage.h"

#define KEY_INDEX_DEFINITIONS "hoodie.table.index.defs.path"

/* From here on no engine looks at the metadata table. */
static void
disown(MemPool *pool, const char *location)
{
	Properties hudi = table_properties_load(pool, location).hudi;
	ByteBuf text = buf_new(pool);

	properties_append(&text, KEY_METADATA, "");
	properties_append(&text, KEY_METADATA_INFLIGHT, "");
	for (size_t i = 0; i < hudi.count; i++)
	{
		const Property *entry = &hudi.entries[i];

		if (strcmp(entry->key, KEY_METADATA) != 0 &&
			strcmp(entry->key, KEY_METADATA_INFLIGHT) != 0 &&
			strcmp(entry->key, KEY_INDEX_DEFINITIONS) != 0)
			properties_append(&text, entry->key, entry->value);
	}
	table_properties_replace(pool, location, buf_slice(&text));
}

static void
drop(MemPool *pool, void *arg)
{
	const TableConfig *config = arg;
	const char *hoodie = pool_printf(pool, "%s/" HOODIE_FOLDER, config->location);
	const char *folder = pool_printf(pool, "%s/metadata", hoodie);

	if (!config->has_metadata_table && !storage_exists(folder))
		return;
	disown(pool, config->location);
	storage_remove_tree(pool_printf(pool, "%s/.index_defs", hoodie));

	/* Without its own .hoodie, what is left of the folder cannot pass for a table. */
	storage_remove_tree(pool_printf(pool, "%s/" HOODIE_FOLDER, folder));
	storage_remove_tree(folder);
	storage_sync_folder(hoodie);
}

void
metadata_table_drop(const TableConfig *config)
{
	with_scratch_pool(drop, (void *) config);
}
