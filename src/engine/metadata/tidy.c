/* Cleaning and archiving the metadata table. */
#include "engine/metadata/tidy.h"

#include "engine/services/archive_steps.h"
#include "hudi/config/metadata_settings.h"
#include "hudi/metadata/groups.h"
#include "hudi/timeline/data_folders.h"
#include "storage/storage.h"

typedef struct Leaving
{
	const TableConfig *config;
	Timeline instants;
	ArchiveDraft draft;
	bool is_done;
} Leaving;

static void
lower_limit(InstantTime *limit, InstantTime time)
{
	if (instant_compare(time, *limit) < 0)
		*limit = time;
}

/* Hudi takes a log block to count only while its instant is on one of the two timelines. */
static InstantTime
first_unfolded(MetadataTable *table)
{
	InstantTime limit = metadata_last_compaction(&table->timeline);

	for (MetadataPart part = 0; timeline_has_completion_times(table->data) && part < PART_COUNT;
		 part++)
	{
		const MetadataGroups *all =
			table->data->has_part[part] ? metadata_groups(table, part) : &(MetadataGroups){0};

		for (const MetadataGroup *group = all->groups; group < all->groups + all->count; group++)
			for (size_t i = 0; i < group->slice.log_count; i++)
			{
				const LogFile *log = &group->slice.logs[i];

				lower_limit(&limit, instant_is_set(log->writer) ? log->writer : log->time);
			}
	}
	metadata_require_unchanged(table);
	return limit;
}

InstantTime
metadata_archival_limit(MemPool *pool, const TableConfig *config)
{
	return config->has_part[PART_FILES] ? first_unfolded(metadata_table_open(pool, config))
										: (InstantTime){0};
}

/*
 * No instant records it: Hudi's cleaner goes by the folders too, and so finds nothing left to do.
 */
static void
remove_superseded(MetadataTable *table, InstantTime earliest)
{
	for (MetadataPart part = 0; part < PART_COUNT; part++)
	{
		const char *folder =
			partition_folder(table->pool, &table->config, metadata_part_name(part));
		NameList names = table->data->has_part[part]
							 ? metadata_superseded_files(table, part, earliest)
							 : (NameList){0};

		for (int i = 0; i < names.count; i++)
		{
			check_cancel();
			data_folder_remove_file(table->pool, folder, names.names[i]);
		}
		if (names.count > 0)
			storage_sync_folder(folder);
	}
}

/* A rollback or a restore of the table looks for its instants on the metadata table's timeline. */
static Timeline
instants_to_archive(MetadataTable *table)
{
	const Timeline *data = &table->data_timeline;
	InstantTime limit = first_unfolded(table);
	Timeline leaving = {table->timeline.instants, 0};

	for (const Instant *at = data->instants; at < data->instants + data->count; at++)
		if (at->state != INSTANT_COMPLETED || instant_is_commit(at))
			lower_limit(&limit, at->time);
	while (leaving.count < table->timeline.count &&
		   leaving.instants[leaving.count].state == INSTANT_COMPLETED &&
		   instant_compare(leaving.instants[leaving.count].time, limit) < 0)
		leaving.count++;
	return leaving;
}

static void
move_instants(const LockedTable *table, void *arg)
{
	Leaving *leaving = arg;
	Timeline now = metadata_timeline_read(table->pool, leaving->config);

	if (table->config->version != leaving->config->version || now.count <= leaving->instants.count)
		return;
	for (size_t i = 0; i < leaving->instants.count; i++)
		if (instant_compare(now.instants[i].time, leaving->instants.instants[i].time) != 0)
			return;
	archive_move(table->pool, leaving->config, leaving->instants, &leaving->draft);
	storage_sync_folder(leaving->config->timeline_folder);
	leaving->is_done = true;
}

static bool
archive_batch(MemPool *pool, const Service *service, const TableConfig *config, Timeline instants)
{
	InstantTime stored = archive_format(config)->last_instant(pool, config);
	Leaving leaving = {.config = config, .instants = instants};

	/* An interrupted run has put these into the archive. */
	while (instants.count > 0 && instant_compare(instants.instants->time, stored) <= 0)
	{
		instants.instants++;
		instants.count--;
	}
	leaving.draft = archive_draft(pool, service, config, instants);
	service_under_lock(pool, service, move_instants, &leaving);
	if (leaving.is_done)
		archive_merge_parts(pool_create(pool), service, config);
	return leaving.is_done;
}

void
metadata_tidy(MemPool *pool, const Service *service, InstantTime earliest, size_t fewest_instants)
{
	if (!service->config->has_part[PART_FILES])
		return;

	MetadataTable *table = metadata_table_open(pool, service->config);
	Timeline leaving = instants_to_archive(table);
	MemPool *scratch = pool_create(pool);

	remove_superseded(table, earliest);
	for (size_t done = 0; leaving.count >= fewest_instants && done < leaving.count;
		 done += ARCHIVE_BATCH)
	{
		pool_reset(scratch);
		if (!archive_batch(
				scratch, service, &table->config,
				(Timeline){leaving.instants + done, LESSER(leaving.count - done, ARCHIVE_BATCH)}))
			break;
	}
}
