/* Avro values as json-c objects. */
#include "avro/json_datum.h"

#include <limits.h>

#include "base/size_limits.h"

/* About what json-c allocates. */
#define VALUE_BYTES 64
#define ARRAY_BYTES 320
#define OBJECT_BYTES 768

/* Where a value goes as soon as it is made, so that it has an owner if reading then fails. */
typedef struct Place
{
	struct json_object *parent;
	const char *key; /* NULL if the parent is an array */
	AvroBudget *budget;
} Place;

static void read_value(MemPool *pool, AvroReader *reader, const AvroSchema *type, Place place);

AvroBudget
avro_budget(Slice stored, const char *source)
{
	return (AvroBudget){source, AVRO_FREE_MEMORY + (uint64_t) stored.size * AVRO_MEMORY_PER_BYTE,
						0};
}

void
avro_budget_spend(AvroBudget *budget, uint64_t bytes)
{
	budget->spent += bytes;
	require_within_limit(budget->source, "bytes of Avro once it is decoded", budget->spent,
						 budget->limit);
}

static struct json_object *
put(Place place, struct json_object *value)
{
	return place.key != NULL ? jsonc_set(place.parent, place.key, value)
							 : jsonc_push(place.parent, value);
}

static void
put_null(Place place)
{
	if (place.key != NULL)
		jsonc_set_text(place.parent, place.key, NULL);
	else if (json_object_array_add(place.parent, NULL) != 0)
		fail(SQLSTATE_OUT_OF_MEMORY, "out of memory while reading Avro");
}

static struct json_object *
new_string(const AvroReader *reader, Place place, Slice bytes)
{
	avro_budget_spend(place.budget, bytes.size);
	if (bytes.size >= INT_MAX)
		fail_damaged(reader->source, "an Avro string has %zu bytes", bytes.size);
	return json_object_new_string_len(bytes.size > 0 ? (const char *) bytes.data : "",
									  (int) bytes.size);
}

static const char *
read_map_key(MemPool *pool, AvroReader *reader)
{
	Slice key = avro_read_bytes(reader);

	if (memchr(key.data, '\0', key.size) != NULL)
		fail_damaged(reader->source, "a key of an Avro map has a zero character");
	return pool_strndup(pool, key.data, key.size);
}

static void
read_nested(MemPool *pool, AvroReader *reader, const AvroSchema *type, Place place)
{
	avro_budget_spend(place.budget, type->kind == AVRO_ARRAY ? ARRAY_BYTES : OBJECT_BYTES);

	struct json_object *json =
		put(place, type->kind == AVRO_ARRAY ? json_object_new_array() : json_object_new_object());

	avro_enter(reader);
	for (size_t i = 0; i < type->member_count; i++)
		read_value(pool, reader, type->members[i].type,
				   (Place){json, type->members[i].name, place.budget});
	for (uint64_t left = 0; type->kind != AVRO_RECORD && avro_next_item(reader, &left);)
	{
		const char *key = type->kind == AVRO_MAP ? read_map_key(pool, reader) : NULL;

		read_value(pool, reader, type->items, (Place){json, key, place.budget});
	}
	avro_leave(reader);
}

static void
read_value(MemPool *pool, AvroReader *reader, const AvroSchema *type, Place place)
{
	float narrow;
	double wide;

	if (type->kind != AVRO_UNION)
		avro_budget_spend(place.budget, VALUE_BYTES + (place.key != NULL ? strlen(place.key) : 0));
	switch (type->kind)
	{
		case AVRO_NULL:
			put_null(place);
			break;
		case AVRO_BOOLEAN:
			put(place, json_object_new_boolean(avro_read_boolean(reader)));
			break;
		case AVRO_INT:
			put(place, json_object_new_int64(avro_read_int(reader)));
			break;
		case AVRO_LONG:
			put(place, json_object_new_int64(avro_read_long(reader)));
			break;
		case AVRO_FLOAT:
			memcpy(&narrow, avro_read_fixed(reader, sizeof(narrow)).data, sizeof(narrow));
			put(place, json_object_new_double(narrow));
			break;
		case AVRO_DOUBLE:
			memcpy(&wide, avro_read_fixed(reader, sizeof(wide)).data, sizeof(wide));
			put(place, json_object_new_double(wide));
			break;
		case AVRO_BYTES:
		case AVRO_STRING:
			put(place, new_string(reader, place, avro_read_bytes(reader)));
			break;
		case AVRO_FIXED:
			put(place, new_string(reader, place, avro_read_fixed(reader, type->size)));
			break;
		case AVRO_ENUM:
			put(place,
				new_string(reader, place, slice_of_text(avro_read_member(reader, type)->name)));
			break;
		case AVRO_UNION:
			read_value(pool, reader, avro_read_member(reader, type)->type, place);
			break;
		case AVRO_RECORD:
		case AVRO_ARRAY:
		case AVRO_MAP:
			read_nested(pool, reader, type, place);
			break;
	}
}

void
avro_json_read(MemPool *pool, AvroReader *reader, const AvroSchema *type, struct json_object *array,
			   AvroBudget *budget)
{
	read_value(pool, reader, type, (Place){.parent = array, .budget = budget});
}

static Slice
string_bytes(struct json_object *value)
{
	return slice_of(json_object_get_string(value), (size_t) json_object_get_string_len(value));
}

static bool suits(const AvroSchema *type, struct json_object *value);

/* The first symbol or branch that the value can be, or member_count. */
static size_t
find_member(const AvroSchema *type, struct json_object *value)
{
	size_t i = 0;

	while (i < type->member_count &&
		   !(type->kind == AVRO_UNION
				 ? suits(type->members[i].type, value)
				 : slice_equal(slice_of_text(type->members[i].name), string_bytes(value))))
		i++;
	return i;
}

/* Judged by the outermost level alone. */
static bool
suits(const AvroSchema *type, struct json_object *value)
{
	json_type is = json_object_get_type(value);

	switch (type->kind)
	{
		case AVRO_NULL:
			return is == json_type_null;
		case AVRO_BOOLEAN:
			return is == json_type_boolean;
		case AVRO_INT:
			return is == json_type_int &&
				   json_object_get_int(value) == json_object_get_int64(value);
		case AVRO_LONG:
			return is == json_type_int;
		case AVRO_FLOAT:
		case AVRO_DOUBLE:
			return is == json_type_int || is == json_type_double;
		case AVRO_BYTES:
		case AVRO_STRING:
			return is == json_type_string;
		case AVRO_FIXED:
			return is == json_type_string && string_bytes(value).size == type->size;
		case AVRO_ENUM:
			return is == json_type_string && find_member(type, value) < type->member_count;
		case AVRO_UNION:
			return find_member(type, value) < type->member_count;
		case AVRO_ARRAY:
			return is == json_type_array;
		default:
			return is == json_type_object;
	}
}

static void write_value(const AvroSchema *type, struct json_object *value, const char *field,
						ByteBuf *to);

static void
write_record(const AvroSchema *type, struct json_object *record, ByteBuf *to)
{
	for (size_t i = 0; i < type->member_count; i++)
	{
		const AvroMember *field = &type->members[i];
		struct json_object *value;

		if (!json_object_object_get_ex(record, field->name, &value))
			value = field->default_value;
		write_value(field->type, value, field->name, to);
	}
}

static void
write_items(const AvroSchema *type, struct json_object *items, const char *field, ByteBuf *to)
{
	size_t count = type->kind == AVRO_MAP ? (size_t) json_object_object_length(items)
										  : json_object_array_length(items);

	if (count > 0)
		avro_write_long(to, (int64_t) count);
	if (type->kind == AVRO_MAP)
	{
		json_object_object_foreach(items, key, value)
		{
			avro_write_bytes(to, slice_of_text(key));
			write_value(type->items, value, field, to);
		}
	}
	else
		for (size_t i = 0; i < count; i++)
			write_value(type->items, json_object_array_get_idx(items, i), field, to);
	avro_write_long(to, 0);
}

static void
write_value(const AvroSchema *type, struct json_object *value, const char *field, ByteBuf *to)
{
	if (!suits(type, value))
		fail(SQLSTATE_INTERNAL, "a JSON %s does not suit Avro field \"%s\"",
			 json_type_to_name(json_object_get_type(value)), field);
	switch (type->kind)
	{
		case AVRO_NULL:
			break;
		case AVRO_BOOLEAN:
			buf_append_byte(to, json_object_get_boolean(value) != 0);
			break;
		case AVRO_INT:
		case AVRO_LONG:
			avro_write_long(to, json_object_get_int64(value));
			break;
		case AVRO_FLOAT:
			buf_append(to, &(float){(float) json_object_get_double(value)}, sizeof(float));
			break;
		case AVRO_DOUBLE:
			buf_append(to, &(double){json_object_get_double(value)}, sizeof(double));
			break;
		case AVRO_BYTES:
		case AVRO_STRING:
			avro_write_bytes(to, string_bytes(value));
			break;
		case AVRO_FIXED:
			buf_append(to, json_object_get_string(value), type->size);
			break;
		case AVRO_ENUM:
		case AVRO_UNION:
			avro_write_long(to, (int64_t) find_member(type, value));
			if (type->kind == AVRO_UNION)
				write_value(type->members[find_member(type, value)].type, value, field, to);
			break;
		case AVRO_RECORD:
			write_record(type, value, to);
			break;
		case AVRO_ARRAY:
		case AVRO_MAP:
			write_items(type, value, field, to);
			break;
	}
}

void
avro_json_write(const AvroSchema *type, struct json_object *value, ByteBuf *to)
{
	write_value(type, value, "", to);
}
