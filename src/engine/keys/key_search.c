/* Finding keys in the base files. src/index/LOOKUPS.md says which files each type reads. */
#include "engine/keys/key_search.h"

#include "engine/keys/key_hints.h"
#include "engine/keys/key_reader.h"
#include "engine/metadata/key_places.h"
#include "engine/settings.h"
#include "engine/version/base_file.h"

#include "hudi/keys/key_filter.h"

/* A footer that has been asked this often has cost about as much as reading the keys would. */
#define TESTS_PER_ROW 4
#define TESTS_PER_FILE 10000

/* A file whose keys have not all been read. */
typedef struct Candidate
{
	uint32_t group;
	uint32_t next_row; /* where a read that failed goes on */
	uint32_t bucket;
	KeyFooter *footer; /* NULL until needed */
	uint64_t tests;
} Candidate;

/* Files that the same keys may be in. */
typedef struct Candidates
{
	Candidate *files;
	size_t count;
} Candidates;

/* What has been read so far. */
typedef struct Findings
{
	MemPool *pool;
	KeyMap *rows;           /* from each key to the last of its rows that was read */
	KeyMap *earlier_copies; /* from a row to the one read before it with the same key */
	KeyMap *list_of_scope;  /* from a partition's part of the key to its place in `lists` */
	Candidates *lists;      /* the first has the files that any partition's keys may be in */
	size_t list_count;
	size_t unread;
	size_t filter_room; /* bytes */
} Findings;

struct KeySearch
{
	MemPool *pool;
	TableVersion *version;
	IndexType type;
	bool asks_footers;
	KeyPlaces *places; /* NULL unless it asks the metadata table */
	Findings *found;   /* NULL before the first probe */
	bool met_duplicates;

	/* Of the key in hand. */
	Cell *cells;
	ByteBuf scope;
	Vector spellings; /* of its record key */
	ByteBuf scratch;
	uint32_t bucket;
};

KeySearch *
key_search_create(TableVersion *version, IndexChoice choice)
{
	MemPool *pool = pool_create(version->pool);
	KeySearch *search = POOL_NEW(pool, KeySearch);

	*search = (KeySearch){.pool = pool,
						  .version = version,
						  .type = choice.type,
						  .asks_footers =
							  choice.type == INDEX_BLOOM && record_keys_are_known(version->keys),
						  .cells = POOL_ARRAY(pool, Cell, (size_t) version->schema->count),
						  .scope = buf_new(pool),
						  .spellings = vector_new(pool, 0),
						  .scratch = buf_new(pool)};
	if (choice.asks_metadata_table && search->asks_footers)
		search->places = key_places_create(pool, version);
	return search;
}

void
key_search_destroy(KeySearch *search)
{
	pool_destroy(search->pool);
}

IndexType
key_search_type(const KeySearch *search)
{
	return search->type;
}

bool
key_search_asks_metadata_table(const KeySearch *search)
{
	return search->places != NULL;
}

bool
key_search_met_duplicates(const KeySearch *search)
{
	return search->met_duplicates;
}

void
key_search_forget(KeySearch *search)
{
	if (search->found != NULL)
		pool_destroy(search->found->pool);
	search->found = NULL;
}

static void
append_scope_part(ByteBuf *scope, Slice value)
{
	buf_append(scope, &value.size, sizeof(value.size));
	buf_append(scope, value.data, value.size);
}

/* As index_key_split() gives it for each of the partition's keys. */
static bool
part_of_path(KeySearch *search, MemPool *pool, const char *partition, int position, Slice *part)
{
	const KeyLayout *keys = search->version->keys;

	if (!stands_for_folder(keys, keys->partition.columns[position]))
		return partition_path_value(pool, keys, partition, position, part);
	search->scratch.size = 0;

	bool is_told = folder_identity_of_path(keys, partition, position, &search->scratch);

	*part = buf_slice(&search->scratch);
	return is_told;
}

/* What all keys of the partition share. False if its path does not tell. */
static bool
scope_of_partition(KeySearch *search, MemPool *pool, const char *partition)
{
	const KeyLayout *keys = search->version->keys;
	Slice part;

	search->scope.size = 0;
	for (int i = 0; i < keys->partition.count; i++)
	{
		if (!columns_include(&keys->unique, keys->partition.columns[i]))
			continue;
		if (!part_of_path(search, pool, partition, i, &part))
			return false;
		append_scope_part(&search->scope, part);
	}
	return search->scope.size > 0;
}

static Slice
scope_of_key(KeySearch *search)
{
	const KeyLayout *keys = search->version->keys;

	search->scope.size = 0;
	for (int i = 0; i < keys->partition.count; i++)
		if (columns_include(&keys->unique, keys->partition.columns[i]))
			append_scope_part(&search->scope, search->cells[keys->partition.columns[i]].bytes);
	return buf_slice(&search->scope);
}

static void
add_candidate(KeySearch *search, Findings *found, MemPool *scratch, uint32_t group)
{
	const FileSlice *slice = &search->version->groups[group];
	uint64_t number = 0;

	if (scope_of_partition(search, scratch, slice->partition) &&
		!key_map_get(found->list_of_scope, buf_slice(&search->scope), &number))
	{
		number = found->list_count;
		(void) POOL_PUSH(found->pool, found->lists, found->list_count);
		key_map_put(found->list_of_scope, buf_slice(&search->scope), number);
	}

	Candidates *list = &found->lists[number];

	*POOL_PUSH(found->pool, list->files, list->count) =
		(Candidate){.group = group, .bucket = bucket_of_slice(search->version->config, slice)};
	found->unread++;
}

static Findings *
list_candidates(KeySearch *search)
{
	MemPool *pool = pool_create(search->pool);
	MemPool *scratch = pool_create(pool);
	Findings *found = POOL_NEW(pool, Findings);

	*found = (Findings){.pool = pool,
						.rows = key_map_create(pool, engine_settings.work_memory),
						.earlier_copies = key_map_create(pool, engine_settings.work_memory / 8),
						.list_of_scope = key_map_create(pool, 16 * MEGABYTE),
						.filter_room = engine_settings.work_memory / 2};
	(void) POOL_PUSH(pool, found->lists, found->list_count);
	for (uint32_t group = 0; group < search->version->group_count; group++)
		if (search->version->groups[group].rows > 0)
		{
			add_candidate(search, found, scratch, group);
			pool_reset(scratch);
		}
	pool_destroy(scratch);
	return found;
}

/* Can be repeated after a failure. */
static void
add_key(KeySearch *search, Slice key, RowId id)
{
	RowId earlier;

	if (key_map_get(search->found->rows, key, &earlier))
	{
		key_map_put(search->found->earlier_copies, slice_of(&id, sizeof(id)), earlier);
		search->met_duplicates = true;
	}
	key_map_put(search->found->rows, key, id);
}

static void
read_keys(KeySearch *search, Candidate *file)
{
	const TableVersion *version = search->version;
	MemPool *pool = pool_create(search->found->pool);
	KeyReader *reader = key_reader_open(pool, version, file->group, file->next_row);

	for (StoredKey stored; key_reader_next(reader, &stored); file->next_row = stored.row + 1)
		add_key(search, stored.key, key_reader_row_id(reader));
	pool_destroy(pool);
}

static KeyFooter *
read_footer(const KeySearch *search, uint32_t group)
{
	const TableVersion *version = search->version;
	MemPool *scratch = pool_create(search->found->pool);
	const BaseFile *file = base_file_open(scratch, version->schema, &version->groups[group]);
	KeyFooter *footer =
		key_footer_read(search->found->pool, file->parquet, &search->found->filter_room);

	pool_destroy(scratch);
	return footer;
}

static bool
footer_admits_key(KeySearch *search, Candidate *file)
{
	if (++file->tests > search->version->groups[file->group].rows * TESTS_PER_ROW + TESTS_PER_FILE)
		return true;
	if (file->footer == NULL)
		file->footer = read_footer(search, file->group);
	for (uint32_t i = 0; i < search->spellings.count; i++)
		if (key_footer_may_contain(file->footer, vector_value(&search->spellings, i)))
			return true;
	return false;
}

static bool
may_hold_key(KeySearch *search, Candidate *file)
{
	KeyVerdict verdict =
		search->places != NULL
			? key_places_judge(search->places, &search->version->groups[file->group])
			: KEY_MAY_BE_THERE;

	if (verdict != KEY_MAY_BE_THERE)
		return verdict == KEY_IS_THERE;
	return buckets_may_agree(search->bucket, file->bucket) &&
		   (!search->asks_footers || footer_admits_key(search, file));
}

static void
read_candidates(KeySearch *search, Candidates *list)
{
	for (size_t i = list->count; i-- > 0;)
	{
		Candidate *file = &list->files[i];

		if (!may_hold_key(search, file))
			continue;
		read_keys(search, file);
		if (file->footer != NULL)
			key_footer_release(file->footer, &search->found->filter_room);
		*file = list->files[--list->count];
		search->found->unread--;
	}
}

static void
read_files_for_key(KeySearch *search, Slice key)
{
	Findings *found = search->found;
	uint64_t number;

	index_key_split(search->version->keys, key, search->cells);

	search->bucket =
		search->type == INDEX_BUCKET
			? bucket_of_stored_row(search->version->keys, search->cells, &search->scratch)
			: ANY_BUCKET;
	if (search->asks_footers)
		record_key_spellings(search->version->keys, search->cells, &search->spellings);
	if (search->places != NULL)
		key_places_set_key(search->places, &search->spellings);
	read_candidates(search, &found->lists[0]);
	if (found->list_count > 1 && key_map_get(found->list_of_scope, scope_of_key(search), &number))
		read_candidates(search, &found->lists[number]);
}

RowId
key_search_find(KeySearch *search, Slice key)
{
	RowId id;

	if (search->found == NULL)
		search->found = list_candidates(search);
	if (search->found->unread > 0)
		read_files_for_key(search, key);
	return key_map_get(search->found->rows, key, &id) ? id : NO_ROW;
}

void
key_search_find_copies(KeySearch *search, Slice key, ByteBuf *ids)
{
	for (RowId id = key_search_find(search, key), earlier; id != NO_ROW; id = earlier)
	{
		buf_append(ids, &id, sizeof(id));
		if (!key_map_get(search->found->earlier_copies, slice_of(&id, sizeof(id)), &earlier))
			earlier = NO_ROW;
	}
}
