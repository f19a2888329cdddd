/* Asking the metadata table's record index which file group has a key. */
#include "engine/metadata/key_places.h"

#include "engine/settings.h"
#include "hudi/metadata/definitions.h"
#include "hudi/metadata/group_reader.h"
#include "hudi/metadata/record_keys.h"

/* Decompressing this much of the index takes about as long as reading a row's key. */
#define BYTES_PER_ROW 32
#define FREE_BYTES (64 * MEGABYTE)

#define MOST_SPELLINGS 2

struct KeyPlaces
{
	MemPool *pool;
	const TableVersion *version;
	bool has_given_up;
	MetadataTable *table; /* NULL until needed */
	bool has_scopes;
	MemPool *reader_pool;
	PartReader *reader;
	uint64_t bytes_at_opening; /* of the reader */

	/* Of the key in hand. */
	const Vector *spellings;
	MemPool *answer_pool;
	bool has_answer;
	const char *scope;
	FileGroupName found[MOST_SPELLINGS];
	size_t found_count;
};

KeyPlaces *
key_places_create(MemPool *pool, const TableVersion *version)
{
	KeyPlaces *places = POOL_NEW(pool, KeyPlaces);

	*places = (KeyPlaces){.pool = pool,
						  .version = version,
						  .reader_pool = pool_create(pool),
						  .answer_pool = pool_create(pool)};
	return places;
}

void
key_places_set_key(KeyPlaces *places, const Vector *spellings)
{
	places->spellings = spellings;
	places->has_answer = false;
}

/* The index is of the newest version, and has each commit of ours before that is published. */
static bool
describes_version(const MetadataTable *table, const CommittedWrites *seen)
{
	const Timeline *data = &table->data_timeline;

	for (const Instant *at = data->instants; at < data->instants + data->count; at++)
		if (instant_is_commit(at) &&
			(at->state == INSTANT_COMPLETED ? !write_is_committed(seen, at->time)
											: write_is_committed(seen, at->time) &&
												  !write_is_committed(&table->completed, at->time)))
			return false;
	return timeline_find(data, committed_writes_last(seen), NULL) != NULL;
}

/* The table's valid writes, with those that the version sees although they are not yet published.
 */
static CommittedWrites
valid_with_unpublished(const MetadataTable *table, const CommittedWrites *seen)
{
	InstantTime *times = POOL_ARRAY(table->pool, InstantTime, table->completed.count);
	InstantTime *pending = POOL_ARRAY(table->pool, InstantTime, table->valid.pending_count + 1);
	CommittedWrites valid = {
		.times = times, .archived_before = table->valid.archived_before, .pending = pending};

	for (size_t i = 0; i < table->valid.pending_count; i++)
		if (!instant_is_among(seen->times, seen->count, table->valid.pending[i]))
			pending[valid.pending_count++] = table->valid.pending[i];
	for (size_t i = 0; i < table->completed.count; i++)
		if (!instant_is_among(pending, valid.pending_count, table->completed.times[i]))
			times[valid.count++] = table->completed.times[i];
	return valid;
}

static void
open_table(MemPool *pool, void *arg)
{
	KeyPlaces *places = arg;
	const TableConfig *config = table_config_read(pool, places->version->config->location);
	IndexDefinitions definitions = index_definitions_read(pool, config);
	MetadataTable *table = metadata_table_open(pool, config);

	places->has_scopes = record_index_has_scopes(table, &definitions);
	metadata_require_unchanged(table);
	if (!config->has_part[PART_RECORD_INDEX] ||
		metadata_groups(table, PART_RECORD_INDEX)->count == 0 ||
		!describes_version(table, &places->version->committed))
		return;
	table->valid = valid_with_unpublished(table, &places->version->committed);
	places->table = table;
}

/* Each open file holds a block, so the reader is begun anew before they add up. */
static void
look_up(MemPool *pool, void *arg)
{
	KeyPlaces *places = arg;
	uint64_t decoded = places->table->work.bytes_decoded;

	if (places->reader == NULL || decoded - places->bytes_at_opening > engine_settings.work_memory)
	{
		pool_reset(places->reader_pool);
		places->reader = part_reader_open(places->reader_pool, places->table, PART_RECORD_INDEX);
		places->bytes_at_opening = decoded;
	}
	places->found_count = 0;
	for (uint32_t i = 0; i < LESSER(places->spellings->count, MOST_SPELLINGS); i++)
	{
		const MetadataRecord *record =
			part_reader_find(places->reader, places->scope, vector_value(places->spellings, i));

		if (record != NULL && record->type == RECORD_KEY_PLACE)
			places->found[places->found_count++] =
				(FileGroupName){(const char *) slice_copy(pool, record->place.partition).data,
								key_place_file_id(pool, &record->place)};
	}
}

static bool
find_answer(KeyPlaces *places, const char *partition)
{
	if (places->table == NULL)
		(void) metadata_try(places->pool, open_table, places);
	if (places->table == NULL ||
		places->table->work.bytes_decoded > FREE_BYTES + places->version->rows * BYTES_PER_ROW)
		return false;
	if (places->has_answer && (!places->has_scopes || strcmp(places->scope, partition) == 0))
		return true;
	places->has_answer = false;
	places->scope = places->has_scopes ? partition : NULL;
	pool_reset(places->answer_pool);
	return places->has_answer = metadata_try(places->answer_pool, look_up, places);
}

KeyVerdict
key_places_judge(KeyPlaces *places, const FileSlice *slice)
{
	if (places->has_given_up || !find_answer(places, slice->partition))
	{
		places->has_given_up = true;
		return KEY_MAY_BE_THERE;
	}

	/* A key that a log has deleted is not in the index, but a writer needs its dead base row. */
	bool is_in_doubt =
		places->found_count == 0 && slice_log_promise(slice) != LOG_UPDATES_BASE_ROWS;

	for (const FileGroupName *at = places->found; at < places->found + places->found_count; at++)
		if (strcmp(at->partition, slice->partition) != 0)
			is_in_doubt |= !places->version->config->key_is_global;
		else if (strcmp(at->file_id, slice->file_id) == 0)
			return KEY_IS_THERE;
	return is_in_doubt ? KEY_MAY_BE_THERE : KEY_IS_NOT_THERE;
}
