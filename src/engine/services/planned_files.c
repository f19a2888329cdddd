/* Removing the data files that a plan names. */
#include "engine/services/planned_files.h"

#include "engine/services/progress.h"
#include "hudi/timeline/data_folders.h"
#include "hudi/timeline/file_slices.h"
#include "storage/storage.h"

void
planned_files_remove(MemPool *parent, const TableConfig *config, const PlannedFile *files,
					 size_t count)
{
	MemPool *pool = pool_create(parent);

	progress_begin_phase("removing files", count);
	for (const PlannedFile *at = files; at < files + count; at++)
	{
		const char *folder = partition_folder(pool, config, at->partition);
		bool ends_partition =
			at + 1 == files + count || strcmp(at[1].partition, at->partition) != 0;

		check_cancel();
		data_folder_remove_file(pool, folder, at->name);
		progress_advance(1);
		if (ends_partition && storage_exists(folder))
			storage_sync_folder(folder);
		pool_reset(pool);
	}
	pool_destroy(pool);
}
