/* Copies of a plan's tuples. */
#include "postgres.h"

#include "executor/executor.h"
#include "utils/datum.h"
#include "utils/expandeddatum.h"

#include "base/bytes.h"
#include "engine/settings.h"
#include "pg/bridge.h"
#include "pg/tuple_batch.h"

/* A batch of wide rows ends early. */
#define PROBE_BATCH_BYTES MEGABYTE

/* Columns whose Datums are pointers. Until a row is asked for, they are offsets into `pointees`. */
typedef struct PointerColumn
{
	int index;
	int16 length;
} PointerColumn;

struct TupleBatch
{
	PlanState *source;
	bool source_has_ended;
	TupleTableSlot *slot;
	size_t width;
	PointerColumn *pointers;
	int pointer_count;
	ByteBuf values;
	ByteBuf nulls;
	ByteBuf pointees;
};

TupleBatch *
tuple_batch_create(PlanState *source)
{
	TupleBatch *batch = palloc0(sizeof(TupleBatch));
	TupleDesc type = ExecGetResultType(source);
	MemPool *pool = pool_of_context(source->state->es_query_cxt);

	batch->source = source;
	batch->slot =
		ExecStoreAllNullTuple(ExecInitExtraTupleSlot(source->state, type, &TTSOpsVirtual));
	batch->width = (size_t) type->natts;
	batch->pointers = palloc(batch->width * sizeof(PointerColumn));
	for (int i = 0; i < type->natts; i++)
		if (!TupleDescAttr(type, i)->attbyval)
			batch->pointers[batch->pointer_count++] =
				(PointerColumn){i, TupleDescAttr(type, i)->attlen};
	batch->values = buf_new(pool);
	batch->nulls = buf_new(pool);
	batch->pointees = buf_new(pool);
	return batch;
}

void
tuple_batch_clear(TupleBatch *batch)
{
	batch->values.size = batch->nulls.size = batch->pointees.size = 0;
}

/* Numerics vary in size at random, which memcpy() would have to foresee. */
static inline void
copy_value(uint8 *to, const char *from, size_t size)
{
	if (size < 4 || size > 16)
	{
		memcpy(to, from, size);
		return;
	}

	/* Four words, which overlap more or less. */
	size_t second = size / 8 * 4;
	size_t last = size - 4;

	memcpy(to, from, 4);
	memcpy(to + second, from + second, 4);
	memcpy(to + last - second, from + last - second, 4);
	memcpy(to + last, from + last, 4);
}

static size_t
keep_pointee(ByteBuf *pointees, Datum value, int16 length)
{
	size_t offset = pointees->size;
	const char *data = DatumGetPointer(value);

	/* An expanded value lives in memory that its maker will reuse. */
	if (length == -1 && VARATT_IS_EXTERNAL_EXPANDED(data))
	{
		size_t size = EOH_get_flat_size(DatumGetEOHP(value));

		EOH_flatten_into(DatumGetEOHP(value), buf_extend(pointees, MAXALIGN(size)), size);
		return offset;
	}

	size_t size = length == -1 ? VARSIZE_ANY(data) : datumGetSize(value, false, length);

	copy_value(buf_extend(pointees, MAXALIGN(size)), data, size);
	return offset;
}

TupleTableSlot *
tuple_batch_pull(TupleBatch *batch)
{
	TupleTableSlot *tuple = batch->source_has_ended ? NULL : ExecProcNode(batch->source);

	batch->source_has_ended = TupIsNull(tuple);
	if (batch->source_has_ended)
		return NULL;
	slot_getallattrs(tuple);

	Datum *values = (Datum *) buf_extend(&batch->values, batch->width * sizeof(Datum));

	memcpy(values, tuple->tts_values, batch->width * sizeof(Datum));
	memcpy(buf_extend(&batch->nulls, batch->width), tuple->tts_isnull, batch->width);
	for (int i = 0; i < batch->pointer_count; i++)
	{
		PointerColumn pointer = batch->pointers[i];

		if (!tuple->tts_isnull[pointer.index])
			values[pointer.index] =
				keep_pointee(&batch->pointees, tuple->tts_values[pointer.index], pointer.length);
	}
	return tuple;
}

size_t
tuple_batch_bytes(const TupleBatch *batch)
{
	return batch->values.size + batch->nulls.size + batch->pointees.size;
}

bool
tuple_batch_wants_key(const TupleBatch *batch, const TableVersion *version, const Vector *keys)
{
	size_t bytes = tuple_batch_bytes(batch);

	if (keys->count < PROBE_BATCH_ROWS && bytes < PROBE_BATCH_BYTES)
		return true;

	/* The keys that are noted for locks and for logs are only those of the last few rows. */
	return bytes + vector_bytes(keys) < engine_settings.work_memory / 3 && !version->notes_keys &&
		   !version->config->merge_on_read && record_index_prefers_large_batches(version->index);
}

TupleTableSlot *
tuple_batch_get(TupleBatch *batch, uint32 row)
{
	Datum *values = batch->slot->tts_values;
	const Datum *kept = (const Datum *) batch->values.data + row * batch->width;
	Datum base = PointerGetDatum(batch->pointees.data);

	memcpy(values, kept, batch->width * sizeof(Datum));
	memcpy(batch->slot->tts_isnull, batch->nulls.data + row * batch->width, batch->width);

	/* Not from `values`, where a load would stall on the wide stores of memcpy(). */
	for (int i = 0; i < batch->pointer_count; i++)
		values[batch->pointers[i].index] = kept[batch->pointers[i].index] + base;
	return batch->slot;
}
