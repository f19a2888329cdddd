/* Avro's binary encoding. */
#include "avro/binary.h"

#include "base/size_limits.h"

#define STEPS_PER_BYTE 100
#define FREE_STEPS 65536

AvroReader
avro_reader(Slice bytes, const char *source)
{
	return (AvroReader){.rest = bytes,
						.source = source,
						.steps_left = FREE_STEPS + (uint64_t) bytes.size * STEPS_PER_BYTE};
}

Slice
avro_read_fixed(AvroReader *reader, size_t size)
{
	Slice rest = reader->rest;

	if (size > rest.size)
		fail_damaged(reader->source, "an Avro value ends too early");
	if (size > 0)
		reader->rest = slice_of(rest.data + size, rest.size - size);
	return slice_of(rest.data, size);
}

bool
avro_read_boolean(AvroReader *reader)
{
	uint8_t byte = avro_read_fixed(reader, 1).data[0];

	if (byte > 1)
		fail_damaged(reader->source, "an Avro boolean is %u", byte);
	return byte == 1;
}

int64_t
avro_read_long(AvroReader *reader)
{
	uint64_t zigzag = 0;

	for (int shift = 0; shift < 64; shift += 7)
	{
		uint8_t byte = avro_read_fixed(reader, 1).data[0];

		zigzag |= (uint64_t) (byte & 0x7f) << shift;
		if (byte < (shift == 63 ? 2 : 0x80))
			return (int64_t) ((zigzag >> 1) ^ -(zigzag & 1));
	}
	fail_damaged(reader->source, "an Avro number is too long");
}

int32_t
avro_read_int(AvroReader *reader)
{
	int64_t number = avro_read_long(reader);

	if (number < INT32_MIN || number > INT32_MAX)
		fail_damaged(reader->source, "an Avro int is out of range");
	return (int32_t) number;
}

Slice
avro_read_bytes(AvroReader *reader)
{
	/* A negative size turns into one that no input has. */
	return avro_read_fixed(reader, (size_t) avro_read_long(reader));
}

const AvroMember *
avro_read_member(AvroReader *reader, const AvroSchema *type)
{
	int64_t position = avro_read_long(reader);

	if ((uint64_t) position >= type->member_count)
		fail_damaged(reader->source, "an Avro %s has no member %lld",
					 type->kind == AVRO_ENUM ? "enum" : "union", (long long) position);
	return &type->members[position];
}

static void
take_step(AvroReader *reader)
{
	if (reader->steps_left-- == 0)
		fail_damaged(reader->source, "an Avro value has too many empty parts");
}

bool
avro_next_item(AvroReader *reader, uint64_t *left_in_block)
{
	if (*left_in_block == 0)
	{
		int64_t count = avro_read_long(reader);

		if (count == 0)
			return false;

		/* A negative count is followed by the block's size. */
		if (count < 0)
			(void) avro_read_long(reader);
		*left_in_block = count < 0 ? -(uint64_t) count : (uint64_t) count;
	}
	take_step(reader);
	(*left_in_block)--;
	return true;
}

void
avro_enter(AvroReader *reader)
{
	take_step(reader);
	if (++reader->depth > MAX_AVRO_DEPTH)
		fail_over_limit(reader->source, "levels in an Avro value", MAX_AVRO_DEPTH);
}

void
avro_leave(AvroReader *reader)
{
	reader->depth--;
}

static void
skip_nested(AvroReader *reader, const AvroSchema *type)
{
	avro_enter(reader);
	for (size_t i = 0; i < type->member_count; i++)
		avro_skip(reader, type->members[i].type);
	for (uint64_t left = 0; type->kind != AVRO_RECORD && avro_next_item(reader, &left);)
	{
		if (type->kind == AVRO_MAP)
			(void) avro_read_bytes(reader);
		avro_skip(reader, type->items);
	}
	avro_leave(reader);
}

void
avro_skip(AvroReader *reader, const AvroSchema *type)
{
	switch (type->kind)
	{
		case AVRO_NULL:
			break;
		case AVRO_BOOLEAN:
		case AVRO_INT:
		case AVRO_LONG:
		case AVRO_ENUM:
			(void) avro_read_long(reader);
			break;
		case AVRO_FLOAT:
			(void) avro_read_fixed(reader, sizeof(float));
			break;
		case AVRO_DOUBLE:
			(void) avro_read_fixed(reader, sizeof(double));
			break;
		case AVRO_BYTES:
		case AVRO_STRING:
			(void) avro_read_bytes(reader);
			break;
		case AVRO_FIXED:
			(void) avro_read_fixed(reader, type->size);
			break;
		case AVRO_UNION:
			avro_skip(reader, avro_read_member(reader, type)->type);
			break;
		case AVRO_RECORD:
		case AVRO_ARRAY:
		case AVRO_MAP:
			skip_nested(reader, type);
			break;
	}
}

void
avro_require_end(const AvroReader *reader)
{
	if (reader->rest.size > 0)
		fail_damaged(reader->source, "%zu bytes follow an Avro value", reader->rest.size);
}

void
avro_write_long(ByteBuf *to, int64_t number)
{
	uint64_t zigzag = ((uint64_t) number << 1) ^ (number < 0 ? UINT64_MAX : 0);

	for (; zigzag >= 0x80; zigzag >>= 7)
		buf_append_byte(to, (uint8_t) (zigzag | 0x80));
	buf_append_byte(to, (uint8_t) zigzag);
}

void
avro_write_bytes(ByteBuf *to, Slice bytes)
{
	avro_write_long(to, (int64_t) bytes.size);
	buf_append(to, bytes.data, bytes.size);
}
