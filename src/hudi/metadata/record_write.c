/* Encoding the records of the metadata table. */
#include "hudi/metadata/record.h"

#include "avro/binary.h"
#include "hudi/timeline/models.h"

/*
 * It has every field of Hudi 1.2's, since Hudi fills some records by position. Hudi 0.x reads it by
 * name. Without the Java type, strings would come as objects that Hudi cannot cast.
 */
/* clang-format off */
#define TEXT "{\"type\":\"string\",\"avro.java.string\":\"String\"}"
#define BOOLEAN "\"boolean\""
#define INT "\"int\""
#define LONG "\"long\""
#define BYTES "\"bytes\""
#define WRAPPER(name, type) MODEL_RECORD(name "Wrapper", MODEL_FIELD("value", type)) ","
#define WRAPPER_NAMES \
	"\"null\",\"BooleanWrapper\",\"IntWrapper\",\"LongWrapper\",\"FloatWrapper\"," \
	"\"DoubleWrapper\",\"BytesWrapper\",\"StringWrapper\",\"DateWrapper\",\"DecimalWrapper\"," \
	"\"TimeMicrosWrapper\",\"TimestampMicrosWrapper\",\"LocalDateWrapper\""
#define WRAPPERS \
	WRAPPER("Boolean", BOOLEAN) WRAPPER("Int", INT) WRAPPER("Long", LONG) \
	WRAPPER("Float", "\"float\"") WRAPPER("Double", "\"double\"") WRAPPER("Bytes", BYTES) \
	WRAPPER("String", TEXT) WRAPPER("Date", INT) \
	WRAPPER("Decimal", \
		"{\"type\":\"bytes\",\"logicalType\":\"decimal\",\"precision\":30,\"scale\":15}") \
	WRAPPER("TimeMicros", "{\"type\":\"long\",\"logicalType\":\"time-micros\"}") \
	WRAPPER("TimestampMicros", LONG) WRAPPER("LocalDate", INT) \
	MODEL_RECORD("ArrayWrapper", MODEL_OPTIONAL("wrappedValues", MODEL_ARRAY("[" WRAPPER_NAMES "]")))

#define STATS_MODEL MODEL_RECORD("HoodieMetadataColumnStats", \
	MODEL_OPTIONAL("fileName", TEXT) "," MODEL_OPTIONAL("columnName", TEXT) "," \
	MODEL_OPTIONAL("minValue", WRAPPERS) "," \
	MODEL_DEFAULTED("maxValue", "[" WRAPPER_NAMES ",\"ArrayWrapper\"]", "null") "," \
	MODEL_OPTIONAL("valueCount", LONG) "," MODEL_OPTIONAL("nullCount", LONG) "," \
	MODEL_OPTIONAL("totalSize", LONG) "," MODEL_OPTIONAL("totalUncompressedSize", LONG) "," \
	MODEL_FIELD("isDeleted", BOOLEAN) "," MODEL_DEFAULTED("isTightBound", BOOLEAN, "false") "," \
	MODEL_OPTIONAL("valueType", MODEL_RECORD("HoodieValueTypeInfo", \
		MODEL_FIELD("typeOrdinal", INT) "," MODEL_OPTIONAL("additionalInfo", TEXT))))

#define PLACE_MODEL MODEL_RECORD("HoodieRecordIndexInfo", \
	MODEL_OPTIONAL("partitionName", TEXT) "," MODEL_OPTIONAL("fileIdHighBits", LONG) "," \
	MODEL_OPTIONAL("fileIdLowBits", LONG) "," MODEL_OPTIONAL("fileIndex", INT) "," \
	MODEL_OPTIONAL("fileId", TEXT) "," MODEL_OPTIONAL("instantTime", LONG) "," \
	MODEL_DEFAULTED("fileIdEncoding", INT, "0") "," MODEL_OPTIONAL("position", LONG))

#define RECORD_FIELDS \
	MODEL_FIELD("key", TEXT) "," MODEL_FIELD("type", INT) "," \
	MODEL_FIELD("filesystemMetadata", "[\"null\",{\"type\":\"map\",\"values\":" \
		MODEL_RECORD("HoodieMetadataFileInfo", \
			MODEL_FIELD("size", LONG) "," MODEL_FIELD("isDeleted", BOOLEAN)) \
		",\"avro.java.string\":\"String\"}]") "," \
	MODEL_OPTIONAL("BloomFilterMetadata", MODEL_RECORD("HoodieMetadataBloomFilter", \
		MODEL_FIELD("type", TEXT) "," MODEL_FIELD("timestamp", TEXT) "," \
		MODEL_FIELD("bloomFilter", BYTES) "," MODEL_FIELD("isDeleted", BOOLEAN))) "," \
	MODEL_OPTIONAL("ColumnStatsMetadata", STATS_MODEL) "," \
	MODEL_OPTIONAL("recordIndexMetadata", PLACE_MODEL) "," \
	MODEL_OPTIONAL("SecondaryIndexMetadata", \
		MODEL_RECORD("HoodieSecondaryIndexInfo", MODEL_FIELD("isDeleted", BOOLEAN)))

#define META_FIELD(name) TEXT_FIELD("_hoodie_" name)
#define META_FIELD_COUNT 5

const char metadata_record_schema[] = MODEL_RECORD("HoodieMetadataRecord",
	META_FIELD("commit_time") META_FIELD("commit_seqno") META_FIELD("record_key")
	META_FIELD("partition_path") META_FIELD("file_name") RECORD_FIELDS);
const char metadata_commit_schema[] = MODEL_RECORD("HoodieMetadataRecord", RECORD_FIELDS);
/* clang-format on */

/* Writes the branch of an optional field, and returns whether its value is to follow. */
static bool
begin_optional(ByteBuf *to, bool is_present)
{
	avro_write_long(to, is_present);
	return is_present;
}

static void
write_text(ByteBuf *to, Slice text)
{
	begin_optional(to, true);
	avro_write_bytes(to, text);
}

static void
write_number(ByteBuf *to, int64_t number)
{
	if (begin_optional(to, number != NO_NUMBER))
		avro_write_long(to, number);
}

static void
write_listing(ByteBuf *to, NameListing listing)
{
	if (listing.count > 0)
		avro_write_long(to, (int64_t) listing.count);
	for (size_t i = 0; i < listing.count; i++)
	{
		avro_write_bytes(to, listing.names[i].name);
		avro_write_long(to, listing.names[i].size);
		buf_append_byte(to, listing.names[i].is_deleted);
	}
	avro_write_long(to, 0);
}

static void
write_wrapped(ByteBuf *to, WrappedValue value)
{
	avro_write_long(to, value.wrapper);
	switch (value.wrapper)
	{
		case WRAPPED_NOTHING:
			break;
		case WRAPPED_BOOLEAN:
			buf_append_byte(to, value.number != 0);
			break;
		case WRAPPED_FLOAT:
		case WRAPPED_DOUBLE:
			buf_append(to, value.bytes.data, value.bytes.size);
			break;
		case WRAPPED_BYTES:
		case WRAPPED_STRING:
		case WRAPPED_DECIMAL:
			avro_write_bytes(to, value.bytes);
			break;
		default:
			avro_write_long(to, value.number);
	}
}

static void
write_stats(ByteBuf *to, const StoredStats *stats)
{
	write_text(to, stats->name);
	write_text(to, stats->column);
	write_wrapped(to, stats->min);
	write_wrapped(to, stats->max);
	write_number(to, stats->values);
	write_number(to, stats->nulls);
	write_number(to, stats->bytes);
	write_number(to, stats->plain_bytes);
	buf_append_byte(to, stats->is_deleted);
	buf_append_byte(to, stats->is_tight);
	if (!begin_optional(to, stats->type_number != 0))
		return;
	avro_write_long(to, stats->type_number);
	if (begin_optional(to, stats->type_detail.size > 0))
		avro_write_bytes(to, stats->type_detail);
}

/* Hudi fails on a null in any field but the last, and half a UUID can be any number. */
static void
write_place(ByteBuf *to, const KeyPlace *place)
{
	const int64_t id[] = {place->uuid_high, place->uuid_low, place->file_number};

	write_text(to, place->partition);
	for (size_t i = 0; i < COUNT_OF(id); i++)
	{
		begin_optional(to, true);
		avro_write_long(to, id[i]);
	}
	write_text(to, place->file_id);
	write_number(to, place->milliseconds);
	avro_write_long(to, place->has_text_id);
	write_number(to, place->position);
}

/* The key is left empty, since the HFile has it. */
void
metadata_record_encode(const MetadataRecord *record, ByteBuf *to)
{
	RecordType type = record->type;

	for (int i = 0; i < META_FIELD_COUNT; i++)
		begin_optional(to, false);
	avro_write_bytes(to, (Slice){0});
	avro_write_long(to, type);
	if (begin_optional(to, type == RECORD_PARTITIONS || type == RECORD_FILES))
		write_listing(to, record->listing);
	begin_optional(to, false);
	if (begin_optional(to, type == RECORD_COLUMN_STATS || type == RECORD_PARTITION_STATS))
		write_stats(to, &record->stats);
	if (begin_optional(to, type == RECORD_KEY_PLACE))
		write_place(to, &record->place);
	begin_optional(to, false);
}
