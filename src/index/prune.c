/* Removing states, and the files that only they name. */
#include "index/prune.h"

#include <stdlib.h>

#include "base/scratch.h"
#include "index/manifest.h"
#include "storage/storage.h"

typedef struct IndexFile
{
	const char *name;
	FileStem stem; /* a manifest has no random part */
	bool is_manifest;
	bool is_needed;
} IndexFile;

typedef struct Folder
{
	MemPool *scratch;
	const char *location;
	IndexFile *files; /* by stem, so that a manifest comes before the files of its time */
	size_t count;
	InstantTime state; /* the one being read */
} Folder;

static int
compare_files(const void *left, const void *right)
{
	const FileStem *a = &((const IndexFile *) left)->stem;
	const FileStem *b = &((const IndexFile *) right)->stem;
	int order = instant_compare(a->time, b->time);

	return order != 0 ? order : (a->random > b->random) - (a->random < b->random);
}

static void
list_files(MemPool *pool, Folder *folder)
{
	FolderListing listing = storage_list_unsorted(pool, index_folder(pool, folder->location));

	folder->files = POOL_ARRAY(pool, IndexFile, listing.count + 1);
	for (size_t i = 0; i < listing.count; i++)
	{
		IndexFile file = {.name = listing.entries[i].name};

		if (index_file_parse(file.name, &file.stem, &file.is_manifest))
			folder->files[folder->count++] = file;
	}
	qsort(folder->files, folder->count, sizeof(IndexFile), compare_files);
}

/* Returns whether any state is left out. */
static bool
choose_states(Folder *folder, const IndexPruning *pruning)
{
	bool has_passed_earliest = false;
	bool has_unused = false;

	for (size_t i = folder->count; i-- > 0;)
	{
		IndexFile *file = &folder->files[i];

		if (!file->is_manifest)
			continue;
		file->is_needed = !has_passed_earliest;
		has_passed_earliest |= instant_compare(file->stem.time, pruning->earliest) <= 0;
		for (size_t j = 0; j < pruning->used_count && !file->is_needed; j++)
			file->is_needed = instant_compare(file->stem.time, pruning->used[j]) == 0;
		has_unused |= !file->is_needed;
	}
	return has_unused;
}

static void
keep_stem(Folder *folder, FileStem stem)
{
	IndexFile wanted = {.stem = stem};
	IndexFile *at = bsearch(&wanted, folder->files, folder->count, sizeof(wanted), compare_files);

	if (at == NULL)
		return;
	while (at > folder->files && compare_files(at - 1, &wanted) == 0)
		at--;
	for (; at < folder->files + folder->count && compare_files(at, &wanted) == 0; at++)
		at->is_needed = true;
}

static void
keep_files_of_state(void *arg)
{
	Folder *folder = arg;
	Manifest manifest;

	pool_reset(folder->scratch);
	if (!manifest_read(folder->scratch, folder->location, folder->state, &manifest))
		return;
	for (size_t i = 0; i < manifest.run_count; i++)
		keep_stem(folder, manifest.runs[i].stem);
	for (uint32_t i = 0; i < manifest.info.group_count; i++)
		if (group_has_deletion_set(&manifest.info.groups[i]))
			keep_stem(folder, manifest.deletions[i].stem);
}

/* Such a state has left files that its manifest no longer names. What else it named is unknown. */
static bool
has_rewritten_state(const Folder *folder, InstantTime earliest)
{
	InstantTime state = {0};

	for (const IndexFile *at = folder->files; at < folder->files + folder->count; at++)
		if (at->is_manifest)
			state = at->stem.time;
		else if (!at->is_needed && instant_compare(at->stem.time, state) == 0 &&
				 instant_compare(state, earliest) >= 0)
			return true;
	return false;
}

static void
remove_unneeded(Folder *folder, InstantTime earliest, bool manifests)
{
	for (const IndexFile *at = folder->files; at < folder->files + folder->count; at++)
	{
		if (at->is_needed || at->is_manifest != manifests ||
			instant_compare(at->stem.time, earliest) >= 0)
			continue;
		pool_reset(folder->scratch);
		storage_remove(pool_printf(folder->scratch, "%s/%s",
								   index_folder(folder->scratch, folder->location), at->name));
	}
}

static void
keep_files_of_states(Folder *folder)
{
	for (const IndexFile *at = folder->files; at < folder->files + folder->count; at++)
	{
		Failure failure;

		check_cancel();
		folder->state = at->stem.time;

		/* Nobody builds on a damaged state. */
		if (at->is_manifest && at->is_needed && !attempt(keep_files_of_state, folder, &failure) &&
			strcmp(failure.sqlstate, SQLSTATE_INDEX_CORRUPTED) != 0)
			fail_again(&failure);
	}
}

void
record_index_forget_keys(MemPool *pool, const char *location, InstantTime state)
{
	Folder folder = {.scratch = pool_create(pool), .location = location};
	const char *path = index_folder(pool, location);

	list_files(pool, &folder);
	for (IndexFile *at = folder.files; at < folder.files + folder.count; at++)
		at->is_needed = at->is_manifest && instant_compare(at->stem.time, state) == 0;
	keep_files_of_states(&folder);
	for (const IndexFile *at = folder.files; at < folder.files + folder.count; at++)
		if (!at->is_needed && strcmp(strrchr(at->name, '.') + 1, DELETIONS_SUFFIX) != 0)
			storage_remove(pool_printf(pool, "%s/%s", path, at->name));
	if (folder.count > 0)
		storage_sync_folder(path);
}

void
record_index_prune(MemPool *pool, const char *location, const IndexPruning *pruning)
{
	Folder folder = {.scratch = pool_create(pool), .location = location};

	list_files(pool, &folder);
	if (!choose_states(&folder, pruning))
		return;
	keep_files_of_states(&folder);
	if (pruning->may_be_open && has_rewritten_state(&folder, pruning->earliest))
		return;

	/* A state that lacks a file counts as missing, and its manifest brings the next run here. */
	remove_unneeded(&folder, pruning->earliest, false);
	remove_unneeded(&folder, pruning->earliest, true);
}

typedef struct StateName
{
	const char *location;
	InstantTime time;
} StateName;

static void
discard_state(MemPool *pool, void *arg)
{
	const StateName *state = arg;
	const char *folder = index_folder(pool, state->location);
	const char *prefix = pool_printf(pool, "%s.", state->time.text);
	FolderListing listing = storage_list_unsorted(pool, folder);

	for (size_t i = 0; i < listing.count; i++)
		if (strncmp(listing.entries[i].name, prefix, strlen(prefix)) == 0)
			storage_remove(pool_printf(pool, "%s/%s", folder, listing.entries[i].name));

	/* An earlier attempt may have removed them, and stopped short of this. */
	if (storage_exists(folder))
		storage_sync_folder(folder);
}

void
record_index_discard(const char *location, InstantTime time)
{
	with_scratch_pool(discard_state, &(StateName){location, time});
}
