/* The folders of unfinished commits of ours. */
#include "engine/version/pending_folder.h"

#include "storage/storage.h"

/* A folder is named <format>.<instant>.<action>.<owner>. */
#define NAME_FORMAT "v1"

static const char *
pending_root(MemPool *pool, const TableConfig *config)
{
	return pool_printf(pool, "%s/" OWN_FOLDER "/pending", config->location);
}

const char *
pending_folder(MemPool *pool, const PendingCommit *pending)
{
	return pool_printf(pool, "%s/" NAME_FORMAT ".%s.%s.%s", pending_root(pool, pending->config),
					   pending->time.text, pending->action, owner_format(pool, pending->owner));
}

const char *
pending_metadata_path(MemPool *pool, const PendingCommit *pending)
{
	return pool_printf(pool, "%s/metadata", pending_folder(pool, pending));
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
			strcmp(pending->action, ACTION_DELTA_COMMIT) == 0 ||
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

const PendingCommit *
pending_find(PendingCommits all, InstantTime time)
{
	for (size_t i = 0; i < all.count; i++)
		if (instant_compare(all.commits[i].time, time) == 0)
			return &all.commits[i];
	return NULL;
}

bool
pending_remains(MemPool *pool, const PendingCommit *pending)
{
	return storage_exists(pending_folder(pool, pending));
}

bool
pending_is_prepared(MemPool *pool, const PendingCommit *pending)
{
	return storage_exists(pending_metadata_path(pool, pending));
}

/* NULL unless the instant has completed. */
static const char *
published_path(MemPool *pool, const PendingCommit *pending)
{
	Timeline timeline = timeline_read(pool, pending->config);
	const Instant *instant = timeline_find(&timeline, pending->time, pending->action);

	return instant != NULL && instant->state == INSTANT_COMPLETED
			   ? instant_path(pool, pending->config, instant)
			   : NULL;
}

bool
pending_is_published(MemPool *pool, const PendingCommit *pending)
{
	return published_path(pool, pending) != NULL;
}

CommitMetadata *
pending_read(MemPool *pool, const PendingCommit *pending)
{
	/* In this order, since publishing renames the first to the second. */
	CommitMetadata *metadata = commit_metadata_read(pool, pending_metadata_path(pool, pending));
	const char *published = metadata == NULL ? published_path(pool, pending) : NULL;

	if (published != NULL)
		metadata = commit_metadata_read(pool, published);
	if (metadata == NULL)
		fail_damaged(pending_metadata_path(pool, pending),
					 "it is missing, although its transaction committed");
	return metadata;
}

void
pending_fail_overtaken(const PendingCommit *pending, const char *cause)
{
	fail_with_hint(
		SQLSTATE_DATA_CORRUPTED,
		"To give the commit up, see \"A commit that cannot be published\" in the manual.",
		"Hudi table \"%s\" is damaged: commit %s cannot be published, because %s",
		pending->config->location, pending->time.text, cause);
}
