/* Arrays as lists. An array of several dimensions is a list of lists, all of one length. */
#include "postgres.h"

#include "utils/array.h"
#include "utils/lsyscache.h"

#include "base/nested.h"
#include "pg/types/conversions.h"

typedef struct ArrayCodec
{
	Codec element;
	const Field *field; /* of the elements */
	int dimensions;
	int16 length;
	bool by_value;
	char alignment;
} ArrayCodec;

/* An array's elements in storage order, and its size in each dimension. */
typedef struct Elements
{
	Datum *values;
	bool *nulls;
	int next;
	int sizes[MAXDIM];
} Elements;

Oid
array_element_type(Oid type)
{
	Oid element = get_element_type(type);

	/* int2vector and oidvector have elements too, but count from 0. */
	return OidIsValid(element) && get_array_type(element) == type ? element : InvalidOid;
}

static void
encode_dimension(const ArrayCodec *array, Elements *elements, int dimension, ByteBuf *to)
{
	for (int i = 0; i < elements->sizes[dimension]; i++)
	{
		if (dimension == array->dimensions - 1)
		{
			int position = elements->next++;

			codec_encode_item(&array->element, array->field, elements->values[position],
							  elements->nulls[position], to);
			continue;
		}

		size_t start = nested_begin_item(to);

		encode_dimension(array, elements, dimension + 1, to);
		nested_end_item(to, start);
	}
}

static void
encode_array(const Codec *codec, Datum datum, ByteBuf *to)
{
	const ArrayCodec *array = codec->state;
	ArrayType *value = DatumGetArrayTypeP(datum);
	Elements elements = {0};
	int count;

	if (ARR_NDIM(value) == 0)
		return;
	if (ARR_NDIM(value) != array->dimensions)
		codec_refuse_shape(
			codec, ERRCODE_ARRAY_SUBSCRIPT_ERROR,
			psprintf("a %d-dimensional array", ARR_NDIM(value)),
			psprintf("Its arrays are %d-dimensional. A new column gets as many dimensions as "
					 "its type has pairs of brackets.",
					 array->dimensions));
	for (int i = 0; i < array->dimensions; i++)
	{
		if (ARR_LBOUND(value)[i] != 1)
			codec_refuse_shape(
				codec, ERRCODE_ARRAY_SUBSCRIPT_ERROR,
				psprintf("an array whose subscripts start at %d", ARR_LBOUND(value)[i]),
				"Hudi's arrays have no lower bound. A slice such as a[:] starts at 1.");
		elements.sizes[i] = ARR_DIMS(value)[i];
	}
	deconstruct_array(value, array->element.type, array->length, array->by_value, array->alignment,
					  &elements.values, &elements.nulls, &count);
	encode_dimension(array, &elements, 0, to);
}

static _Noreturn void
refuse_ragged(const Codec *codec)
{
	codec_refuse_stored(
		codec, ERRCODE_ARRAY_SUBSCRIPT_ERROR,
		"Its inner lists are null, empty or of different lengths. Type jsonb can hold it.");
}

/* Sets or checks the size of this dimension and of those within it. */
static void
measure_dimension(const Codec *codec, Slice list, int dimension, int *sizes)
{
	const ArrayCodec *array = codec->state;
	int count = 0;

	for (Cell item; nested_next(&list, &item); count++)
		if (dimension < array->dimensions - 1)
			measure_dimension(codec, item.bytes, dimension + 1, sizes);
	if (count == 0 || (sizes[dimension] != 0 && sizes[dimension] != count))
		refuse_ragged(codec);
	sizes[dimension] = count;
}

static void
decode_dimension(const ArrayCodec *array, Slice list, int dimension, Elements *elements)
{
	for (Cell item; nested_next(&list, &item);)
	{
		if (dimension < array->dimensions - 1)
			decode_dimension(array, item.bytes, dimension + 1, elements);
		else
		{
			elements->nulls[elements->next] = item.is_null;
			elements->values[elements->next++] = codec_decode_item(&array->element, item);
		}
	}
}

static Datum
decode_array(const Codec *codec, Slice stored)
{
	const ArrayCodec *array = codec->state;
	int lower_bounds[MAXDIM] = {1, 1, 1, 1, 1, 1};
	Elements elements = {0};

	if (stored.size == 0)
		return PointerGetDatum(construct_empty_array(array->element.type));
	measure_dimension(codec, stored, 0, elements.sizes);

	size_t count = (size_t) ArrayGetNItems(array->dimensions, elements.sizes);

	elements.values = palloc(count * sizeof(Datum));
	elements.nulls = palloc(count * sizeof(bool));
	decode_dimension(array, stored, 0, &elements);
	return PointerGetDatum(construct_md_array(elements.values, elements.nulls, array->dimensions,
											  elements.sizes, lower_bounds, array->element.type,
											  array->length, array->by_value, array->alignment));
}

/* The dimensions are the levels of lists that lie above something that the element type reads. */
bool
array_codec_init(Codec *codec)
{
	Oid element = array_element_type(codec->base_type);

	if (!OidIsValid(element))
		return false;

	ArrayCodec *array = palloc0(sizeof(ArrayCodec));

	for (ValueType type = codec->stored; type.kind == KIND_LIST && array->dimensions < MAXDIM;)
	{
		array->dimensions++;
		array->field = &type.children[0];
		type = array->field->type;
		array->element = codec_child(codec, NULL, element, codec->base_typmod, type);
		if (codec_init(&array->element))
		{
			get_typlenbyvalalign(element, &array->length, &array->by_value, &array->alignment);
			codec->state = array;
			codec->encode = encode_array;
			codec->decode = decode_array;
			return true;
		}
	}
	return false;
}
