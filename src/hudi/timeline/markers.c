/* Markers, in Hudi's direct form. */
#include "hudi/timeline/markers.h"

#include "hudi/timeline/file_names.h"
#include "storage/storage.h"

static const char *
markers_folder(MemPool *pool, const TableConfig *config, InstantTime time)
{
	return pool_printf(pool, "%s/" HOODIE_FOLDER "/.temp/%s", config->location, time.text);
}

const char *
marker_write(MemPool *pool, const TableConfig *config, InstantTime time, const char *partition,
			 const char *file_name)
{
	const char *folder = table_path_join(pool, markers_folder(pool, config, time), partition);
	const char *path = pool_printf(pool, "%s/%s.marker.MERGE", folder, file_name);

	storage_make_folder(folder);
	if (!storage_exists(path))
		storage_write_file(path, slice_of_text(""));
	return folder;
}

void
markers_remove(MemPool *pool, const TableConfig *config, InstantTime time)
{
	storage_remove_tree(markers_folder(pool, config, time));
}
