/* Changing a table's schema within a transaction. */
#include "engine/changes/evolve.h"

#include "base/value_convert.h"

bool
schema_extends(const TableSchema *newer, const TableSchema *older)
{
	if (newer->count < older->count)
		return false;
	for (int column = 0; column < older->count; column++)
		if (strcmp(newer->fields[column].name, older->fields[column].name) != 0 ||
			!value_type_equal(newer->fields[column].type, older->fields[column].type))
			return false;
	return true;
}

TableVersion *
version_evolved(MemPool *pool, TableVersion *base, const TableSchema *schema, const int *origins)
{
	TableVersion *version = version_create(pool);
	MemPool *own = version->pool;
	TableSchema *copy = schema_parse(own, schema->avro, base->config->location);
	bool *is_new = POOL_ARRAY(own, bool, copy->count);

	for (int column = 0; column < copy->count; column++)
		is_new[column] = origins[column] < 0 ||
						 (base->schema->is_new != NULL && base->schema->is_new[origins[column]]);
	copy->is_new = is_new;
	version_retain(own, base);
	*version = *base;
	version->pool = own;
	version->references = 1;
	version->schema = copy;
	version->keys = key_layout_create(own, base->config, copy);
	version_index_follow_schema(version);
	return version;
}

typedef struct Carrier
{
	const ChangeSet *from;
	ChangeSet *to;
	uint32_t statement;
	int *destinations; /* by the old schema; -1 for a column that is dropped */
	int *old_columns;
	Cell *old_row;
	ColumnList columns;
	Cell *row;
	ByteBuf *converted;
	ByteBuf key;
} Carrier;

/* Sets `columns` and their cells. An added column stays null. */
static void
convert_change(Carrier *carrier, const RowChange *change)
{
	const Field *old_fields = changes_base(carrier->from)->schema->fields;
	const Field *fields = changes_base(carrier->to)->schema->fields;
	int count = changes_decode(carrier->from, change, carrier->old_columns, carrier->old_row);

	carrier->columns.count = 0;
	for (int i = 0; i < count; i++)
	{
		int origin = carrier->old_columns[i];
		int column = carrier->destinations[origin];
		Cell cell = carrier->old_row[origin];

		if (column < 0)
			continue;
		if (!cell.is_null && !value_type_same_bytes(old_fields[origin].type, fields[column].type))
		{
			carrier->converted[column].size = 0;
			value_convert(old_fields[origin].type, fields[column].type, cell.bytes,
						  &carrier->converted[column]);
			cell.bytes = buf_slice(&carrier->converted[column]);
		}
		carrier->row[column] = cell;
		carrier->columns.columns[carrier->columns.count++] = column;
	}
}

static void
carry_changes(Carrier *carrier, ChangeCursor *cursor)
{
	RowId id;
	RowChange change;

	while (change_cursor_next(cursor, &id, &change))
	{
		bool is_pending = (id & ROW_ID_PENDING) != 0;

		check_cancel();
		convert_change(carrier, &change);
		if (change.kind == CHANGE_DELETE)
		{
			if (!is_pending)
				changes_delete(carrier->to, carrier->statement, id,
							   changes_moved_rows(carrier->from));
		}
		else if (!is_pending)
			changes_update(carrier->to, carrier->statement, id, &carrier->columns, carrier->row);
		else
		{
			carrier->key.size = 0;
			index_key_append(changes_base(carrier->to)->keys, carrier->row, &carrier->key);
			(void) changes_insert(carrier->to, carrier->statement, buf_slice(&carrier->key),
								  carrier->row);
		}
	}
}

void
changes_carry_over(MemPool *pool, const ChangeSet *from, ChangeSet *to, const int *origins,
				   uint32_t command)
{
	int old_count = changes_base(from)->schema->count;
	int count = changes_base(to)->schema->count;
	ChangeCursor *cursor = change_cursor_create(pool, from);
	Carrier carrier = {.from = from,
					   .to = to,
					   .statement = changes_begin_statement(to, command),
					   .destinations = POOL_ARRAY(pool, int, old_count),
					   .old_columns = POOL_ARRAY(pool, int, old_count),
					   .old_row = POOL_ARRAY(pool, Cell, old_count),
					   .columns.columns = POOL_ARRAY(pool, int, count),
					   .row = POOL_ARRAY(pool, Cell, count),
					   .converted = POOL_ARRAY(pool, ByteBuf, count),
					   .key = buf_new(pool)};

	for (int origin = 0; origin < old_count; origin++)
		carrier.destinations[origin] = -1;
	for (int column = 0; column < count; column++)
	{
		if (origins[column] >= 0)
			carrier.destinations[origins[column]] = column;
		carrier.row[column].is_null = true;
		carrier.converted[column] = buf_new(pool);
	}
	for (uint32_t group = 0; group < changes_base(from)->group_count; group++)
	{
		if (changes_group_is_dropped(from, group, ALL_COMMANDS))
			changes_drop_group(to, carrier.statement, group);
		change_cursor_seek_group(cursor, group);
		carry_changes(&carrier, cursor);
	}
	for (size_t run = 0; run < changes_pending_run_count(from); run++)
	{
		change_cursor_seek_run(cursor, run);
		carry_changes(&carrier, cursor);
	}
}

static void
add_name(MemPool *pool, NameList *names, const char *name)
{
	*POOL_PUSH(pool, names->names, names->count) = pool_strdup(pool, name);
}

void
evolved_columns_add(MemPool *pool, NameList *names, const TableSchema *older,
					const TableSchema *newer, const int *origins)
{
	for (int column = 0; column < older->count; column++)
		if (schema_find(newer, older->fields[column].name) < 0)
			add_name(pool, names, older->fields[column].name);
	for (int column = 0; column < newer->count; column++)
		if (origins[column] < 0 ||
			!value_type_equal(older->fields[origins[column]].type, newer->fields[column].type))
			add_name(pool, names, newer->fields[column].name);
}
