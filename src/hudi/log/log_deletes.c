/*
 * A delete block holds a version, a size and one Avro HoodieDeleteRecordList: an array of a key, a
 * partition path and an ordering value, each of which may be null. The value is a union of records
 * of one field, which are encoded as that field alone.
 */
#include "hudi/log/log_deletes.h"

#include "avro/value.h"
#include "base/nested.h"
#include "base/value_convert.h"

#define AVRO_VERSION 3

/* Records do not state their size, so this much is kept in view. */
#define LARGEST_RECORD MEGABYTE

#define WRAPPED_DECIMAL_SCALE 15

/* Hudi takes a greater number in a column of milliseconds for microseconds. */
#define LATEST_MILLISECOND 9999999999999

typedef struct Wrapper
{
	AvroKind stored;
	ValueKind kind;
} Wrapper;

/* The union's branches. Within an array, the last is another date, and otherwise the array. */
static const Wrapper wrappers[] = {
	{AVRO_NULL, KIND_OTHER},    {AVRO_BOOLEAN, KIND_BOOLEAN}, {AVRO_INT, KIND_INT32},
	{AVRO_LONG, KIND_INT64},    {AVRO_FLOAT, KIND_FLOAT},     {AVRO_DOUBLE, KIND_DOUBLE},
	{AVRO_BYTES, KIND_BINARY},  {AVRO_STRING, KIND_STRING},   {AVRO_INT, KIND_DATE},
	{AVRO_BYTES, KIND_DECIMAL}, {AVRO_LONG, KIND_TIME},       {AVRO_LONG, KIND_TIMESTAMPTZ},
	{AVRO_INT, KIND_DATE}};

#define ARRAY_WRAPPER (&wrappers[COUNT_OF(wrappers) - 1])

struct LogDeletes
{
	LogStream *content;
	const char *path;
	const ValueType *types;
	int type_count;
	uint64_t left_in_block;

	/* Of the current record. */
	AvroReader reader;
	ByteBuf wrapped;
	ByteBuf ordering;
	int value_count;
	bool is_comparable;
};

LogDeletes *
log_deletes_open(MemPool *pool, OpenLogBlock *block, const ValueType *ordering_types,
				 int ordering_count)
{
	LogDeletes *deletes = POOL_NEW(pool, LogDeletes);
	uint32_t version = log_stream_int(&block->content);

	if (version != AVRO_VERSION)
		fail_with_hint(SQLSTATE_NOT_SUPPORTED, "Compact the table with another engine.",
					   "log file \"%s\" has a delete block of version %u%s, which is not supported",
					   block->path, version,
					   version < AVRO_VERSION ? " (Kryo serialization, from before Hudi 0.14)"
											  : "");

	uint32_t size = log_stream_int(&block->content);

	if (size != log_stream_left(&block->content))
		fail_damaged(block->path, "a delete block's list does not fill it");
	*deletes = (LogDeletes){.content = &block->content,
							.path = block->path,
							.types = ordering_types,
							.type_count = ordering_count,
							.wrapped = buf_new(pool),
							.ordering = buf_new(pool)};
	return deletes;
}

static size_t
read_branch(AvroReader *reader, size_t count)
{
	int64_t branch = avro_read_long(reader);

	if ((uint64_t) branch >= count)
		fail_damaged(reader->source, "a delete record has a value of unknown type");
	return (size_t) branch;
}

/* Of a union of null and one other type. */
static bool
read_is_present(AvroReader *reader)
{
	return read_branch(reader, 2) == 1;
}

static bool
convert_decimal(Slice value, ValueType to, ByteBuf *result)
{
	__int128 number = decimal_load(value);
	uint32_t width = value_width(to);

	for (int scale = WRAPPED_DECIMAL_SCALE; scale > to.scale; scale--, number /= 10)
		if (number % 10 != 0)
			return false;

	for (int scale = WRAPPED_DECIMAL_SCALE; scale < to.scale; scale++)
		if (__builtin_mul_overflow(number, 10, &number))
			return false;

	uint8_t *stored = buf_extend(result, width);

	decimal_store(stored, width, number);
	return decimal_load(slice_of(stored, width)) == number;
}

/* Writers wrap dates and times as such, or as the numbers that hold them. */
static bool
convert_value(ValueType from, Slice value, ValueType to, ByteBuf *result)
{
	bool is_time = to.kind == KIND_TIMESTAMP || to.kind == KIND_TIMESTAMPTZ || to.kind == KIND_TIME;

	if (from.kind == KIND_DECIMAL)
		return to.kind == KIND_DECIMAL && convert_decimal(value, to, result);
	if (from.kind == KIND_INT64 && is_time)
	{
		int64_t number = (int64_t) load_u64(value.data);

		if (to.precision == MILLISECOND_PRECISION && number <= LATEST_MILLISECOND &&
			number >= INT64_MIN / 1000)
			number *= 1000;
		buf_append(result, &number, sizeof(number));
		return true;
	}
	if (from.kind == KIND_INT32 && to.kind == KIND_DATE)
		from = to;

	/* Numbers do not order as their text does. */
	if (!value_type_converts(from, to) || (value_width(to) == 0 && value_width(from) != 0))
		return false;
	value_convert(from, to, value, result);
	return true;
}

static void
read_wrapped(LogDeletes *deletes, const Wrapper *wrapper)
{
	ValueType from = wrapper->kind == KIND_DECIMAL
						 ? decimal_type(MAX_DECIMAL_PRECISION, WRAPPED_DECIMAL_SCALE)
						 : (ValueType){.kind = wrapper->kind};
	int field = deletes->value_count++;

	deletes->wrapped.size = 0;

	bool is_null = !avro_read_value(&deletes->reader, &(AvroSchema){.kind = wrapper->stored}, from,
									&deletes->wrapped);
	Slice value = buf_slice(&deletes->wrapped);

	/* An int 0 is also what Hudi makes of a null field. */
	if (is_null || (from.kind == KIND_INT32 && load_u32(value.data) == 0))
		nested_append_null(&deletes->ordering);
	else if (field < deletes->type_count)
	{
		size_t start = nested_begin_item(&deletes->ordering);

		if (!convert_value(from, value, deletes->types[field], &deletes->ordering))
			deletes->is_comparable = false;
		nested_end_item(&deletes->ordering, start);
	}
}

static Slice
read_ordering(LogDeletes *deletes)
{
	AvroReader *reader = &deletes->reader;
	const Wrapper *wrapper = &wrappers[read_branch(reader, COUNT_OF(wrappers))];

	deletes->ordering.size = 0;
	deletes->value_count = 0;
	deletes->is_comparable = true;
	if (wrapper != ARRAY_WRAPPER)
		read_wrapped(deletes, wrapper);
	else if (read_is_present(reader))
		for (uint64_t left = 0; avro_next_item(reader, &left);)
			read_wrapped(deletes, &wrappers[read_branch(reader, COUNT_OF(wrappers))]);
	if (!deletes->is_comparable || deletes->value_count != deletes->type_count ||
		(deletes->value_count == 1 && load_u32(deletes->ordering.data) == NULL_ITEM))
		deletes->ordering.size = 0;
	return buf_slice(&deletes->ordering);
}

bool
log_deletes_next(LogDeletes *deletes, LogDelete *record)
{
	Slice view = log_stream_peek(deletes->content, LARGEST_RECORD);
	AvroReader *reader = &deletes->reader;

	*reader = avro_reader(view, deletes->path);
	if (!avro_next_item(reader, &deletes->left_in_block))
	{
		avro_require_end(reader);
		return false;
	}
	if (!read_is_present(reader))
		fail_damaged(deletes->path, "a delete record has no key");
	record->key = avro_read_bytes(reader);
	if (read_is_present(reader))
		(void) avro_read_bytes(reader);
	record->ordering = read_ordering(deletes);
	log_stream_skip(deletes->content, view.size - reader->rest.size);
	return true;
}
