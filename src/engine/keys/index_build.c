/* Building an index in steps, between which writers commit. */
#include "engine/keys/index_build.h"

#include "engine/keys/key_reader.h"
#include "engine/keys/reindex.h"
#include "engine/services/progress.h"
#include "engine/settings.h"

struct IndexBuild
{
	MemPool *pool;
	IndexBuildStart start;
	IndexChoice choice;
	const char *format; /* NULL before the first join */
	uint64_t lineage;

	/* Has the key of every live row whose ordinal it has dealt out. NULL while there are none. */
	RecordIndex *gathered;
	MemPool *gathered_pool;
};

static void
verify_all(void *index)
{
	(void) record_index_verify(index);
}

static void
load_deletions(void *index)
{
	for (uint32_t group = 0; group < record_index_info(index)->group_count; group++)
		record_index_load_group(index, group);
}

static bool
passes(void (*check)(void *index), RecordIndex *index)
{
	Failure failure;

	if (attempt(check, index, &failure))
		return true;
	if (strcmp(failure.sqlstate, SQLSTATE_INDEX_CORRUPTED) != 0)
		fail_again(&failure);
	return false;
}

bool
version_index_is_sound(const TableVersion *version)
{
	return passes(verify_all, version->index);
}

IndexBuild *
index_build_create(MemPool *pool, IndexBuildStart start)
{
	IndexBuild *build = POOL_NEW(pool, IndexBuild);

	*build = (IndexBuild){.pool = pool, .start = start, .gathered_pool = pool_create(pool)};
	return build;
}

bool
index_build_follows(const IndexBuild *build, const TableVersion *version, IndexChoice choice)
{
	return build->format != NULL && version_has_stored_state(version) &&
		   record_index_info(version->index)->lineage == build->lineage &&
		   strcmp(index_state_format(build->pool, version->keys, choice), build->format) == 0;
}

/*
 * What there is to build on. That takes a new lineage, so it is sought only where one has just been
 * lost anyway.
 */
static IndexFit
find_donor(MemPool *pool, const IndexBuild *build, const TableVersion *head, IndexChoice choice)
{
	IndexFit fit = {0};

	if (build->gathered != NULL && !version_index_serves(head, choice) &&
		strcmp(index_state_format(pool, head->keys, choice), build->format) == 0)
	{
		History history = history_read(pool, head->config, &published_commits);

		fit = index_fit_of_open(pool, head, &history, build->gathered);
	}
	else if (build->start == BUILD_FROM_STORED && !version_has_stored_state(head))
		fit = index_best_fit(build->gathered_pool, head, choice);
	return fit.rows > 0 && passes(load_deletions, fit.index) ? fit : (IndexFit){0};
}

/*
 * A state with the version's RowIds and the donor's keys. It takes the place of one that a service
 * has named for a later time.
 */
static IndexUpdate *
begin_state(MemPool *pool, const TableVersion *version, const RecordIndex *donor,
			const char *format)
{
	IndexUpdate *update =
		index_update_begin(pool, version->index,
						   instant_later(version->time, record_index_info(version->index)->time));

	index_update_take_keys(update, donor, format);
	index_note_file_times(update, version);
	return update;
}

static bool
keeps_numbers(const IndexFit *donor, const TableVersion *version)
{
	const IndexState *old = record_index_info(donor->index);

	if (version->group_count < old->group_count)
		return false;
	for (uint32_t group = 0; group < old->group_count; group++)
		if (slice_is_retired(&version->groups[group]) != (donor->positions[group] == NO_GROUP))
			return false;
	return true;
}

TableVersion *
index_build_join(MemPool *pool, IndexBuild *build, TableVersion *head, IndexChoice choice)
{
	IndexFit donor = find_donor(pool, build, head, choice);

	if (donor.index != NULL || !passes(load_deletions, head->index))
		index_number_rows(pool, head, donor);
	else if (build->start == BUILD_OVER_DAMAGE || !version_has_stored_state(head))
		index_update_finish(begin_state(pool, head, NULL, ""), NULL, NULL, NULL);

	/* Not a later version, though another engine may have made one. */
	Visibility same_commits = {.sees = published_commits.sees, .pinned = &head->committed};

	head = version_open(pool, head->config->location, &same_commits, NULL);
	if (!version_has_stored_state(head))
		fail(SQLSTATE_WRONG_STATE,
			 "the record index of Hudi table \"%s\" was removed while it was being built",
			 head->config->location);
	build->gathered = donor.index != NULL && keeps_numbers(&donor, head) ? donor.index : NULL;
	build->choice = choice;
	build->format = index_state_format(build->pool, head->keys, choice);
	build->lineage = record_index_info(head->index)->lineage;
	if (build->start == BUILD_OVER_DAMAGE)
		build->start = BUILD_ANEW;
	return head;
}

/* Rows are only ever appended to a group, so those that are yet to be read are its last. */
static uint32_t
first_unread_row(const IndexBuild *build, const TableVersion *version, uint32_t group)
{
	const IndexState *known = build->gathered != NULL ? record_index_info(build->gathered) : NULL;

	if (known == NULL || group >= known->group_count)
		return 0;
	return record_index_rows_before(version->index, group, known->groups[group].ordinals);
}

uint64_t
index_build_rows_left(const IndexBuild *build, const TableVersion *version)
{
	uint64_t rows = 0;

	for (uint32_t group = 0; build->format[0] != '\0' && group < version->group_count; group++)
		rows += version->groups[group].rows - first_unread_row(build, version, group);
	return rows;
}

static void
gather_keys(MemPool *pool, const TableVersion *version, uint32_t group, uint32_t first_row,
			KeySorter *keys)
{
	KeyReader *reader = key_reader_open(pool, version, group, first_row);

	for (StoredKey stored; key_reader_next(reader, &stored);)
		key_sorter_add(keys, stored.key, key_reader_row_id(reader));
}

void
index_build_advance(IndexBuild *build, const TableVersion *version)
{
	MemPool *scratch = pool_create(build->pool);
	MemPool *file_pool = pool_create(scratch);
	KeySorter *keys = key_sorter_create(scratch, engine_settings.work_memory);
	IndexUpdate *update = begin_state(scratch, version, build->gathered, build->format);

	progress_begin_phase("reading keys", version->group_count);
	for (uint32_t group = 0; build->format[0] != '\0' && group < version->group_count; group++)
	{
		uint32_t first_row = first_unread_row(build, version, group);

		progress_advance(1);
		if (first_row == version->groups[group].rows)
			continue;
		if (build->choice.type != INDEX_BUCKET)
			gather_keys(file_pool, version, group, first_row, keys);
		else if (first_row == 0)
			require_keys_in_bucket(file_pool, version, group);
		pool_reset(file_pool);
	}

	MemPool *next = pool_create(build->pool);

	build->gathered = index_update_finish_draft(next, update, keys, engine_settings.work_memory);
	pool_destroy(scratch);
	pool_destroy(build->gathered_pool);
	build->gathered_pool = next;
}

InstantTime
index_build_finish(IndexBuild *build, const TableVersion *head)
{
	index_build_advance(build, head);
	record_index_store_draft(build->gathered_pool, build->gathered);
	return record_index_info(build->gathered)->time;
}
