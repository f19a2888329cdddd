/* Removing all history before an erasure's boundary. */
#include "engine/services/erase_purge.h"

#include <inttypes.h>

#include "engine/services/checked_texts.h"
#include "engine/services/clean_progress.h"
#include "engine/version/history.h"
#include "engine/version/pending_folder.h"
#include "hudi/timeline/archived_files.h"
#include "hudi/timeline/instant_states.h"
#include "hudi/timeline/plans.h"
#include "storage/storage.h"

#define RECORD_FORMAT "v1"

typedef struct Purge
{
	Remainder remainder;
	const CommittedWrites *known;
	bool drops_savepoints;
	const char *refusal;
	const Sweep *sweep;
	bool is_done;
} Purge;

static const char *
own_path(MemPool *pool, const char *location, const char *name)
{
	return pool_printf(pool, "%s/" OWN_FOLDER "/%s", location, name);
}

static const char *
record_path(MemPool *pool, const char *location)
{
	return own_path(pool, location, "erasing");
}

/* Folders are moved there to vanish at once, and removed without Hudi's lock. */
static const char *
bin_path(MemPool *pool, const char *location)
{
	return own_path(pool, location, "erased");
}

static Slice
encode_record(MemPool *pool, const Remainder *remainder)
{
	const char *fixed[] = {RECORD_FORMAT, remainder->boundary.text};

	return checked_texts_encode(pool, (Texts){fixed, COUNT_OF(fixed)},
								(Texts){remainder->kept, remainder->kept_count});
}

/* False if it is damaged, or of another format. Nothing may then be removed by it. */
static bool
read_record(MemPool *pool, const char *location, Remainder *remainder)
{
	Texts stored = checked_texts_read(pool, record_path(pool, location), RECORD_FORMAT);

	if (stored.count == 0)
		return false;
	*remainder = (Remainder){.kept = stored.texts + 1, .kept_count = stored.count - 1};
	return instant_parse(slice_of_text(stored.texts[0]), &remainder->boundary);
}

static void
remove_record(MemPool *pool, const char *location)
{
	storage_remove_tree(bin_path(pool, location));
	sync_own_folder(pool, location);
	storage_remove(record_path(pool, location));
	sync_own_folder(pool, location);
}

bool
purge_is_unfinished(MemPool *pool, const char *location)
{
	return storage_exists(record_path(pool, location));
}

const char *
purge_savepoints(MemPool *pool, const Timeline *timeline, InstantTime boundary)
{
	ByteBuf list = buf_new(pool);

	for (const Instant *at = timeline->instants; at < timeline->instants + timeline->count; at++)
		if (instant_has_action(at, ACTION_SAVEPOINT) &&
			(!instant_is_set(boundary) || instant_compare(at->time, boundary) < 0))
			buf_append_text(&list,
							pool_printf(pool, "%s%s", list.size > 0 ? ", " : "", at->time.text));
	return buf_text(&list);
}

/* Hudi 0.x draws a time without the lock, and shows it only later. */
const char *
purge_find_latecomer(MemPool *pool, const Timeline *timeline, const CommittedWrites *known,
					 InstantTime boundary)
{
	for (const Instant *at = timeline->instants; at < timeline->instants + timeline->count; at++)
		if (instant_compare(at->time, boundary) < 0 && instant_writes_data(at) &&
			!write_is_committed(known, at->time))
			return pool_printf(pool, "%s %s began before it", at->action, at->time.text);
	return NULL;
}

/* Another engine may have restored an earlier version, or archived past it. */
static bool
has_boundary(const Timeline *timeline, InstantTime boundary)
{
	const Instant *found = timeline_find(timeline, boundary, NULL);

	return found != NULL && found->state == INSTANT_COMPLETED &&
		   unfinished_restore_on(timeline) == NULL;
}

/* Of a file of the timeline, a folder of markers, or Hadoop's checksum of one. Empty for others. */
static InstantTime
time_in_name(const char *name)
{
	InstantTime time;

	name += name[0] == '.';
	return instant_parse(slice_of(name, strspn(name, "0123456789")), &time) ? time
																			: (InstantTime){0};
}

static bool
is_before(const char *name, InstantTime boundary)
{
	InstantTime time = time_in_name(name);

	return instant_is_set(time) && instant_compare(time, boundary) < 0;
}

static void
remove_entries(MemPool *pool, const char *folder, InstantTime boundary, const char *part_of_name)
{
	FolderListing listing = storage_list(pool, folder);

	for (size_t i = 0; i < listing.count; i++)
		if (is_before(listing.entries[i].name, boundary) &&
			strstr(listing.entries[i].name, part_of_name) != NULL)
			storage_remove_tree(pool_printf(pool, "%s/%s", folder, listing.entries[i].name));
	if (listing.count > 0)
		storage_sync_folder(folder);
}

static void
record_purge(const LockedTable *table, void *arg)
{
	Purge *purge = arg;
	MemPool *pool = table->pool;
	const char *location = table->config->location;
	const char *savepoints = purge_savepoints(pool, &table->timeline, purge->remainder.boundary);

	if (!has_boundary(&table->timeline, purge->remainder.boundary))
		purge->refusal = "another engine has undone or archived its commit";
	else if (savepoints[0] != '\0' && !purge->drops_savepoints)
		purge->refusal = pool_printf(pool, "savepoints have been made meanwhile: %s", savepoints);
	else
		purge->refusal =
			purge_find_latecomer(pool, &table->timeline, purge->known, purge->remainder.boundary);
	if (purge->refusal != NULL)
		return;
	(void) service_settle_metadata_table(table);
	storage_rename(service_draft_path(pool, table->service), record_path(pool, location));
	sync_own_folder(pool, location);

	/* Before their files, so that nobody restores what is no longer whole. */
	remove_entries(pool, table->config->timeline_folder, purge->remainder.boundary,
				   ACTION_SAVEPOINT);
}

const char *
purge_begin(MemPool *pool, const Service *service, const Remainder *remainder,
			const CommittedWrites *known, bool drops_savepoints)
{
	Purge purge = {.remainder = *remainder, .known = known, .drops_savepoints = drops_savepoints};

	service_write_draft(pool, service, encode_record(pool, remainder));
	service_under_lock(pool, service, record_purge, &purge);
	return purge.refusal;
}

/* A later clean goes too, since it may list earlier files. */
static bool
is_leaving(const Instant *instant, InstantTime boundary)
{
	return instant_compare(instant->time, boundary) < 0 ||
		   instant_has_action(instant, ACTION_CLEAN);
}

/* In the archiver's order, and for its reasons. */
static void
remove_instants(const LockedTable *table, InstantTime boundary)
{
	const Instant *first = table->timeline.instants;
	const Instant *end = first + table->timeline.count;

	for (const Instant *at = first; at < end; at++)
		if (is_leaving(at, boundary))
			instant_remove_beginnings(table->pool, table->config, at);
	storage_sync_folder(table->config->timeline_folder);
	for (const Instant *at = first; at < end; at++)
		if (is_leaving(at, boundary))
			instant_remove_state(table->pool, table->config, at, INSTANT_COMPLETED);
}

static void
move_to_bin(MemPool *pool, const char *location, const char *folder)
{
	const char *bin = bin_path(pool, location);

	if (storage_list_unsorted(pool, folder).count == 0)
		return;
	storage_make_folder(bin);
	storage_rename(folder,
				   pool_printf(pool, "%s/%zu", bin, storage_list_unsorted(pool, bin).count));
	storage_make_folder(folder);
}

/*
 * The cleaner's record of emptied partitions, the archiver's of files, and other clusters' drafts.
 */
static void
remove_own_records(MemPool *pool, const TableConfig *config, uint64_t cluster)
{
	const char *own_draft = pool_printf(pool, ".%" PRIu64 ".draft", cluster);
	FolderListing listing = storage_list(pool, own_path(pool, config->location, ""));

	storage_remove(clean_progress_path(pool, config));
	storage_remove(archived_files_path(pool, config));
	for (size_t i = 0; i < listing.count; i++)
		if (strstr(listing.entries[i].name, ".draft") != NULL &&
			strstr(listing.entries[i].name, own_draft) == NULL)
			storage_remove(own_path(pool, config->location, listing.entries[i].name));
	sync_own_folder(pool, config->location);
}

/* An upgrade or a downgrade leaves files in the other layout's places. */
static void
remove_metadata(const LockedTable *table, void *arg)
{
	static const char *const by_instant[] = {"", "/timeline", "/.temp", "/.aux", "/.heartbeat"};
	static const char *const archives[] = {"/archived", "/timeline/history"};
	Purge *purge = arg;
	MemPool *pool = table->pool;
	const TableConfig *config = table->config;
	const char *hoodie = pool_printf(pool, "%s/" HOODIE_FOLDER, config->location);
	InstantTime boundary = purge->remainder.boundary;

	purge->is_done = has_boundary(&table->timeline, boundary);
	if (!purge->is_done)
		return;
	(void) service_settle_metadata_table(table);
	remove_own_records(pool, config, table->service->cluster);
	remove_instants(table, boundary);
	remove_entries(pool, config->timeline_folder, boundary, "");
	for (size_t i = 0; i < COUNT_OF(by_instant); i++)
		remove_entries(pool, pool_printf(pool, "%s%s", hoodie, by_instant[i]), boundary, "");
	move_to_bin(pool, config->location, config->history_folder);
	for (size_t i = 0; i < COUNT_OF(archives); i++)
		move_to_bin(pool, config->location, pool_printf(pool, "%s%s", hoodie, archives[i]));
}

/* The files go first: without the commit that replaced them, they would be live again. */
bool
purge_history(MemPool *pool, const Service *service, Sweep *sweep)
{
	const char *location = service->config->location;
	Timeline timeline = timeline_read(pool, service->config);
	Purge purge = {0};

	storage_remove_tree(bin_path(pool, location));
	if (read_record(pool, location, &purge.remainder) &&
		has_boundary(&timeline, purge.remainder.boundary))
	{
		*sweep = erase_sweep_files(pool, service->config, &purge.remainder);
		service_under_lock(pool, service, remove_metadata, &purge);
	}
	if (!purge.is_done)
		remove_record(pool, location);
	return purge.is_done;
}

static void
remove_folders(const LockedTable *table, void *arg)
{
	Purge *purge = arg;
	const Timeline *timeline = &table->timeline;

	/* Compaction and clustering write only where there are rows. */
	for (const Instant *at = timeline->instants; at < timeline->instants + timeline->count; at++)
		if (at->state != INSTANT_COMPLETED && instant_writes_data(at) &&
			!plans_is_service(table->pool, table->config, at))
			return;
	purge->is_done = pending_list(table->pool, table->config).count == 0;
	if (purge->is_done)
		erase_sweep_folders(table->pool, table->config, purge->sweep);
}

bool
purge_end(MemPool *pool, const Service *service, const Sweep *sweep)
{
	Purge purge = {.sweep = sweep, .is_done = sweep->emptied_count == 0};

	if (!purge.is_done)
		service_under_lock(pool, service, remove_folders, &purge);
	if (purge.is_done)
		remove_record(pool, service->config->location);
	return purge.is_done;
}
