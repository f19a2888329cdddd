/* The timeline files of a commit of ours that has not completed. */
#include "hudi/timeline/inflight.h"

#include "avro/container.h"
#include "hudi/metadata/discard.h"
#include "hudi/metadata/table.h"
#include "hudi/timeline/commit_metadata.h"
#include "hudi/timeline/data_folders.h"
#include "hudi/timeline/models.h"
#include "storage/storage.h"

#define REPLACE_REQUEST_SCHEMA                                                                     \
	MODEL_RECORD("HoodieRequestedReplaceMetadata", MODEL_OPTIONAL("operationType", MODEL_TEXT))

typedef struct StateFile
{
	const char *path;
	Slice content;
	const char *draft;
} StateFile;

static const char *
state_path(MemPool *pool, const TableConfig *config, InstantTime time, const char *action,
		   InstantState state)
{
	return instant_path(pool, config, &(Instant){.time = time, .action = action, .state = state});
}

/* Whole or not at all, since readers parse it. */
static void
write_state_file(void *arg)
{
	const StateFile *file = arg;

	if (file->content.size == 0)
	{
		storage_write_file(file->path, file->content);
		return;
	}
	storage_write_file(file->draft, file->content);

	bool is_first = storage_try_clone(file->draft, file->path);

	storage_remove(file->draft);
	if (!is_first)
		fail(SQLSTATE_DUPLICATE_FILE, "could not create file \"%s\": File exists", file->path);
}

/* It has no plan, which is how Hudi tells an overwrite from clustering. */
static Slice
replace_request(MemPool *pool, const char *operation)
{
	struct json_object *request = jsonc_new_root(pool);

	jsonc_set_text(request, "operationType", operation);
	return avro_container_write(pool, REPLACE_REQUEST_SCHEMA, request);
}

const char *
inflight_action(const TableConfig *config, const char *operation)
{
	if (operation != NULL)
		return ACTION_REPLACE_COMMIT;
	return config->merge_on_read ? ACTION_DELTA_COMMIT : ACTION_COMMIT;
}

/* Hudi's conflict check takes a replacecommit with an empty inflight file for clustering. */
InflightContents
inflight_contents(MemPool *pool, const TableConfig *config, const char *operation)
{
	if (operation == NULL)
		return (InflightContents){slice_of_text(""), slice_of_text("")};
	return (InflightContents){replace_request(pool, operation),
							  commit_metadata_encode(pool, config,
													 &(CommitMetadata){.operation = operation},
													 ACTION_COMMIT)};
}

bool
inflight_begin(MemPool *pool, const TableConfig *config, InstantTime time, const char *operation,
			   const char *draft)
{
	const char *action = inflight_action(config, operation);
	InflightContents contents = inflight_contents(pool, config, operation);
	StateFile requested = {state_path(pool, config, time, action, INSTANT_REQUESTED),
						   contents.requested, draft};
	StateFile inflight = {state_path(pool, config, time, action, INSTANT_INFLIGHT),
						  contents.inflight, draft};
	Failure failure;

	/* Copying a table can lose an empty folder. */
	storage_make_folder(config->timeline_folder);
	if (storage_exists(state_path(pool, config, time, ACTION_CLEAN, INSTANT_REQUESTED)) ||
		metadata_has_plan_at(pool, config, time))
		return false;
	if (!attempt(write_state_file, &requested, &failure))
	{
		if (strcmp(failure.sqlstate, SQLSTATE_DUPLICATE_FILE) != 0)
			fail_again(&failure);
		return false;
	}
	write_state_file(&inflight);
	storage_sync_folder(config->timeline_folder);
	return true;
}

static bool
has_other_writer(const Timeline *timeline, InstantTime time)
{
	for (const Instant *at = timeline->instants; at < timeline->instants + timeline->count; at++)
		if (at->state != INSTANT_COMPLETED && instant_writes_data(at) &&
			instant_compare(at->time, time) != 0)
			return true;
	return false;
}

void
inflight_discard(MemPool *pool, const TableConfig *config, InstantTime time, const char *action)
{
	Timeline timeline = timeline_read(pool, config);
	const Instant *instant = timeline_find(&timeline, time, NULL);

	if (instant != NULL && instant->state == INSTANT_COMPLETED)
		fail(SQLSTATE_WRONG_STATE,
			 "cannot discard instant %s of the Hudi table at \"%s\": it has completed", time.text,
			 config->location);

	PlannedCompactions planned = plans_of_compaction(pool, config, &timeline);

	metadata_discard(pool, config, time);
	data_folders_discard(pool, config, time, has_other_writer(&timeline, time), &planned);
	if (instant == NULL)
		return;
	storage_remove(state_path(pool, config, time, action, INSTANT_INFLIGHT));
	storage_remove(state_path(pool, config, time, action, INSTANT_REQUESTED));
	storage_sync_folder(config->timeline_folder);
}
