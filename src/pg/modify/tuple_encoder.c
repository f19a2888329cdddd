/* From a tuple's values straight to the bytes that a change set keeps. */
#include "postgres.h"

#include "engine/changes/row_encoding.h"
#include "pg/modify/tuple_encoder.h"
#include "pg/types/decimal.h"

typedef struct EncodedColumn
{
	int column;
	int index; /* in the tuple; -1 for a null */
	StoredForm form;
	const Codec *codec;
} EncodedColumn;

struct TupleEncoder
{
	EncodedColumn *columns;
	int count;
	ByteBuf bytes;
};

TupleEncoder *
tuple_encoder_create(MemPool *pool, const TableBinding *binding, const ColumnList *columns,
					 const AttrNumber *sources)
{
	TupleEncoder *encoder = POOL_NEW(pool, TupleEncoder);

	*encoder = (TupleEncoder){POOL_ARRAY(pool, EncodedColumn, (size_t) columns->count),
							  columns->count, buf_new(pool)};
	for (int i = 0; i < columns->count; i++)
	{
		EncodedColumn *to = &encoder->columns[i];

		*to = (EncodedColumn){.column = columns->columns[i], .index = sources[i] - 1};
		if (sources[i] == InvalidAttrNumber)
			continue;
		to->codec = &binding->attributes[binding->attribute_of_column[to->column] - 1].codec;
		to->form = to->codec->form;
	}
	return encoder;
}

/* Keeps room for a word of each column, so that the quick forms need not ask. */
static inline uint8 *
make_room(TupleEncoder *encoder)
{
	return buf_reserve(&encoder->bytes, (size_t) encoder->count * sizeof(uint64));
}

/* Returns where the next value goes, in a buffer that may have moved. */
static pg_noinline uint8 *
encode_by_codec(TupleEncoder *encoder, const Codec *codec, Datum value, const uint8 *at)
{
	ByteBuf *bytes = &encoder->bytes;
	size_t start = bytes->size = (size_t) (at - bytes->data);

	if (codec->width == 0)
		(void) buf_extend(bytes, sizeof(uint32));
	codec->encode(codec, value, bytes);
	if (codec->width == 0)
		store_u32(bytes->data + start, (uint32) (bytes->size - start - sizeof(uint32)));
	return make_room(encoder);
}

Slice
tuple_encode(TupleEncoder *encoder, const TupleTableSlot *tuple)
{
	const EncodedColumn *columns = encoder->columns;
	const Datum *values = tuple->tts_values;
	const bool *nulls = tuple->tts_isnull;
	int count = encoder->count;

	encoder->bytes.size = 0;
	row_set_column_count(buf_extend(&encoder->bytes, row_tag_offset(count)), count);

	uint8 *at = make_room(encoder);
	uint8 *start = encoder->bytes.data;

	for (int i = 0; i < count; i++)
	{
		EncodedColumn column = columns[i];
		bool is_null = column.index < 0 || nulls[column.index];

		row_set_tag(start, i, column.column, is_null);
		if (is_null)
			continue;

		Datum value = values[column.index];
		uint64 word = value;

		if (column.form == FORM_OTHER ||
			(column.form == FORM_DECIMAL && !decimal_try_word(column.codec, value, &word)))
		{
			at = encode_by_codec(encoder, column.codec, value, at);
			start = encoder->bytes.data;
			continue;
		}
		store_u64(at, word);
		at += column.codec->width;
	}
	return slice_of(start, (size_t) (at - start));
}
