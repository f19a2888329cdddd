/* Reading an HFile, as HBase's writer and Hudi's own make it. */
#include "hudi/hfile/hfile_reader.h"

#include <inttypes.h>

#include "base/big_endian.h"
#include "base/size_limits.h"
#include "hudi/hfile/format.h"
#include "storage/storage.h"

/* Most logs are no larger, and then take one read. */
#define TAIL_BYTES (32 * KILOBYTE)

/* HBase adds a level for every thousand blocks or so. */
#define MOST_INDEX_LEVELS 8

typedef struct BlockPlace
{
	uint64_t offset;
	uint32_t size;
	Slice first_key; /* or a lesser one that is still past the block before */
} BlockPlace;

typedef struct BlockPlaces
{
	BlockPlace *places;
	size_t count;
} BlockPlaces;

typedef struct InfoEntry
{
	Slice name;
	Slice value;
} InfoEntry;

struct HFileReader
{
	MemPool *pool;
	HFileWork *work;
	const char *path;
	uint64_t start;
	uint64_t size;
	ByteBuf tail;
	uint64_t trailer[TRAILER_FIELD_COUNT];
	BlockPlaces index;
	InfoEntry *info;
	size_t info_count;
	bool cells_end_in_stamp;

	ByteBuf stored;
	ByteBuf decoded;
	size_t block; /* that `body` holds, or SIZE_MAX */
	Slice body;
	Slice rest; /* of the body, after `cell` */
	HFileCell cell;
	bool has_cell;
};

static Slice
take(const HFileReader *reader, Slice *rest, uint64_t size)
{
	if (size > rest->size)
		fail_damaged(reader->path, "a part of an HFile runs past its end");

	Slice taken = slice_of(rest->data, size);

	*rest = slice_of(rest->data + size, rest->size - size);
	return taken;
}

static uint64_t
take_big_endian(const HFileReader *reader, Slice *rest, size_t size)
{
	Slice bytes = take(reader, rest, size);
	uint64_t number = 0;

	for (size_t i = 0; i < size; i++)
		number = number << 8 | bytes.data[i];
	return number;
}

static uint64_t
take_varint(const HFileReader *reader, Slice *rest)
{
	uint64_t number = 0;

	for (int shift = 0; shift < 64; shift += 7)
	{
		uint8_t byte = take(reader, rest, 1).data[0];

		number |= (uint64_t) (byte & 0x7f) << shift;
		if (byte < 0x80)
			return number;
	}
	fail_damaged(reader->path, "a number in an HFile is too long");
}

/* Hadoop's form: one byte, or else a byte that counts those that follow. */
static uint64_t
take_hadoop_length(const HFileReader *reader, Slice *rest)
{
	uint8_t first = take(reader, rest, 1).data[0];

	if (first < 0x80)
		return first;
	if (first < 0x88 || first > 0x8f)
		fail_damaged(reader->path, "a key in an HFile's index has a negative length");
	return take_big_endian(reader, rest, 0x90U - first);
}

typedef struct ProtoField
{
	uint64_t number;
	uint64_t value;
	Slice bytes;
} ProtoField;

static ProtoField
take_field(const HFileReader *reader, Slice *rest)
{
	uint64_t tag = take_varint(reader, rest);
	uint64_t wire = tag & ((1 << WIRE_BITS) - 1);

	if (wire != WIRE_NUMBER && wire != WIRE_BYTES)
		fail_damaged(reader->path, "an HFile has a field of unknown type");

	ProtoField field = {.number = tag >> WIRE_BITS, .value = take_varint(reader, rest)};

	if (wire == WIRE_BYTES)
		field.bytes = take(reader, rest, field.value);
	return field;
}

/* HBase's key goes on after the row's, with a family, a time and a type, which Hudi ignores. */
static Slice
row_of_key(const HFileReader *reader, Slice key)
{
	uint64_t size = take_big_endian(reader, &key, sizeof(uint16_t));

	return take(reader, &key, size);
}

static void
fetch(const HFileReader *reader, uint64_t offset, size_t size, ByteBuf *to)
{
	uint8_t *bytes = scratch_room(to, size);
	uint64_t tail_start = reader->size - reader->tail.size;

	if (offset >= tail_start)
		copy_bytes(bytes, reader->tail.data + (offset - tail_start), size);
	else
	{
		MemPool *scratch = pool_create(reader->pool);

		input_read(storage_open(scratch, reader->path), reader->start + offset, bytes, size);
		pool_destroy(scratch);
	}
	to->size = size;
}

static void
require_before_trailer(const HFileReader *reader, uint64_t offset, uint64_t size)
{
	uint64_t end = reader->size - HFILE_TRAILER_SIZE;

	if (offset > end || size > end - offset || size < BLOCK_HEADER_SIZE)
		fail_damaged(reader->path, "an HFile has no block of %" PRIu64 " bytes at %" PRIu64, size,
					 offset);
}

/* The result lasts until the next block is read. */
static Slice
read_block(HFileReader *reader, uint64_t offset, uint64_t size, const char *magic)
{
	require_before_trailer(reader, offset, size);
	check_cancel();
	reader->block = SIZE_MAX;
	reader->has_cell = false;
	fetch(reader, offset, size, &reader->stored);

	const uint8_t *header = reader->stored.data;
	uint32_t body_end = load_big_u32(header + BLOCK_BODY_END);
	uint32_t plain_size = load_big_u32(header + BLOCK_PLAIN_SIZE);
	Slice plain;

	if (memcmp(header, magic, HFILE_MAGIC_SIZE) != 0 || body_end < BLOCK_HEADER_SIZE ||
		body_end > size)
		fail_damaged(reader->path, "an HFile lacks a block of type %s at %" PRIu64, magic, offset);
	require_within_limit(reader->path, "bytes in an HFile's block", plain_size, MAX_METADATA_BYTES);
	if (!codec_decompress(reader->work->codecs,
						  reader->trailer[TRAILER_CODEC] == HFILE_GZIP ? CODEC_GZIP : CODEC_NONE,
						  slice_of(header + BLOCK_HEADER_SIZE, body_end - BLOCK_HEADER_SIZE),
						  plain_size, &reader->decoded, &plain))
		fail_damaged(reader->path, "an HFile's block at %" PRIu64 " does not decompress", offset);
	reader->work->bytes_decoded += plain.size;
	return plain;
}

/* A copy, of a block whose size only its header tells. */
static Slice
read_block_at(HFileReader *reader, uint64_t offset, const char *magic)
{
	require_before_trailer(reader, offset, BLOCK_HEADER_SIZE);
	fetch(reader, offset, BLOCK_HEADER_SIZE, &reader->stored);

	uint64_t size =
		BLOCK_HEADER_SIZE + (uint64_t) load_big_u32(reader->stored.data + BLOCK_STORED_SIZE);

	return slice_copy(reader->pool, read_block(reader, offset, size, magic));
}

static void
read_trailer(HFileReader *reader)
{
	Slice rest =
		slice_of(reader->tail.data + reader->tail.size - HFILE_TRAILER_SIZE, HFILE_TRAILER_SIZE);
	uint32_t major = load_big_u32(rest.data + HFILE_TRAILER_SIZE - sizeof(uint32_t)) & 0xffffff;

	if (memcmp(take(reader, &rest, HFILE_MAGIC_SIZE).data, HFILE_TRAILER, HFILE_MAGIC_SIZE) != 0)
		fail_damaged(reader->path, "an HFile does not end in a trailer");
	if (major != HFILE_MAJOR_VERSION)
		fail(SQLSTATE_NOT_SUPPORTED, "file \"%s\" has an HFile of version %u, which is not known",
			 reader->path, major);
	reader->trailer[TRAILER_CODEC] = HFILE_UNCOMPRESSED;

	uint64_t size = take_varint(reader, &rest);

	for (Slice message = take(reader, &rest, size); message.size > 0;)
	{
		ProtoField field = take_field(reader, &message);

		if (field.number < TRAILER_FIELD_COUNT)
			reader->trailer[field.number] = field.value;
	}
	if (reader->trailer[TRAILER_CODEC] != HFILE_GZIP &&
		reader->trailer[TRAILER_CODEC] != HFILE_UNCOMPRESSED)
		fail(SQLSTATE_NOT_SUPPORTED, "file \"%s\" has an HFile with another codec than gzip",
			 reader->path);
}

static void
read_info(HFileReader *reader)
{
	Slice rest = read_block_at(reader, reader->trailer[TRAILER_INFO_OFFSET], HFILE_INFO);
	Slice version;

	if (!slice_equal(take(reader, &rest, strlen(HFILE_INFO_MAGIC)),
					 slice_of_text(HFILE_INFO_MAGIC)))
		fail_damaged(reader->path, "an HFile's facts are not a protocol buffer");

	uint64_t size = take_varint(reader, &rest);

	for (Slice message = take(reader, &rest, size); message.size > 0;)
	{
		Slice pair = take_field(reader, &message).bytes;
		Slice name = take_field(reader, &pair).bytes;

		*POOL_PUSH(reader->pool, reader->info, reader->info_count) =
			(InfoEntry){name, take_field(reader, &pair).bytes};
	}
	reader->cells_end_in_stamp = hfile_info(reader, INFO_CELL_VERSION, &version) &&
								 take_big_endian(reader, &version, sizeof(uint32_t)) == 1;
}

/* Blocks follow each other, which also bounds the work that a damaged index can cause. */
static BlockPlace *
add_place(HFileReader *reader, BlockPlaces *list, Slice *rest)
{
	BlockPlace place = {.offset = take_big_endian(reader, rest, sizeof(uint64_t))};
	const BlockPlace *last = list->count > 0 ? &list->places[list->count - 1] : NULL;

	place.size = (uint32_t) take_big_endian(reader, rest, sizeof(uint32_t));
	require_before_trailer(reader, place.offset, place.size);
	if (last != NULL && place.offset < last->offset + last->size)
		fail_damaged(reader->path, "the blocks in an HFile's index overlap");
	*POOL_PUSH(reader->pool, list->places, list->count) = place;
	return &list->places[list->count - 1];
}

/* A count, where each entry starts and the last ends, and the entries. */
static void
add_places_of_block(HFileReader *reader, Slice rest, BlockPlaces *list)
{
	uint64_t count = take_big_endian(reader, &rest, sizeof(uint32_t));
	Slice starts = take(reader, &rest, (count + 1) * sizeof(uint32_t));
	uint64_t start = take_big_endian(reader, &starts, sizeof(uint32_t));

	while (starts.size > 0)
	{
		uint64_t end = take_big_endian(reader, &starts, sizeof(uint32_t));
		Slice entry = take(reader, &rest, end - start);
		BlockPlace *place = add_place(reader, list, &entry);

		place->first_key = slice_copy(reader->pool, row_of_key(reader, entry));
		start = end;
	}
}

static void
read_index(HFileReader *reader)
{
	Slice root = read_block_at(reader, reader->trailer[TRAILER_INDEX_OFFSET], HFILE_ROOT_INDEX);
	uint64_t levels = reader->trailer[TRAILER_INDEX_LEVELS];

	if (levels > MOST_INDEX_LEVELS)
		fail_damaged(reader->path, "an HFile's index has %" PRIu64 " levels", levels);
	for (uint64_t i = 0; i < reader->trailer[TRAILER_INDEX_ENTRIES]; i++)
	{
		BlockPlace *place = add_place(reader, &reader->index, &root);
		uint64_t size = take_hadoop_length(reader, &root);

		place->first_key = row_of_key(reader, take(reader, &root, size));
	}
	for (; levels > 1; levels--)
	{
		BlockPlaces upper = reader->index;

		reader->index = (BlockPlaces){0};
		for (size_t i = 0; i < upper.count; i++)
			add_places_of_block(reader,
								read_block(reader, upper.places[i].offset, upper.places[i].size,
										   levels > 2 ? HFILE_INNER_INDEX : HFILE_LEAF_INDEX),
								&reader->index);
	}
	if ((reader->index.count == 0) != (hfile_cell_count(reader) == 0))
		fail_damaged(reader->path, "an HFile's index does not fit its number of cells");
}

static void
read_tail(HFileReader *reader)
{
	MemPool *scratch = pool_create(reader->pool);
	const InputFile *file = storage_open(scratch, reader->path);

	if (reader->size == HFILE_TO_THE_END)
		reader->size = input_size(file) - LESSER(reader->start, input_size(file));
	if (reader->size < HFILE_TRAILER_SIZE)
		fail_damaged(reader->path, "an HFile is too short for its trailer");

	size_t size = LESSER(reader->size, TAIL_BYTES);

	input_read(file, reader->start + reader->size - size, buf_extend(&reader->tail, size), size);
	pool_destroy(scratch);
}

HFileReader *
hfile_open(MemPool *pool, HFileWork *work, const char *path, uint64_t start, uint64_t size)
{
	HFileReader *reader = POOL_NEW(pool, HFileReader);

	*reader = (HFileReader){.pool = pool,
							.work = work,
							.path = path,
							.start = start,
							.size = size,
							.tail = buf_new(pool),
							.stored = buf_new(pool),
							.decoded = buf_new(pool)};
	read_tail(reader);
	read_trailer(reader);
	read_info(reader);
	read_index(reader);
	return reader;
}

bool
hfile_info(const HFileReader *reader, const char *name, Slice *value)
{
	for (size_t i = 0; i < reader->info_count; i++)
		if (slice_equal(reader->info[i].name, slice_of_text(name)))
		{
			*value = reader->info[i].value;
			return true;
		}
	return false;
}

uint64_t
hfile_cell_count(const HFileReader *reader)
{
	return reader->trailer[TRAILER_CELLS];
}

static void
enter_block(HFileReader *reader, size_t block)
{
	const BlockPlace *place = &reader->index.places[block];

	if (block != reader->block)
		reader->body = read_block(reader, place->offset, place->size, HFILE_DATA);
	reader->block = block;
	reader->rest = reader->body;
}

const HFileCell *
hfile_next(HFileReader *reader)
{
	Slice *rest = &reader->rest;

	reader->has_cell = false;
	while (rest->size == 0)
	{
		if (reader->block == SIZE_MAX || reader->block + 1 == reader->index.count)
			return NULL;
		enter_block(reader, reader->block + 1);
	}

	const uint8_t *sizes = take(reader, rest, 2 * sizeof(uint32_t)).data;

	reader->cell.key = row_of_key(reader, take(reader, rest, load_big_u32(sizes)));
	reader->cell.value = take(reader, rest, load_big_u32(sizes + sizeof(uint32_t)));
	if (reader->cells_end_in_stamp && take(reader, rest, 1).data[0] != 0)
		fail_damaged(reader->path, "a cell of an HFile has a version stamp");
	reader->has_cell = true;
	return &reader->cell;
}

const HFileCell *
hfile_seek(HFileReader *reader, Slice key)
{
	size_t low = 0;

	if (reader->index.count == 0)
		return NULL;
	for (size_t high = reader->index.count; high - low > 1;)
	{
		size_t middle = low + (high - low) / 2;

		if (slice_compare(reader->index.places[middle].first_key, key) <= 0)
			low = middle;
		else
			high = middle;
	}

	/* Rising keys go on from the last. */
	bool is_ahead =
		reader->has_cell && reader->block == low && slice_compare(reader->cell.key, key) <= 0;

	if (!is_ahead)
		enter_block(reader, low);

	const HFileCell *cell = is_ahead ? &reader->cell : hfile_next(reader);

	while (cell != NULL && slice_compare(cell->key, key) < 0)
		cell = hfile_next(reader);
	return cell;
}
