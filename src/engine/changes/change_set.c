/* What one transaction has done to one table. */
#include "engine/changes/change_set.h"

#include "engine/changes/row_encoding.h"
#include "engine/settings.h"
#include "hudi/keys/bucket.h"

typedef struct GroupZones
{
	Zone **zones; /* NULL until the group has a change; then NULL where a zone has none */
	uint32_t count;
	bool has_drop;
	uint32_t drop_statement; /* the last that dropped the group, which may be undone */
} GroupZones;

typedef struct Run
{
	const char *partition;
	uint32_t bucket;
	Zone *zone;
	uint32_t count;
} Run;

/* All that does not depend on the base's RowIds, and that a set therefore hands on to its fork. */
typedef struct Common
{
	MemPool *pool;
	ChangeLog *log;
	uint32_t *widths; /* of each column */
	ColumnList data_columns;
	Run *runs;
	size_t run_count;
	size_t last_run;   /* where the last insert went */
	KeyMap *last_runs; /* by destination_key() */
	KeyMap *keys;
	bool moved_rows;

	/* Scratch space. */
	ByteBuf encoded;
	ByteBuf partition;
	ByteBuf destination;
	ColumnList merged_columns;
	Cell *merged_row;
	bool *is_merged;
} Common;

struct ChangeSet
{
	MemPool *pool;
	TableVersion *base;
	GroupZones *groups;
	bool has_drops;
	bool is_frozen;
	struct RowBridge *bridges;
	Common *common;
};

struct ChangeCursor
{
	const ChangeSet *changes;
	ZoneReader *reader;
	RowId zone_start;
	Zone *const *next_zone;
	uint32_t zones_left;
};

static ChangeSet *
create_set(MemPool *pool, TableVersion *base, Common *common)
{
	ChangeSet *changes = POOL_NEW(pool, ChangeSet);

	*changes = (ChangeSet){.pool = pool,
						   .base = base,
						   .groups = POOL_ARRAY(pool, GroupZones, base->group_count),
						   .common = common};
	return changes;
}

ChangeSet *
change_set_create(MemPool *pool, TableVersion *base)
{
	Common *common = POOL_NEW(pool, Common);
	const TableSchema *schema = base->schema;
	size_t columns = (size_t) schema->count;

	*common = (Common){.pool = pool,
					   .log = change_log_create(pool),
					   .widths = row_widths(pool, schema->fields, schema->count, "write to"),
					   .data_columns.columns = POOL_ARRAY(pool, int, columns),
					   .last_runs = key_map_create(pool, 16 * MEGABYTE),
					   .encoded = buf_new(pool),
					   .partition = buf_new(pool),
					   .destination = buf_new(pool),
					   .merged_columns.columns = POOL_ARRAY(pool, int, columns),
					   .merged_row = POOL_ARRAY(pool, Cell, columns),
					   .is_merged = POOL_ARRAY(pool, bool, columns)};
	for (int column = META_COLUMN_COUNT; column < schema->count; column++)
		common->data_columns.columns[common->data_columns.count++] = column;
	return create_set(pool, base, common);
}

ChangeSet *
change_set_fork(MemPool *pool, const ChangeSet *from, TableVersion *base)
{
	return create_set(pool, base, from->common);
}

void
changes_freeze(ChangeSet *changes)
{
	changes->is_frozen = true;
}

static inline void
require_not_frozen(const ChangeSet *changes)
{
	if (changes->is_frozen)
		fail(SQLSTATE_INTERNAL, "the transaction's changes have moved on to a newer version");
}

struct RowBridge **
changes_bridges(ChangeSet *changes, MemPool **pool)
{
	*pool = changes->pool;
	return &changes->bridges;
}

TableVersion *
changes_base(const ChangeSet *changes)
{
	return changes->base;
}

uint32_t
changes_begin_statement(ChangeSet *changes, uint32_t command)
{
	return change_log_begin_statement(changes->common->log, command);
}

uint32_t
changes_statement_count(const ChangeSet *changes)
{
	return change_log_statement_count(changes->common->log);
}

void
changes_undo_from(ChangeSet *changes, uint32_t statement)
{
	change_log_undo_from(changes->common->log, statement);
}

static Slice
encode_columns(ChangeSet *changes, const ColumnList *columns, const Cell *row)
{
	return row_encode(changes->common->widths, columns, row, &changes->common->encoded);
}

int
changes_decode(const ChangeSet *changes, const RowChange *change, int *columns, Cell *row)
{
	return change->kind == CHANGE_DELETE
			   ? 0
			   : row_decode(changes->common->widths, change->encoded.data, columns, row);
}

void
changes_overlay(const ChangeSet *changes, const RowChange *change, Cell *row)
{
	(void) changes_decode(changes, change, NULL, row);
}

static inline uint32_t
row_in_zone(RowId id)
{
	return (uint32_t) id & (ZONE_ROWS - 1);
}

static inline RowId
first_id_of_run(size_t run)
{
	return ROW_ID_PENDING | (RowId) run << ZONE_BITS;
}

static inline Zone *
find_zone(const ChangeSet *changes, RowId id)
{
	if ((id & ROW_ID_PENDING) != 0)
		return changes_run_of(id) < changes->common->run_count
				   ? changes->common->runs[changes_run_of(id)].zone
				   : NULL;
	if (row_id_group(id) >= changes->base->group_count)
		return NULL;

	const GroupZones *group = &changes->groups[row_id_group(id)];
	uint32_t number = row_id_ordinal(id) >> ZONE_BITS;

	return number < group->count ? group->zones[number] : NULL;
}

static Zone *
use_zone(ChangeSet *changes, RowId id)
{
	Zone *zone = find_zone(changes, id);

	require_not_frozen(changes);
	if (zone != NULL)
		return zone;

	uint32_t position;

	if (!row_position(changes->base, id, &position))
		fail(SQLSTATE_INTERNAL, "a changed row is not in the table");

	GroupZones *group = &changes->groups[row_id_group(id)];

	while (group->count <= row_id_ordinal(id) >> ZONE_BITS)
		(void) POOL_PUSH(changes->pool, group->zones, group->count);
	return group->zones[row_id_ordinal(id) >> ZONE_BITS] = zone_create(changes->common->log);
}

void
changes_share_group(ChangeSet *fork, const ChangeSet *from, uint32_t group)
{
	GroupZones *own = &fork->groups[group];

	while (own->count < from->groups[group].count)
	{
		Zone *zone = from->groups[group].zones[own->count];

		*POOL_PUSH(fork->pool, own->zones, own->count) = zone;
	}
}

void
changes_copy_row(ChangeSet *fork, RowId id, const ChangeSet *from, RowId from_id)
{
	zone_copy_row(use_zone(fork, id), row_in_zone(id), find_zone(from, from_id),
				  row_in_zone(from_id), &fork->common->encoded);
}

/* The run that takes the next row of this row's partition and bucket. */
static size_t
run_with_room(ChangeSet *changes, const Cell *row)
{
	Common *common = changes->common;
	const KeyLayout *keys = changes->base->keys;
	uint32_t bucket = keys->config->index.type == INDEX_BUCKET
						  ? bucket_of_row(keys, row, &common->destination)
						  : 0;
	uint64_t run = common->last_run;

	common->partition.size = 0;
	partition_path_append(keys, row, &common->partition);

	const char *path = buf_text(&common->partition);
	bool known =
		(common->run_count > 0 && common->runs[run].bucket == bucket &&
		 strcmp(common->runs[run].partition, path) == 0) ||
		key_map_get(common->last_runs, destination_key(path, bucket, &common->destination), &run);

	if (!known || common->runs[run].count == ZONE_ROWS)
	{
		Run added = {known ? common->runs[run].partition : pool_strdup(common->pool, path), bucket,
					 zone_create(common->log), 0};

		run = common->run_count;
		*POOL_PUSH(common->pool, common->runs, common->run_count) = added;
		key_map_put(common->last_runs, destination_key(path, bucket, &common->destination), run);
	}
	return common->last_run = run;
}

RowId
changes_insert(ChangeSet *changes, uint32_t statement, Slice key, const Cell *row)
{
	return changes_insert_encoded(changes, statement, key, row,
								  encode_columns(changes, &changes->common->data_columns, row));
}

RowId
changes_insert_encoded(ChangeSet *changes, uint32_t statement, Slice key, const Cell *row,
					   Slice encoded)
{
	Common *common = changes->common;
	bool has_key = changes->base->keys->unique.count > 0;
	uint64_t earlier_row = 0;

	require_not_frozen(changes);
	if (has_key)
	{
		record_key_validate(changes->base->keys, row);
		if (common->keys == NULL)
			common->keys = key_map_create(common->pool, engine_settings.work_memory / 4 * 3);
		if (!key_map_get(common->keys, key, &earlier_row))
			earlier_row = 0;
	}

	size_t number = run_with_room(changes, row);
	Run *run = &common->runs[number];
	RowId id = first_id_of_run(number) + run->count;

	zone_append(run->zone, run->count, statement, CHANGE_INSERT, encoded, earlier_row);
	run->count++;
	if (has_key)
		key_map_put(common->keys, key, id);
	return id;
}

/* Adds the earlier change's other columns, so that no reader has to look further back. */
static Slice
encode_merged(ChangeSet *changes, const RowChange *earlier, const ColumnList *columns,
			  const Cell *row)
{
	ColumnList *merged = &changes->common->merged_columns;

	memset(changes->common->is_merged, 0, (size_t) changes->base->schema->count * sizeof(bool));
	merged->count = changes_decode(changes, earlier, merged->columns, changes->common->merged_row);
	for (int i = 0; i < merged->count; i++)
		changes->common->is_merged[merged->columns[i]] = true;
	for (int i = 0; i < columns->count; i++)
	{
		int column = columns->columns[i];

		if (!changes->common->is_merged[column])
			merged->columns[merged->count++] = column;
		changes->common->merged_row[column] = row[column];
	}
	return encode_columns(changes, merged, changes->common->merged_row);
}

/* A change on top of a delete would bring back a row that lacks columns, or whose key is taken. */
static bool
find_earlier_change(Zone *zone, RowId id, RowChange *earlier)
{
	uint64_t note;
	bool found = zone_find(zone, row_in_zone(id), ALL_COMMANDS, earlier, &note);

	if (found ? earlier->kind == CHANGE_DELETE : (id & ROW_ID_PENDING) != 0)
		fail(SQLSTATE_INTERNAL, "cannot change a row that the transaction has deleted");
	return found;
}

void
changes_update(ChangeSet *changes, uint32_t statement, RowId id, const ColumnList *columns,
			   const Cell *row)
{
	Zone *zone = use_zone(changes, id);
	RowChange earlier;
	Slice encoded = find_earlier_change(zone, id, &earlier)
						? encode_merged(changes, &earlier, columns, row)
						: encode_columns(changes, columns, row);

	zone_append(zone, row_in_zone(id), statement, CHANGE_UPDATE, encoded, 0);
}

bool
changes_row_is_untouched(const ChangeSet *changes, RowId id)
{
	if ((id & ROW_ID_PENDING) != 0 || changes->has_drops)
		return false;

	const Zone *zone = find_zone(changes, id);

	return zone == NULL || !zone_has_row(zone, row_in_zone(id));
}

void
changes_update_untouched(ChangeSet *changes, uint32_t statement, RowId id, Slice encoded)
{
	zone_append(use_zone(changes, id), row_in_zone(id), statement, CHANGE_UPDATE, encoded, 0);
}

void
changes_delete(ChangeSet *changes, uint32_t statement, RowId id, bool moved)
{
	Zone *zone = use_zone(changes, id);
	RowChange earlier;

	(void) find_earlier_change(zone, id, &earlier);
	changes->common->moved_rows |= moved && (id & ROW_ID_PENDING) == 0;
	zone_append(zone, row_in_zone(id), statement, CHANGE_DELETE, slice_of(NULL, 0), 0);
}

void
changes_drop_group(ChangeSet *changes, uint32_t statement, uint32_t group)
{
	change_log_mark_statement(changes->common->log, statement);
	changes->groups[group].drop_statement = statement;
	changes->groups[group].has_drop = changes->has_drops = true;
}

/* The command that dropped the group, or ALL_COMMANDS. */
static uint32_t
dropping_command(const ChangeSet *changes, uint32_t group)
{
	if (group >= changes->base->group_count || !changes->groups[group].has_drop)
		return ALL_COMMANDS;
	return change_log_command_of(changes->common->log, changes->groups[group].drop_statement);
}

bool
changes_group_is_dropped(const ChangeSet *changes, uint32_t group, uint32_t before_command)
{
	return dropping_command(changes, group) < before_command;
}

bool
changes_find(ChangeSet *changes, RowId id, uint32_t before_command, RowChange *change)
{
	if (changes->has_drops && (id & ROW_ID_PENDING) == 0 &&
		changes_group_is_dropped(changes, row_id_group(id), before_command))
	{
		*change = (RowChange){.kind = CHANGE_DELETE,
							  .command = dropping_command(changes, row_id_group(id))};
		return true;
	}

	Zone *zone = find_zone(changes, id);
	uint64_t note;

	return zone != NULL && zone_find(zone, row_in_zone(id), before_command, change, &note);
}

void
changes_prefetch(const ChangeSet *changes, RowId id)
{
	const Zone *zone = find_zone(changes, id);

	if (zone != NULL)
		zone_prefetch(zone, row_in_zone(id));
}

void
changes_prefetch_key(const ChangeSet *changes, Slice key)
{
	if (changes->common->keys != NULL)
		key_map_prefetch(changes->common->keys, key);
	record_index_prefetch(changes->base->index, key);
}

bool
changes_may_touch(const ChangeSet *changes, RowId first, RowId last)
{
	if (changes->has_drops && changes_group_is_dropped(changes, row_id_group(first), ALL_COMMANDS))
		return true;
	if (row_id_group(first) >= changes->base->group_count ||
		changes->groups[row_id_group(first)].zones == NULL)
		return false;

	RowId end = row_id_of(row_id_group(first), 0) +
				((RowId) changes->groups[row_id_group(first)].count << ZONE_BITS);

	for (RowId id = first; id <= last && id < end; id = (id | (ZONE_ROWS - 1)) + 1)
	{
		const Zone *zone = find_zone(changes, id);

		if (zone != NULL &&
			zone_touches(zone, row_in_zone(id), row_in_zone(LESSER(last, id | (ZONE_ROWS - 1)))))
			return true;
	}
	return false;
}

bool
changes_find_key(ChangeSet *changes, Slice key, uint32_t before_command, RowId *id)
{
	uint64_t candidate;

	if (changes->common->keys == NULL || !key_map_get(changes->common->keys, key, &candidate))
		return false;

	/* A key is inserted only when it is free, so the last row that is seen at all decides. */
	while (candidate != 0)
	{
		RowChange change;

		*id = candidate;
		if (zone_find(find_zone(changes, *id), row_in_zone(*id), before_command, &change,
					  &candidate))
			return change.kind != CHANGE_DELETE;
	}
	return false;
}

size_t
changes_pending_run_count(const ChangeSet *changes)
{
	return changes->common->run_count;
}

PendingRows
changes_pending_run(const ChangeSet *changes, size_t run)
{
	return (PendingRows){changes->common->runs[run].partition, changes->common->runs[run].bucket,
						 first_id_of_run(run), changes->common->runs[run].count};
}

bool
changes_exist(const ChangeSet *changes)
{
	return change_log_has_entries(changes->common->log);
}

bool
changes_moved_rows(const ChangeSet *changes)
{
	return changes->common->moved_rows;
}

KeyMap *
changes_keys(const ChangeSet *changes)
{
	return changes->common->keys;
}

void
changes_revive(ChangeSet *changes, uint32_t statement, RowId stored, RowId pending)
{
	RowChange change;
	ChangeKind kind =
		changes_find(changes, stored, ALL_COMMANDS, &change) ? CHANGE_UPDATE : CHANGE_INSERT;

	(void) find_earlier_change(find_zone(changes, pending), pending, &change);
	changes_overlay(changes, &change, changes->common->merged_row);

	Slice encoded =
		encode_columns(changes, &changes->common->data_columns, changes->common->merged_row);

	zone_append(use_zone(changes, stored), row_in_zone(stored), statement, kind, encoded, 0);
	changes_delete(changes, statement, pending, false);
}

bool
changes_earlier_with_key(const ChangeSet *changes, RowId *pending)
{
	RowChange none;

	/* No change precedes command 0, so the search ends at the insert's note. */
	(void) zone_find(find_zone(changes, *pending), row_in_zone(*pending), 0, &none, pending);
	return *pending != 0;
}

ChangeCursor *
change_cursor_create(MemPool *pool, const ChangeSet *changes)
{
	ChangeCursor *cursor = POOL_NEW(pool, ChangeCursor);

	cursor->changes = changes;
	cursor->reader = zone_reader_create(pool, changes->common->log);
	return cursor;
}

static void
seek_zones(ChangeCursor *cursor, RowId first, Zone *const *zones, uint32_t count)
{
	cursor->zone_start = first;
	cursor->next_zone = count > 0 ? zones + 1 : NULL;
	cursor->zones_left = count > 0 ? count - 1 : 0;
	zone_reader_seek(cursor->reader, count > 0 ? zones[0] : NULL);
}

void
change_cursor_seek_group(ChangeCursor *cursor, uint32_t group)
{
	const GroupZones *zones = &cursor->changes->groups[group];

	seek_zones(cursor, row_id_of(group, 0), zones->zones, zones->count);
}

void
change_cursor_seek_run(ChangeCursor *cursor, size_t run)
{
	seek_zones(cursor, first_id_of_run(run), &cursor->changes->common->runs[run].zone, 1);
}

bool
change_cursor_next(ChangeCursor *cursor, RowId *id, RowChange *change)
{
	uint32_t row;

	while (!zone_reader_next(cursor->reader, &row, change))
	{
		if (cursor->zones_left == 0)
			return false;
		seek_zones(cursor, cursor->zone_start + ZONE_ROWS, cursor->next_zone, cursor->zones_left);
	}
	*id = cursor->zone_start + row;
	return true;
}
