/* The table that a statement writes to. */
#include "postgres.h"

#include "executor/tuptable.h"
#include "engine/scan/key_notes.h"
#include "storage/predicate.h"
#include "utils/rel.h"

#include "engine/changes/rebase.h"
#include "engine/scan/logged_keys.h"
#include "engine/scan/merge_rules.h"
#include "pg/bridge.h"
#include "pg/modify/target.h"
#include "pg/transaction/schema_skew.h"
#include "pg/transaction/snapshot.h"

AttributeList
target_attribute_list(const Target *target, const Bitmapset *attributes)
{
	size_t count = (size_t) bms_num_members(attributes);
	AttributeList list = {.attributes = POOL_ARRAY(target->pool, AttrNumber, count),
						  .columns.columns = POOL_ARRAY(target->pool, int, count)};

	for (int attribute = -1; (attribute = bms_next_member(attributes, attribute)) >= 0;)
	{
		int column = target->binding->attributes[attribute - 1].column;

		if (column < 0)
			continue;
		list.attributes[list.columns.count] = (AttrNumber) attribute;
		list.columns.columns[list.columns.count++] = column;
		list.has_identity |= is_identity_column(target->latest.version->keys, column);
	}
	return list;
}

static void
list_attributes(Target *target)
{
	const KeyLayout *keys = target->latest.version->keys;
	Bitmapset *all = NULL;
	Bitmapset *writable = NULL;
	Bitmapset *key = NULL;
	Bitmapset *identity = NULL;

	for (int column = 0; column < keys->schema->count; column++)
	{
		AttrNumber attribute = target->binding->attribute_of_column[column];

		if (attribute == InvalidAttrNumber)
		{
			if (is_identity_column(keys, column))
				ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
						errmsg("cannot write to Hudi table \"%s\", which does not declare its key "
							   "or partition column \"%s\"",
							   target->binding->name, keys->schema->fields[column].name));
			continue;
		}
		all = bms_add_member(all, attribute);
		if (column >= META_COLUMN_COUNT)
			writable = bms_add_member(writable, attribute);
		if (columns_include(&keys->unique, column))
			key = bms_add_member(key, attribute);
		if (is_identity_column(keys, column))
			identity = bms_add_member(identity, attribute);
	}
	target->all = target_attribute_list(target, all);
	target->writable = target_attribute_list(target, writable);
	target->key = target_attribute_list(target, key);
	target->identity = target_attribute_list(target, bms_union(identity, key));
}

/* A column that the relation does not declare is null in a new row. */
static TupleEncoder *
create_insert_encoder(const Target *target)
{
	int count = target->latest.version->schema->count - META_COLUMN_COUNT;
	ColumnList columns = {POOL_ARRAY(target->pool, int, (size_t) count), count};

	for (int i = 0; i < count; i++)
		columns.columns[i] = META_COLUMN_COUNT + i;
	return tuple_encoder_create(target->pool, target->binding, &columns,
								target->binding->attribute_of_column + META_COLUMN_COUNT);
}

static void
adopt_changes(Target *target, MemPool *pool, ChangeSet *changes)
{
	MemPool *earlier = target->latest_pool;

	target->prefetch = row_prefetch_create(pool, changes_base(changes));
	target->latest = (TableView){changes_base(changes), changes, ALL_COMMANDS};
	target->latest_pool = pool;
	if (earlier != NULL)
		pool_destroy(earlier);
}

static pg_noinline void
follow_changes(Target *target, RowId *id)
{
	MemPool *pool = pool_create(target->pool);
	ChangeSet *changes = write_changes(pool, target->write);
	ErrorContextCallback frame;

	table_errors_begin(&frame, target->binding->name);
	if (id != NULL)
		*id = rebase_locked_row(target->latest.version, changes, *id);
	adopt_changes(target, pool, changes);
	target->moves++;
	if (!target->probed_key.is_null &&
		!view_find_key(&(TableView){.version = target->latest.version}, target->probed_key.bytes,
					   &target->probed_row))
		target->probed_row = NO_ROW;
	table_errors_end(&frame);
}

void
target_keep_up(Target *target, RowId *id)
{
	if (unlikely(write_has_moved_on(target->write, target->latest.changes)))
		follow_changes(target, id);
}

Target *
target_open(Relation relation, Snapshot snapshot, CommandId command, MemoryContext row_memory)
{
	Target *target = palloc0(sizeof(Target));
	MemPool *pool = target->pool = pool_of_context(CurrentMemoryContext);

	target->relation = relation;
	target->row_memory = row_memory;
	target->write = writer_join(relation);
	target->options = table_options_of(RelationGetRelid(relation), true);
	target->seen = snapshot_view_for_writing(pool, target->options->location, snapshot);
	target->seen.version->notes_keys = !write_is_alone(target->write);

	/* `seen` keeps these changes and their base, to which the binding refers. */
	ChangeSet *changes = target->seen.changes;
	size_t columns = (size_t) changes_base(changes)->schema->count;

	target->binding = bind_table(relation, changes_base(changes)->keys);
	require_current_schema(pool, relation, &target->seen, snapshot);
	adopt_changes(target, pool_create(pool), changes);
	target->statement = changes_begin_statement(changes, command);
	target->new_cells = POOL_ARRAY(pool, Cell, columns);
	target->old_cells = POOL_ARRAY(pool, Cell, columns);
	target->buffers = POOL_ARRAY(pool, ByteBuf, columns);
	for (size_t column = 0; column < columns; column++)
		target->buffers[column] = buf_new(pool);
	target->encoded_key = buf_new(pool);
	target->probed_key.is_null = true;
	target->with_key.columns = POOL_ARRAY(pool, int, columns);
	list_attributes(target);
	target->insert_encoder = create_insert_encoder(target);
	return target;
}

static void
encode_attributes(Target *target, TupleTableSlot *tuple, const AttributeList *list)
{
	MemoryContext caller = MemoryContextSwitchTo(target->row_memory);

	for (int i = 0, count = list->columns.count; i < count; i++)
	{
		int index = list->attributes[i] - 1;
		int column = list->columns.columns[i];
		const Codec *codec = &target->binding->attributes[index].codec;
		ByteBuf *buffer = &target->buffers[column];
		Cell *cell = &target->new_cells[column];
		Datum value = tuple->tts_values[index];
		bool is_null = tuple->tts_isnull[index];

		buffer->size = 0;
		if (!is_null)
			codec->encode(codec, value, buffer);
		*cell = (Cell){buf_slice(buffer), is_null};
	}
	MemoryContextSwitchTo(caller);
}

Slice
target_encode(Target *target, TupleEncoder *encoder, const TupleTableSlot *tuple)
{
	MemoryContext caller = MemoryContextSwitchTo(target->row_memory);
	Slice encoded = tuple_encode(encoder, tuple);

	MemoryContextSwitchTo(caller);
	return encoded;
}

static Slice
key_of_new_cells(Target *target)
{
	target->encoded_key.size = 0;
	index_key_append(target->latest.version->keys, target->new_cells, &target->encoded_key);
	return buf_slice(&target->encoded_key);
}

static inline void
lock_key(Target *target, Slice key)
{
	target->has_taken_key = !write_is_alone(target->write) && write_lock_key(target->write, key);
	target->seen.version->notes_keys = !write_is_alone(target->write);
	target_keep_up(target, NULL);
}

void
target_forgo_key(Target *target)
{
	if (target->has_taken_key)
		write_unlock_last_key(target->write);
	target->has_taken_key = false;
}

static bool
find_encoded_key(Target *target, RowId *id)
{
	target->probes++;
	lock_key(target, buf_slice(&target->encoded_key));
	return view_find_key(&target->latest, buf_slice(&target->encoded_key), id);
}

static bool
find_new_key(Target *target, RowId *id)
{
	if (target->key.columns.count == 0)
		return false;
	(void) key_of_new_cells(target);
	return find_encoded_key(target, id);
}

bool
target_find_key(Target *target, TupleTableSlot *tuple, RowId *id)
{
	ErrorContextCallback frame;

	if (!target->probed_key.is_null)
	{
		target->probes++;
		lock_key(target, target->probed_key.bytes);
		*id = view_resolve_key(&target->latest, target->probed_key.bytes, target->probed_row);
		return *id != NO_ROW;
	}
	encode_attributes(target, tuple, &target->key);
	table_errors_begin(&frame, target->binding->name);

	bool found = find_new_key(target, id);

	table_errors_end(&frame);
	return found;
}

void
target_append_key(Target *target, const TupleTableSlot *tuple, Vector *keys)
{
	MemoryContext caller = MemoryContextSwitchTo(target->row_memory);
	bool is_valid = target->key.columns.count > 0;

	for (int i = 0; is_valid && i < target->key.columns.count; i++)
	{
		int index = target->key.attributes[i] - 1;
		int column = target->key.columns.columns[i];
		const Codec *codec = &target->binding->attributes[index].codec;

		target->buffers[column].size = 0;
		is_valid = !tuple->tts_isnull[index] &&
				   codec_encode_operand(codec, codec->type, tuple->tts_values[index],
										&target->buffers[column]);
		target->new_cells[column] = (Cell){buf_slice(&target->buffers[column]), false};
	}
	MemoryContextSwitchTo(caller);
	if (is_valid)
		index_key_append(target->latest.version->keys, target->new_cells, &keys->values);
	vector_end_row(keys, !is_valid);
}

/* Under SERIALIZABLE the commit's intent would meet the same readers, but later than on a heap. */
static inline void
prepare_change(Target *target, RowId *id)
{
	if (unlikely(target->inserted + target->updated + target->deleted == 0))
		CheckForSerializableConflictIn(target->relation, NULL, InvalidBlockNumber);
	target_keep_up(target, id);
}

/* Returns the row's bytes, and leaves its identity in new_cells and its key in encoded_key. */
static Slice
encode_new_row(Target *target, TupleTableSlot *tuple)
{
	ErrorContextCallback frame;

	encode_attributes(target, tuple, &target->identity);
	table_errors_begin(&frame, target->binding->name);
	changes_prefetch_key(target->latest.changes, key_of_new_cells(target));
	table_errors_end(&frame);

	/* The wait for memory overlaps with this. */
	return target_encode(target, target->insert_encoder, tuple);
}

static void
insert_new_row(Target *target, TupleTableSlot *tuple, Slice encoded)
{
	ErrorContextCallback frame;

	prepare_change(target, NULL);
	table_errors_begin(&frame, target->binding->name);
	row_id_to_ctid(changes_insert_encoded(target->latest.changes, target->statement,
										  buf_slice(&target->encoded_key), target->new_cells,
										  encoded),
				   &tuple->tts_tid);
	table_errors_end(&frame);
	target->inserted++;
}

void
target_insert(Target *target, TupleTableSlot *tuple)
{
	insert_new_row(target, tuple, encode_new_row(target, tuple));
}

bool
target_try_insert(Target *target, TupleTableSlot *tuple)
{
	Slice encoded = encode_new_row(target, tuple);
	ErrorContextCallback frame;
	RowId id;

	table_errors_begin(&frame, target->binding->name);

	bool is_taken = target->key.columns.count > 0 && find_encoded_key(target, &id);

	table_errors_end(&frame);
	if (!is_taken)
		insert_new_row(target, tuple, encoded);
	return !is_taken;
}

static bool
changes_identity(Target *target, RowId id, const AttributeList *changed)
{
	for (int i = 0; i < changed->columns.count; i++)
	{
		int column = changed->columns.columns[i];

		if (!is_identity_column(target->latest.version->keys, column))
			continue;
		row_prefetch_read(target->prefetch, &target->latest, target->position, id,
						  &(ColumnList){&column, 1}, target->old_cells);

		const Cell *old = &target->old_cells[column];
		const Cell *new = &target->new_cells[column];

		if (old->is_null != new->is_null || (!old->is_null && !slice_equal(old->bytes, new->bytes)))
			return true;
	}
	return false;
}

/* Completes new_cells from the old row, with the columns that the relation does not declare too. */
static void
keep_unchanged_cells(Target *target, RowId id, const AttributeList *changed)
{
	const TableSchema *schema = target->latest.version->schema;
	ColumnList kept = {MemoryContextAlloc(target->row_memory, (size_t) schema->count * sizeof(int)),
					   0};

	for (int column = META_COLUMN_COUNT; column < schema->count; column++)
	{
		if (schema->fields[column].type.kind == KIND_OTHER)
			ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
					errmsg("cannot change the key or partition of a row, because column \"%s\" has "
						   "an unsupported type",
						   schema->fields[column].name));
		if (!columns_include(&changed->columns, column))
			kept.columns[kept.count++] = column;
	}
	row_prefetch_read(target->prefetch, &target->latest, target->position, id, &kept,
					  target->old_cells);
	for (int i = 0; i < kept.count; i++)
	{
		int column = kept.columns[i];
		const Cell *old = &target->old_cells[column];

		target->buffers[column].size = 0;
		buf_append(&target->buffers[column], old->bytes.data, old->bytes.size);
		target->new_cells[column] = (Cell){buf_slice(&target->buffers[column]), old->is_null};
	}
}

/* The tuple may lack key columns that the statement neither sets nor reads. */
static _Noreturn void
report_duplicate_cells(Target *target, TupleTableSlot *tuple)
{
	for (int i = 0; i < target->key.columns.count; i++)
	{
		int index = target->key.attributes[i] - 1;
		const Codec *codec = &target->binding->attributes[index].codec;

		tuple->tts_values[index] =
			codec->decode(codec, target->new_cells[target->key.columns.columns[i]].bytes);
	}
	target_report_duplicate(target, tuple);
}

/* Other engines can store a key with a null in it, which cannot move. */
static void
require_whole_key(const Target *target)
{
	for (int i = 0; i < target->key.columns.count; i++)
		if (target->new_cells[target->key.columns.columns[i]].is_null)
			ereport(
				ERROR, errcode(ERRCODE_NOT_NULL_VIOLATION),
				errmsg("null value in key column \"%s\" of Hudi table \"%s\"",
					   target->binding->attributes[target->key.attributes[i] - 1].codec.column_name,
					   target->binding->name));
}

/* Returns false, with the old row deleted, if the new key is taken. */
static bool
move_row(Target *target, RowId *id, const AttributeList *changed)
{
	RowId other;

	keep_unchanged_cells(target, *id, changed);
	require_whole_key(target);
	changes_delete(target->latest.changes, target->statement, *id, true);
	if (find_new_key(target, &other))
		return false;
	*id = changes_insert(target->latest.changes, target->statement, buf_slice(&target->encoded_key),
						 target->new_cells);
	return true;
}

/* A log's record needs its key. If that comes with the change, the commit need not read it. */
static const ColumnList *
columns_to_store(Target *target, RowId id, const AttributeList *changed)
{
	const KeyLayout *keys = target->latest.version->keys;
	Slice key;

	if (!keys->config->merge_on_read || keys->unique_by_folder ||
		!version_recall_key(target->latest.version, id, &key))
		return &changed->columns;
	index_key_split(keys, key, target->new_cells);
	target->with_key.count = 0;
	columns_add_all(&target->with_key, &keys->key);
	for (int i = 0; i < changed->columns.count; i++)
		if (!columns_include(&keys->key, changed->columns.columns[i]))
			target->with_key.columns[target->with_key.count++] = changed->columns.columns[i];
	return &target->with_key;
}

void
target_update(Target *target, RowId id, TupleTableSlot *tuple, const AttributeList *changed)
{
	ErrorContextCallback frame;
	bool is_stored = true;

	encode_attributes(target, tuple, changed);
	prepare_change(target, &id);
	table_errors_begin(&frame, target->binding->name);
	if (changed->has_identity && changes_identity(target, id, changed))
		is_stored = move_row(target, &id, changed);
	else
		changes_update(target->latest.changes, target->statement, id,
					   columns_to_store(target, id, changed), target->new_cells);
	table_errors_end(&frame);
	if (!is_stored)
		report_duplicate_cells(target, tuple);
	row_id_to_ctid(id, &tuple->tts_tid);
	target->updated++;
}

void
target_delete(Target *target, RowId id)
{
	prepare_change(target, &id);
	changes_delete(target->latest.changes, target->statement, id, false);
	target->deleted++;
}

static void
read_cells(Target *target, const TableView *view, RowId id, const ColumnList *columns)
{
	ErrorContextCallback frame;

	table_errors_begin(&frame, target->binding->name);
	if (view->version == target->latest.version)
		row_prefetch_read(target->prefetch, view, target->position, id, columns, target->old_cells);
	else
	{
		if (target->seen_reader == NULL)
			target->seen_reader = row_reader_create(target->pool, target->seen.version);
		view_read_row(view, target->seen_reader, id, columns, target->old_cells);
	}
	table_errors_end(&frame);
}

/* A row without a whole key goes by its record key. Any that lack that too share one lock. */
static Slice
read_lock_key(Target *target, RowId seen_id)
{
	const KeyLayout *keys = target->seen.version->keys;
	bool has_key = keys->unique.count > 0;
	Slice noted;

	target->encoded_key.size = 0;
	if (version_recall_key(target->seen.version, seen_id, &noted))
	{
		buf_append(&target->encoded_key, noted.data, noted.size);
		return buf_slice(&target->encoded_key);
	}
	if (has_key)
		read_cells(target, &target->seen, seen_id, &keys->unique);
	for (int i = 0; i < keys->unique.count; i++)
		has_key &= !target->old_cells[keys->unique.columns[i]].is_null;
	if (has_key)
		index_key_append(keys, target->old_cells, &target->encoded_key);
	else
	{
		const Cell *record_key = &target->old_cells[META_RECORD_KEY];

		read_cells(target, &target->seen, seen_id, &(ColumnList){&(int){META_RECORD_KEY}, 1});
		if (!record_key->is_null)
			buf_append(&target->encoded_key, record_key->bytes.data, record_key->bytes.size);
	}
	return buf_slice(&target->encoded_key);
}

void
target_catch_up_on_row(Target *target, RowId seen_id)
{
	if (!write_is_alone(target->write) && (seen_id & ROW_ID_PENDING) == 0)
		write_catch_up_on_key(target->write, read_lock_key(target, seen_id));
	target_keep_up(target, NULL);
}

void
target_lock_row(Target *target, RowId seen_id)
{
	if (write_is_alone(target->write) || (seen_id & ROW_ID_PENDING) != 0)
		target_keep_up(target, NULL);
	else
		lock_key(target, read_lock_key(target, seen_id));
}

void
target_read(Target *target, const TableView *view, RowId id, const AttributeList *list,
			TupleTableSlot *slot)
{
	ExecClearTuple(slot);
	memset(slot->tts_isnull, true, (size_t) slot->tts_tupleDescriptor->natts * sizeof(bool));
	if (list->columns.count > 0)
	{
		MemoryContext caller = MemoryContextSwitchTo(target->row_memory);

		read_cells(target, view, id, &list->columns);
		for (int i = 0; i < list->columns.count; i++)
		{
			int index = list->attributes[i] - 1;
			const Cell *cell = &target->old_cells[list->columns.columns[i]];
			const Codec *codec = &target->binding->attributes[index].codec;

			slot->tts_isnull[index] = cell->is_null;
			if (!cell->is_null)
				slot->tts_values[index] = codec->decode(codec, cell->bytes);
		}
		MemoryContextSwitchTo(caller);
	}
	ExecStoreVirtualTuple(slot);
	slot->tts_tableOid = RelationGetRelid(target->relation);
	row_id_to_ctid(id, &slot->tts_tid);
}

Cell
target_read_cell(Target *target, RowId id, int column)
{
	read_cells(target, &target->latest, id, &(ColumnList){&column, 1});
	return target->old_cells[column];
}
