/*
 * Footers, page headers and page indexes, as far as we use them. Slices borrow from the bytes that
 * were parsed. The bare numbers in metadata_read.c and metadata_write.c are the field ids of
 * parquet.thrift.
 */
#pragma once

#include "parquet/schema.h"

#define UNKNOWN_COUNT (-1)

typedef struct FileRange
{
	uint64_t offset;
	uint64_t size; /* 0 if there is nothing */
} FileRange;

/* Of a chunk or of a page. */
typedef struct ValueStats
{
	int64_t null_count; /* or UNKNOWN_COUNT */
	bool all_null;
	bool has_bounds;
	bool exact; /* the bounds are values that occur */
	Slice min;
	Slice max;
} ValueStats;

typedef struct EncodingCount
{
	ParquetPageType type;
	PageEncoding encoding;
	uint32_t pages;
} EncodingCount;

/* How many pages of each sort a chunk has. */
typedef struct PageCensus
{
	EncodingCount sorts[12];
	uint32_t count;
} PageCensus;

typedef struct ChunkMeta
{
	PhysicalType physical;
	ParquetCodec codec;
	uint32_t encodings; /* a bit for each */
	PageCensus census;
	uint64_t slots; /* level entries */
	uint64_t uncompressed_size;
	FileRange pages; /* the dictionary included */
	uint64_t data_offset;
	FileRange offset_index;
	FileRange column_index;
	FileRange bloom_filter;
	ValueStats stats;
	bool nan_free;      /* the statistics count no NaN */
	bool signed_bounds; /* the bounds come from the deprecated fields */
	bool is_sort_key;
	Slice key_values; /* these two stay encoded */
	Slice geospatial_statistics;
} ChunkMeta;

typedef struct RowGroupMeta
{
	ChunkMeta *chunks;
	uint32_t chunk_count;
	uint32_t rows;
	Slice sorting_columns; /* encoded */
} RowGroupMeta;

typedef struct FooterPair
{
	Slice key;
	Slice value; /* its data is NULL if the key has no value */
} FooterPair;

typedef struct FileMeta
{
	ParquetSchema schema;
	uint64_t rows;
	RowGroupMeta *row_groups;
	int row_group_count;
	FooterPair *pairs;
	size_t pair_count;
	Slice created_by;
	Slice column_orders; /* encoded, as read; each column has its own part */
	bool is_encrypted;
	bool has_external_chunks;
} FileMeta;

typedef struct ParquetPageHeader
{
	ParquetPageType type; /* PAGE_INDEX stands for every type that readers pass over */
	uint32_t header_size;
	uint32_t stored_size; /* of the body */
	uint32_t uncompressed_size;
	bool has_statistics;
	bool has_crc;
	uint32_t crc;
	uint32_t slots; /* level entries, or a dictionary's entries */
	PageEncoding encoding;
	PageEncoding definition_encoding; /* these two in version 1 */
	PageEncoding repetition_encoding;
	uint32_t definition_size; /* the rest in version 2 */
	uint32_t repetition_size;
	bool is_compressed;
} ParquetPageHeader;

/* The bytes that the page takes in the file. */
static inline uint64_t
page_header_extent(const ParquetPageHeader *header)
{
	return (uint64_t) header->header_size + header->stored_size;
}

static inline bool
page_header_has_rows(const ParquetPageHeader *header)
{
	return (header->type == PAGE_DATA_V1 || header->type == PAGE_DATA_V2) && header->slots > 0;
}

typedef struct PageLocation
{
	uint64_t offset;
	uint32_t size; /* the header included */
	uint32_t first_row;
} PageLocation;

/* False if there are too many sorts, or a count would fall below zero. */
bool census_add(PageCensus *census, ParquetPageType type, PageEncoding encoding, int64_t pages);

/* Data pages: all of them, or those that hold dictionary indices. */
uint64_t census_data_pages(const PageCensus *census, bool only_indexed);

uint64_t row_group_uncompressed_size(const RowGroupMeta *group);

/* A value of a footer's pair, by offsets in the footer. */
typedef struct PairPlace
{
	size_t pair;
	size_t length_offset; /* its length comes first */
	FileRange value;
} PairPlace;

/* Finds the first of at least this size in the start of a footer, which need not hold the value. */
bool file_meta_find_value(Slice start, size_t least_size, PairPlace *place);

/* These return false if the bytes are malformed or end too early. */
bool file_meta_parse(MemPool *pool, Slice bytes, const char *path, FileMeta *meta);
bool page_header_parse(Slice bytes, ParquetPageHeader *header);

/* The array has room for one more location than it holds. */
bool offset_index_parse(MemPool *pool, Slice bytes, PageLocation **pages, uint32_t *count);

/* Also false unless the index has `count` pages. */
bool column_index_parse(Slice bytes, ValueStats *pages, uint32_t count);

void file_meta_write(ByteBuf *to, const FileMeta *meta);

/* Of a version 1 data page or a dictionary page, with a CRC. */
void page_header_write(ByteBuf *to, const ParquetPageHeader *header);
void offset_index_write(ByteBuf *to, const PageLocation *pages, uint32_t count);

/* Every page must have a null count, and bounds unless it is all null. */
void column_index_write(ByteBuf *to, ValueType type, const ValueStats *pages, uint32_t count);
