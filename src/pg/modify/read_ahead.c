/* Taking a plan's tuples in batches. */
#include "postgres.h"

#include "utils/memutils.h"

#include "engine/settings.h"
#include "pg/bridge.h"
#include "pg/integer_key.h"
#include "pg/modify/read_ahead.h"
#include "pg/modify/row_fate.h"
#include "pg/tuple_batch.h"

/* How far ahead of its turn a row's place in the change set is fetched into the cache. */
#define PREFETCH_DISTANCE 4

struct ReadAhead
{
	TupleBatch *batch;
	Target *target;
	const Inserter *inserter;
	const Changer *changer;
	bool reads_old_values;
	bool keys_are_final;
	const IntegerKey *integer_key; /* or NULL */
	Vector keys;                   /* of rows to insert */
	ByteBuf seen_ids;              /* of rows to change */
	ByteBuf ids;                   /* the stored row that each tuple is about, or NO_ROW */
	uint64 moves;                  /* the target's, when those were found */
	uint32 count;
	uint32 next;
};

static const IntegerKey *
find_integer_key(const Target *target, const Inserter *inserter)
{
	const KeyLayout *keys = target->latest.version->keys;
	AttrNumber *sources = palloc((size_t) keys->unique.count * sizeof(AttrNumber));

	for (int i = 0; i < keys->unique.count; i++)
		sources[i] =
			inserter->sources[target->binding->attribute_of_column[keys->unique.columns[i]] - 1];
	return integer_key_of(keys, target->binding, sources);
}

ReadAhead *
read_ahead_create(PlanState *source, Target *target, const Inserter *inserter,
				  const Changer *changer, bool reads_old_values)
{
	ReadAhead *ahead = palloc(sizeof(ReadAhead));

	*ahead = (ReadAhead){
		.batch = tuple_batch_create(source),
		.target = target,
		.inserter = inserter,
		.changer = changer,
		.reads_old_values = reads_old_values,
		.keys_are_final = inserter != NULL && !row_writer_alters_inserts(inserter->writer),
		.integer_key = inserter != NULL ? find_integer_key(target, inserter) : NULL,
		.keys = vector_new(target->pool, 0),
		.seen_ids = buf_new(target->pool),
		.ids = buf_new(target->pool),
	};
	return ahead;
}

static void
find_rows(ReadAhead *ahead)
{
	Target *target = ahead->target;
	RowId *ids = (RowId *) ahead->ids.data;
	ErrorContextCallback frame;

	for (uint32 row = 0; ahead->changer != NULL && row < ahead->count; row++)
		ids[row] = row_in_head(target, load_u64(ahead->seen_ids.data + row * sizeof(RowId)));
	table_errors_begin(&frame, target->binding->name);
	view_find_stored_keys(&target->latest, &ahead->keys, ids);
	if (ahead->reads_old_values)
		row_prefetch_expect(target->prefetch, ids, ahead->count);
	table_errors_end(&frame);
	ahead->moves = target->moves;
}

static bool
has_room(const ReadAhead *ahead)
{
	const Target *target = ahead->target;

	if (ahead->reads_old_values)
		return ahead->count < MOST_PREFETCHED_ROWS &&
			   tuple_batch_bytes(ahead->batch) < engine_settings.work_memory / 3;

	/* Each commit of another writer can make us look the whole batch up again. */
	return (ahead->count < PROBE_BATCH_ROWS || write_is_alone(target->write)) &&
		   tuple_batch_wants_key(ahead->batch, target->latest.version, &ahead->keys);
}

static void
add_key(ReadAhead *ahead, TupleTableSlot *tuple)
{
	Target *target = ahead->target;
	Vector *keys = &ahead->keys;

	if (ahead->integer_key != NULL)
		integer_key_append(ahead->integer_key, tuple, keys);
	else
	{
		target_append_key(target, inserter_widen(ahead->inserter, tuple), keys);
		MemoryContextReset(target->row_memory);
	}

	/* The wait for memory then overlaps with making the next tuples. */
	if (!vector_is_null(keys, keys->count - 1))
		changes_prefetch_key(target->latest.changes, vector_value(keys, keys->count - 1));
}

static void
read_batch(ReadAhead *ahead)
{
	Target *target = ahead->target;

	target->probed_key.is_null = true;
	row_prefetch_expect(target->prefetch, NULL, 0);
	tuple_batch_clear(ahead->batch);
	vector_clear(&ahead->keys);
	ahead->ids.size = ahead->seen_ids.size = ahead->count = ahead->next = 0;
	for (TupleTableSlot *tuple; has_room(ahead) && (tuple = tuple_batch_pull(ahead->batch)) != NULL;
		 ahead->count++)
	{
		if (ahead->changer != NULL)
			buf_append(&ahead->seen_ids, &(RowId){changer_row_of(ahead->changer, tuple)},
					   sizeof(RowId));
		else
			add_key(ahead, tuple);
	}
	(void) buf_extend(&ahead->ids, ahead->count * sizeof(RowId));
	target_keep_up(target, NULL);
	find_rows(ahead);
}

TupleTableSlot *
read_ahead_next(ReadAhead *ahead)
{
	Target *target = ahead->target;

	if (ahead->next == ahead->count)
		read_batch(ahead);
	else if (unlikely(ahead->moves != target->moves))
		find_rows(ahead);
	if (ahead->count == 0)
		return NULL;

	const RowId *ids = (const RowId *) ahead->ids.data;
	uint32 row = target->position = ahead->next++;

	if (row + PREFETCH_DISTANCE < ahead->count)
		changes_prefetch(target->latest.changes, ids[row + PREFETCH_DISTANCE]);
	if (ahead->keys_are_final)
	{
		target->probed_key = vector_cell(&ahead->keys, row);
		target->probed_row = ids[row];
	}
	return tuple_batch_get(ahead->batch, row);
}
