/* Finding a row of one version in a later one: by its RowId, its place in a file, or its key. */
#include "engine/scan/row_bridge.h"

#include "engine/changes/evolve.h"
#include "engine/columns.h"
#include "engine/scan/logged_keys.h"
#include "engine/scan/scan.h"
#include "engine/settings.h"
#include "engine/version/group_names.h"

typedef enum Crossing
{
	CROSS_NOWHERE, /* a write has dropped the group */
	CROSS_BY_KEY,
	CROSS_BY_POSITION, /* the base file is the same */
	CROSS_BY_ROW_ID
} Crossing;

typedef struct GroupLink
{
	Crossing crossing; /* for the rows of its base file */
	uint32_t successor;
} GroupLink;

struct RowBridge
{
	MemPool *pool;
	RowBridge *next; /* of the same change set */
	TableVersion *earlier;
	TableVersion *later;
	Succession succession;
	GroupLink *links;  /* by the earlier version's groups */
	bool *keeps_files; /* by the later one's */
	bool keys_agree;

	RowReader *earlier_reader;
	RowReader *later_reader;
	KeyMap *record_keys; /* NULL until needed */
	ColumnList lasting;
	Cell *row;
	Cell *later_row;
	ByteBuf key;
	ByteBuf candidates; /* RowIds */
};

static bool
services_came_between(const TableVersion *earlier, const TableVersion *later)
{
	for (size_t i = 0; i < later->service_count; i++)
		if (!write_is_committed(&earlier->committed, later->services[i]))
			return true;
	return false;
}

static void
link_groups(RowBridge *bridge)
{
	const TableVersion *earlier = bridge->earlier;
	const TableVersion *later = bridge->later;
	bool shares_ids = versions_share_row_ids(earlier, later);
	bool may_have_moved =
		bridge->succession == BY_OTHER_MEANS || services_came_between(earlier, later);
	Crossing if_gone = may_have_moved ? CROSS_BY_KEY : CROSS_NOWHERE;
	MemPool *scratch = pool_create(bridge->pool);
	GroupNames *names = group_names_of(scratch, later);

	for (uint32_t group = 0; group < earlier->group_count; group++)
	{
		const FileSlice *slice = &earlier->groups[group];
		GroupLink *link = &bridge->links[group];
		uint32_t successor = group_names_find(names, slice->partition, slice->file_id);

		*link = (GroupLink){successor == NO_GROUP ? if_gone : CROSS_BY_KEY, successor};
		if (successor == NO_GROUP)
			continue;
		bridge->keeps_files[successor] = group_names_find_unchanged(names, slice) != NO_GROUP;
		if (shares_ids && successor == group)
			link->crossing = CROSS_BY_ROW_ID;
		else if (slices_share_base_file(slice, &later->groups[successor]))
			link->crossing = CROSS_BY_POSITION;
	}
	pool_destroy(scratch);
}

/* Those that no service changes, and that can be read. */
static ColumnList
lasting_columns(MemPool *pool, const TableSchema *schema)
{
	ColumnList list = {POOL_ARRAY(pool, int, schema->count), 0};

	for (int column = 0; column < schema->count; column++)
		if (column != META_FILE_NAME && column != META_PARTITION_PATH &&
			schema->fields[column].type.kind != KIND_OTHER)
			list.columns[list.count++] = column;
	return list;
}

RowBridge *
row_bridge_create(MemPool *pool, TableVersion *earlier, TableVersion *later)
{
	RowBridge *bridge = POOL_NEW(pool, RowBridge);

	version_retain(pool, earlier);
	version_retain(pool, later);
	*bridge = (RowBridge){.pool = pool,
						  .earlier = earlier,
						  .later = later,
						  .succession = version_succession(later, earlier),
						  .links = POOL_ARRAY(pool, GroupLink, earlier->group_count),
						  .keeps_files = POOL_ARRAY(pool, bool, later->group_count),
						  .keys_agree = schema_extends(later->schema, earlier->schema),
						  .earlier_reader = row_reader_create(pool, earlier),
						  .later_reader = row_reader_create(pool, later),
						  .lasting = lasting_columns(pool, earlier->schema),
						  .row = POOL_ARRAY(pool, Cell, later->schema->count),
						  .later_row = POOL_ARRAY(pool, Cell, later->schema->count),
						  .key = buf_new(pool),
						  .candidates = buf_new(pool)};
	link_groups(bridge);
	return bridge;
}

RowBridge *
row_bridge_to_base(TableVersion *earlier, ChangeSet *changes)
{
	MemPool *pool;
	RowBridge **first = changes_bridges(changes, &pool);
	RowBridge *bridge = *first;

	while (bridge != NULL && bridge->earlier != earlier)
		bridge = bridge->next;
	if (bridge != NULL)
		return bridge;
	bridge = row_bridge_create(pool_create(pool), earlier, changes_base(changes));
	bridge->next = *first;
	return *first = bridge;
}

Succession
row_bridge_succession(const RowBridge *bridge)
{
	return bridge->succession;
}

bool
row_bridge_keeps_row_ids(const RowBridge *bridge, uint32_t earlier_group)
{
	return bridge->links[earlier_group].crossing == CROSS_BY_ROW_ID;
}

bool
row_bridge_keeps_files(const RowBridge *bridge, uint32_t later_group)
{
	return bridge->keeps_files[later_group];
}

/* Sets bridge->row. */
static void
read_earlier_row(RowBridge *bridge, RowId id, const ColumnList *columns)
{
	if (!row_reader_fetch(bridge->earlier_reader, id, columns, bridge->row))
		fail(SQLSTATE_INTERNAL, "a stored row is not in the snapshot's version of the table");
}

/* False if the row has no key, or a null in it. */
static bool
find_by_key(RowBridge *bridge, RowId id)
{
	const KeyLayout *keys = bridge->later->keys;

	if (keys->unique.count == 0)
		return false;
	read_earlier_row(bridge, id, &keys->unique);
	if (columns_have_null(&keys->unique, bridge->row))
		return false;
	bridge->key.size = 0;
	index_key_append(keys, bridge->row, &bridge->key);
	view_find_copies(&(TableView){.version = bridge->later}, buf_slice(&bridge->key),
					 &bridge->candidates);
	return true;
}

/* The count tells a key's copies apart. */
static Slice
numbered_record_key(RowBridge *bridge, const FileSlice *slice, Slice record_key, uint32_t copy)
{
	bridge->key.size = 0;
	buf_append(&bridge->key, &copy, sizeof(copy));
	buf_append(&bridge->key, slice->partition, strlen(slice->partition) + 1);
	buf_append(&bridge->key, record_key.data, record_key.size);
	return buf_slice(&bridge->key);
}

static void
add_record_key(RowBridge *bridge, KeyMap *map, Slice record_key, RowId id)
{
	const FileSlice *slice = &bridge->later->groups[row_id_group(id)];
	uint32_t copy = 0;

	for (RowId other;
		 key_map_get(map, numbered_record_key(bridge, slice, record_key, copy), &other);)
		copy++;
	key_map_put(map, buf_slice(&bridge->key), id);
}

/* Of the groups to which rows can have gone. */
static KeyMap *
gather_record_keys(RowBridge *bridge)
{
	const TableVersion *later = bridge->later;
	KeyMap *map = key_map_create(bridge->pool, engine_settings.work_memory / 2);
	MemPool *scratch = pool_create(bridge->pool);
	ScanCounters counters = {0};
	GroupList wanted = {POOL_ARRAY(scratch, uint32_t, later->group_count), 0};

	for (uint32_t group = 0; group < later->group_count; group++)
		if (!bridge->keeps_files[group])
			wanted.groups[wanted.count++] = group;

	ViewScan *scan = view_scan_open(scratch, &(TableView){.version = bridge->later},
									&(ScanRequest){.columns = {&(int){META_RECORD_KEY}, 1},
												   .only = &wanted,
												   .with_row_ids = true,
												   .counters = &counters});

	for (const ScanBatch *batch; (batch = view_scan_next(scan)) != NULL;)
		for (uint32_t row = 0; row < batch->count; row++)
			if (!vector_is_null(batch->columns, row))
				add_record_key(bridge, map, vector_value(batch->columns, row), batch->row_ids[row]);
	pool_destroy(scratch);
	return map;
}

/* For rows that no index has. False if the row has no record key either. */
static bool
find_by_record_key(RowBridge *bridge, RowId id)
{
	const FileSlice *slice = &bridge->earlier->groups[row_id_group(id)];
	const Cell *key = &bridge->row[META_RECORD_KEY];
	RowId found;

	read_earlier_row(bridge, id, &(ColumnList){&(int){META_RECORD_KEY}, 1});
	if (key->is_null)
		return false;
	if (bridge->record_keys == NULL)
		bridge->record_keys = gather_record_keys(bridge);
	for (uint32_t copy = 0; key_map_get(
			 bridge->record_keys, numbered_record_key(bridge, slice, key->bytes, copy), &found);
		 copy++)
		buf_append(&bridge->candidates, &found, sizeof(found));
	return true;
}

static bool
rows_are_alike(const RowBridge *bridge)
{
	const ColumnList *lasting = &bridge->lasting;

	for (int i = 0; i < lasting->count; i++)
		if (!cells_equal(bridge->row[lasting->columns[i]], bridge->later_row[lasting->columns[i]]))
			return false;
	return true;
}

/* Among copies of a key, the row either is as it was, stamps and all, or is newer. */
static RowId
choose_copy(RowBridge *bridge, RowId id)
{
	const Cell *commit_time = &bridge->later_row[META_COMMIT_TIME];
	RowId same = NO_ROW;
	RowId newer = NO_ROW;

	for (size_t at = 0; at < bridge->candidates.size; at += sizeof(RowId))
	{
		RowId copy = load_u64(bridge->candidates.data + at);

		read_earlier_row(bridge, id, &bridge->lasting);
		if (!row_reader_fetch(bridge->later_reader, copy, &bridge->lasting, bridge->later_row))
			continue;
		if (rows_are_alike(bridge))
			same = same == NO_ROW ? copy : UNKNOWN_ROW;
		else if (commit_time->is_null || row_is_newer_than(*commit_time, bridge->earlier))
			newer = newer == NO_ROW ? copy : UNKNOWN_ROW;
	}
	return same != NO_ROW ? same : newer;
}

/* For a row that has just been found by the key in bridge->key. False if that is not known. */
static bool
was_only_copy(RowBridge *bridge, RowId id)
{
	TableView view = {.version = bridge->earlier};
	RowId found;

	/* Some ways of finding keys learn of copies only by looking. */
	return version_finds_keys(bridge->earlier) &&
		   view_find_key(&view, buf_slice(&bridge->key), &found) && found == id &&
		   !view_may_repeat_keys(&view);
}

static RowId
cross_by_key(RowBridge *bridge, RowId id)
{
	bridge->candidates.size = 0;
	if (!bridge->keys_agree)
		return UNKNOWN_ROW;

	bool has_key = find_by_key(bridge, id);

	if (!has_key && !find_by_record_key(bridge, id))
		return UNKNOWN_ROW;

	/* Generated record keys do not repeat. */
	if (bridge->candidates.size == sizeof(RowId) &&
		(has_key ? was_only_copy(bridge, id) : bridge->later->keys->unique.count == 0))
		return load_u64(bridge->candidates.data);
	return choose_copy(bridge, id);
}

static Crossing
crossing_of(const RowBridge *bridge, RowId id)
{
	const GroupLink *link = &bridge->links[row_id_group(id)];

	if (link->successor == NO_GROUP || !row_is_log_only(bridge->earlier, id))
		return link->crossing;
	return bridge->keeps_files[link->successor] ? CROSS_BY_POSITION : CROSS_BY_KEY;
}

RowId
row_bridge_cross(RowBridge *bridge, RowId id)
{
	Crossing crossing = crossing_of(bridge, id);
	uint32_t successor = bridge->links[row_id_group(id)].successor;
	uint32_t position;

	if (crossing == CROSS_NOWHERE)
		return NO_ROW;
	if (crossing == CROSS_BY_KEY)
		return cross_by_key(bridge, id);
	if (crossing == CROSS_BY_POSITION)
	{
		if (!row_position(bridge->earlier, id, &position))
			return NO_ROW;
		id = row_id_at(bridge->later, successor, position);
	}
	return bridge->keeps_files[successor] || version_has_row(bridge->later, id) ? id : NO_ROW;
}

bool
row_bridge_finds_row_unchanged(RowBridge *bridge, RowId id, RowId crossed)
{
	if (bridge->keeps_files[row_id_group(crossed)])
		return bridge->links[row_id_group(id)].successor == row_id_group(crossed);
	read_earlier_row(bridge, id, &bridge->lasting);
	return row_reader_fetch(bridge->later_reader, crossed, &bridge->lasting, bridge->later_row) &&
		   rows_are_alike(bridge);
}

/* A key that comes back after a log has deleted it has its base row's RowId again. */
bool
row_bridge_is_exact(const RowBridge *bridge, RowId id)
{
	return bridge->later->keys->unique.count == 0 ||
		   (crossing_of(bridge, id) != CROSS_BY_KEY && !bridge->later->config->merge_on_read);
}

/* A transaction changes no row that is newer than its snapshot, so a near miss finds no change. */
bool
view_find_change(const TableView *view, RowId id, RowChange *change)
{
	if (view->changes == NULL)
		return false;
	if (view->version != changes_base(view->changes))
	{
		RowBridge *bridge = row_bridge_to_base(view->version, view->changes);

		if (crossing_of(bridge, id) != CROSS_BY_ROW_ID)
			id = row_bridge_cross(bridge, id);
		if (id == NO_ROW || id == UNKNOWN_ROW)
			return false;
	}
	return changes_find(view->changes, id, view->command, change);
}
