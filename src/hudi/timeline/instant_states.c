/* The files that mark an instant's states, taken together. */
#include "hudi/timeline/instant_states.h"

#include "hudi/timeline/data_folders.h"
#include "hudi/timeline/markers.h"
#include "storage/storage.h"

static const struct
{
	const char *completed;
	const char *planned;
} renamed_actions[] = {{ACTION_COMMIT, ACTION_COMPACTION},
					   {ACTION_REPLACE_COMMIT, ACTION_CLUSTERING},
					   {ACTION_DELTA_COMMIT, ACTION_LOG_COMPACTION}};

Instant
instant_in_state(MemPool *pool, const TableConfig *config, const Instant *instant,
				 InstantState state)
{
	Instant found = {instant->time, instant->action, state, instant->completion};

	for (size_t i = 0; state != INSTANT_COMPLETED && i < COUNT_OF(renamed_actions); i++)
	{
		Instant planned = {instant->time, renamed_actions[i].planned, state, {""}};

		if (instant_has_action(instant, renamed_actions[i].completed) &&
			storage_exists(instant_path(pool, config, &planned)))
			return planned;
	}
	return found;
}

static void
remove_file(MemPool *pool, const TableConfig *config, const Instant *instant)
{
	data_folder_remove_file(pool, config->timeline_folder,
							file_name_of(instant_path(pool, config, instant)));
}

void
instant_remove_state(MemPool *pool, const TableConfig *config, const Instant *instant,
					 InstantState state)
{
	Instant found = instant_in_state(pool, config, instant, state);

	remove_file(pool, config, &found);
	if (!instant_has_action(&found, instant->action))
		remove_file(pool, config, &(Instant){instant->time, instant->action, state, {""}});
}

void
instant_remove_beginnings(MemPool *pool, const TableConfig *config, const Instant *instant)
{
	markers_remove(pool, config, instant->time);
	instant_remove_state(pool, config, instant, INSTANT_INFLIGHT);
	instant_remove_state(pool, config, instant, INSTANT_REQUESTED);
}
