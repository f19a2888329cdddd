/* Commits of ours between their first file and their publication. */
#include "engine/pending.h"

#include <inttypes.h>
#include <stdlib.h>

#include "index/record_index.h"
#include "storage/storage.h"

/* A folder is named <format>.<instant>.<action>.<owner>. */
#define NAME_FORMAT "v1"

const char *
owner_format(MemPool *pool, CommitOwner owner)
{
	return pool_printf(pool, "%" PRIu64 "-%" PRIu32 "-%" PRIu64, owner.cluster, owner.database,
					   owner.transaction);
}

static bool
parse_number(const char **text, char terminator, uint64_t *number)
{
	char *end;

	*number = strtoull(*text, &end, 10);
	if (end == *text || *end != terminator)
		return false;
	*text = end + 1;
	return true;
}

bool
owner_parse(const char *text, CommitOwner *owner)
{
	uint64_t database;

	if (!parse_number(&text, '-', &owner->cluster) || !parse_number(&text, '-', &database) ||
		!parse_number(&text, '\0', &owner->transaction))
		return false;
	owner->database = (uint32_t) database;
	return true;
}

static const char *
pending_root(MemPool *pool, const TableConfig *config)
{
	return pool_printf(pool, "%s/.hoodie/.hudi_fdw/pending", config->location);
}

static const char *
pending_folder(MemPool *pool, const PendingCommit *pending)
{
	return pool_printf(pool, "%s/" NAME_FORMAT ".%s.%s.%s", pending_root(pool, pending->config),
					   pending->time.text, pending->action, owner_format(pool, pending->owner));
}

static const char *
prepared_path(MemPool *pool, const PendingCommit *pending)
{
	return pool_printf(pool, "%s/metadata", pending_folder(pool, pending));
}

static const char *
timeline_path(MemPool *pool, const PendingCommit *pending, InstantState state)
{
	return instant_path(pool, pending->config, &(Instant){pending->time, pending->action, state});
}

static bool
parse_name(char *name, PendingCommit *pending)
{
	const char *format = strsep(&name, ".");
	const char *time = strsep(&name, ".");

	pending->action = strsep(&name, ".");
	return name != NULL && strcmp(format, NAME_FORMAT) == 0 &&
		   instant_parse(slice_of_text(time), &pending->time) &&
		   (strcmp(pending->action, ACTION_COMMIT) == 0 ||
			strcmp(pending->action, ACTION_REPLACE_COMMIT) == 0) &&
		   owner_parse(name, &pending->owner);
}

PendingCommits
pending_list(MemPool *pool, const TableConfig *config)
{
	const char *root = pending_root(pool, config);
	FolderListing listing = storage_list(pool, root);
	PendingCommits found = {0};

	for (size_t i = 0; i < listing.count; i++)
	{
		if (!listing.entries[i].is_folder)
			continue;

		PendingCommit *pending = POOL_PUSH(pool, found.commits, found.count);

		pending->config = config;
		if (!parse_name(pool_strdup(pool, listing.entries[i].name), pending))
			fail(SQLSTATE_WRONG_STATE,
				 "unfinished commit \"%s/%s\" is in a format that this release does not know", root,
				 listing.entries[i].name);
	}
	return found;
}

void
pending_begin(MemPool *pool, const PendingCommit *pending)
{
	storage_make_folder(pending_folder(pool, pending));
	timeline_begin(pending->config, pending->time, pending->action);
}

void
pending_prepare(MemPool *pool, const PendingCommit *pending, const CommitMetadata *metadata)
{
	storage_write_file(prepared_path(pool, pending),
					   commit_metadata_format(pool, metadata, pending->action));
	storage_sync_folder(pending_folder(pool, pending));
}

CommitMetadata *
pending_read(MemPool *pool, const PendingCommit *pending)
{
	/* In this order, since publishing renames the first to the second. */
	const char *paths[] = {prepared_path(pool, pending),
						   timeline_path(pool, pending, INSTANT_COMPLETED)};
	Slice json;

	for (size_t i = 0; i < COUNT_OF(paths); i++)
		if (storage_read_file(pool, paths[i], &json))
			return commit_metadata_parse(pool, json, paths[i]);
	fail_damaged(paths[0], "it is missing, although its transaction committed");
}

bool
pending_is_published(MemPool *pool, const PendingCommit *pending)
{
	return storage_exists(timeline_path(pool, pending, INSTANT_COMPLETED));
}

/* The folder must outlast any doubt about the completed file. */
static void
finish_publishing(MemPool *pool, const PendingCommit *pending)
{
	storage_sync_folder(pool_printf(pool, "%s/.hoodie", pending->config->location));
	storage_remove_tree(pending_folder(pool, pending));
}

void
pending_publish(MemPool *pool, const PendingCommit *pending)
{
	storage_rename(prepared_path(pool, pending), timeline_path(pool, pending, INSTANT_COMPLETED));
	finish_publishing(pool, pending);
}

static _Noreturn void
fail_overtaken(const PendingCommit *pending, const char *cause)
{
	fail(SQLSTATE_DATA_CORRUPTED,
		 "Hudi table \"%s\" is damaged: commit %s cannot be published, because %s",
		 pending->config->location, pending->time.text, cause);
}

static void
require_not_overtaken(MemPool *pool, const PendingCommit *pending)
{
	Timeline timeline = timeline_read(pool, pending->config);
	const CommitMetadata *metadata = pending_read(pool, pending);

	if (!storage_exists(timeline_path(pool, pending, INSTANT_INFLIGHT)))
		fail_overtaken(pending, "another engine has rolled it back");
	for (size_t i = 0; i < timeline.count; i++)
	{
		const Instant *other = &timeline.instants[i];

		if (instant_is_commit(other) && other->state == INSTANT_COMPLETED &&
			instant_compare(other->time, pending->time) > 0)
			fail_overtaken(pending, "another engine has committed without it");
	}
	for (size_t i = 0; i < metadata->stat_count; i++)
	{
		const char *path =
			pool_printf(pool, "%s/%s", pending->config->location, metadata->stats[i].path);

		if (!storage_exists(path))
			fail_overtaken(pending, pool_printf(pool, "file \"%s\" is missing", path));
	}
}

void
pending_roll_forward(MemPool *pool, const PendingCommit *pending)
{
	if (pending_is_published(pool, pending))
	{
		finish_publishing(pool, pending);
		return;
	}
	require_not_overtaken(pool, pending);
	pending_publish(pool, pending);
}

/* Two clusters can draw one instant; what bears its name may then be the other's. */
static bool
is_claimed_twice(MemPool *pool, const PendingCommit *pending)
{
	PendingCommits all = pending_list(pool, pending->config);
	const char *folder = pending_folder(pool, pending);

	for (size_t i = 0; i < all.count; i++)
		if (instant_compare(all.commits[i].time, pending->time) == 0 &&
			strcmp(pending_folder(pool, &all.commits[i]), folder) != 0)
			return true;
	return false;
}

void
pending_roll_back(MemPool *pool, const PendingCommit *pending)
{
	if (!is_claimed_twice(pool, pending) && !pending_is_published(pool, pending))
	{
		record_index_discard(pending->config->location, pending->time);
		timeline_discard(pending->config, pending->time, pending->action);
	}
	storage_remove_tree(pending_folder(pool, pending));
}
