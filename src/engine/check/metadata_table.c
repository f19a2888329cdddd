/* hudi_check's look at the metadata table. */
#include "engine/check/metadata_table.h"

#include <stdlib.h>

#include "engine/version/version.h"
#include "hudi/metadata/group_reader.h"
#include "hudi/metadata/record_keys.h"
#include "hudi/metadata/record_merge.h"
#include "storage/storage.h"

typedef struct Verification
{
	CheckReport *report;
	const TableVersion *head;
	MetadataTable *table;
} Verification;

static bool
is_listed(PartReader *files, const char *key, const char *name)
{
	const MetadataRecord *found = part_reader_find(files, NULL, slice_of_text(key));

	return found != NULL && found->type <= RECORD_FILES &&
		   bsearch(&(ListedName){.name = slice_of_text(name)}, found->listing.names,
				   found->listing.count, sizeof(ListedName), listed_name_compare) != NULL;
}

/* A file that is gone has been cleaned since the head was read. */
static void
require_listed(const Verification *work, PartReader *files, const char *partition, const char *path)
{
	if (path != NULL &&
		!(is_listed(files, ALL_PARTITIONS_KEY, partition_key(partition)) &&
		  is_listed(files, partition_key(partition), file_name_of(path))) &&
		storage_exists(path))
		report_problem(work->report, path, "the metadata table does not list it");
}

static void
verify_parts(void *arg)
{
	const Verification *work = arg;
	const TableVersion *head = work->head;
	MemPool *pool = work->table->pool;
	MemPool *scratch = pool_create(pool);

	for (MetadataPart part = 0; part < PART_COUNT; part++)
	{
		const MetadataGroups *all = head->config->has_part[part]
										? metadata_groups(work->table, part)
										: &(MetadataGroups){0};

		for (size_t i = 0; i < all->count; i++)
		{
			GroupReader *reader = group_reader_open(scratch, work->table, &all->groups[i].slice);

			group_reader_seek(reader, (Slice){0});
			while (group_reader_next(reader, (Slice){0}) != NULL)
				continue;
			pool_reset(scratch);
		}
	}
	metadata_require_unchanged(work->table);

	PartReader *files = part_reader_open(pool, work->table, PART_FILES);

	for (const FileSlice *at = head->groups; at < head->groups + head->group_count; at++)
	{
		require_listed(work, files, at->partition, at->path);
		for (size_t i = 0; i < at->log_count; i++)
			if (at->logs[i].bytes > 0)
				require_listed(work, files, at->partition, at->logs[i].path);
	}
}

static void
require_unchanged(MemPool *pool, void *table)
{
	metadata_require_unchanged(table);
}

void
check_metadata_table(MemPool *pool, CheckReport *report, const char *location)
{
	Verification work = {report, version_open(pool, location, &published_commits, NULL), NULL};
	Failure failure;

	if (!work.head->config->has_part[PART_FILES])
		return;
	work.table = metadata_table_open(pool, work.head->config);

	/* It takes no lock, so what a compaction or a removal has overtaken is no finding. */
	if (!attempt(verify_parts, &work, &failure) &&
		metadata_try(pool, require_unchanged, work.table))
		fail_again(&failure);
}
