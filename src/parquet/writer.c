/* Laying out a Parquet file: its chunks, then their indexes, then the footer. */
#include "parquet/writer.h"

#include "parquet/drafter.h"
#include "parquet/file_plan.h"

#define PARQUET_WRITER_VERSION "0.1.0"

/* parquet-java distrusts a file unless it can parse this. */
#define CREATED_BY PARQUET_WRITER_NAME " version " PARQUET_WRITER_VERSION " (build release)"

/*
 * What follows the last row group for each chunk. In place of a filter or a column index that is
 * empty here, the chunk's metadata may give one in the source.
 */
typedef struct ChunkIndexes
{
	Slice bloom_filter;
	Slice column_index;
	Slice offset_index;
} ChunkIndexes;

typedef struct TrailingChunk
{
	size_t number; /* among the chunks of all row groups */
	ChunkDraft draft;
} TrailingChunk;

struct ParquetWriter
{
	MemPool *pool;
	OutputFile *file;
	const ParquetReader *source;
	WriterOptions options;
	FilePlan plan;
	WriterStats stats;
	FileMeta meta;
	ChunkIndexes *indexes; /* for the chunks of all row groups, in order */
	size_t index_count;
	FileRange uncopied; /* of the source: due next in the file, and held back while it can grow */

	MemPool *scratch; /* holds the rest, and goes when the file is finished */
	Drafter *drafter;
	TrailingChunk *trailing;
	size_t trailing_count;
};

static uint64_t
position(const ParquetWriter *writer)
{
	return output_position(writer->file) + writer->uncopied.size;
}

static void
catch_up(ParquetWriter *writer)
{
	if (writer->uncopied.size > 0)
		output_copy(writer->file, writer->source->file, writer->uncopied.offset,
					writer->uncopied.size);
	writer->uncopied.size = 0;
}

static FileRange
put_bytes(ParquetWriter *writer, Slice bytes)
{
	FileRange placed = {position(writer), bytes.size};

	if (bytes.size > 0)
	{
		catch_up(writer);
		output_write(writer->file, bytes.data, bytes.size);
	}
	return placed;
}

static FileRange
put_copy(ParquetWriter *writer, FileRange range)
{
	FileRange placed = {position(writer), range.size};

	if (range.size > 0 && range.offset != writer->uncopied.offset + writer->uncopied.size)
	{
		catch_up(writer);
		writer->uncopied.offset = range.offset;
	}
	writer->uncopied.size += range.size;
	return placed;
}

static ParquetWriter *
create_writer(MemPool *pool, OutputFile *file, FilePlan plan, WriterOptions options)
{
	ParquetSchema schema = plan.schema;
	ParquetWriter *writer = POOL_NEW(pool, ParquetWriter);
	MemPool *scratch = pool_create(pool);

	if (options.page_rows == 0)
		fail(SQLSTATE_INVALID_PARAMETER, "a page must be allowed at least one row");
	*writer = (ParquetWriter){
		.pool = pool,
		.file = file,
		.options = options,
		.plan = plan,
		.meta = {.schema = schema, .created_by = slice_of_text(CREATED_BY)},
		.scratch = scratch,
		.drafter = drafter_create(scratch, (size_t) schema.count),
	};
	put_bytes(writer, slice_of_text(PARQUET_MAGIC));
	return writer;
}

ParquetWriter *
parquet_writer_create(MemPool *pool, OutputFile *file, const char *record_name, const Field *fields,
					  int field_count, WriterOptions options)
{
	return create_writer(pool, file, plan_new_file(pool, record_name, fields, field_count),
						 options);
}

ParquetWriter *
parquet_writer_create_like(MemPool *pool, OutputFile *file, const ParquetReader *source,
						   WriterOptions options)
{
	static const char *const schema_keys[] = {"org.apache.spark.sql.parquet.row.metadata",
											  "ARROW:schema", "pandas", "parquet.avro.schema",
											  "avro.schema"};
	ParquetWriter *writer = create_writer(pool, file, plan_file_like(pool, source), options);

	writer->source = source;
	for (size_t i = 0; i < source->meta.pair_count; i++)
		*POOL_PUSH(pool, writer->meta.pairs, writer->meta.pair_count) = source->meta.pairs[i];
	for (size_t i = 0; writer->plan.changes_schema && i < COUNT_OF(schema_keys); i++)
		parquet_set_key_value(writer, schema_keys[i], NULL);
	return writer;
}

bool
parquet_writer_changes_schema(const ParquetWriter *writer)
{
	return writer->plan.changes_schema;
}

void
parquet_set_key_value(ParquetWriter *writer, const char *key, const Slice *value)
{
	FileMeta *meta = &writer->meta;
	Slice name = slice_of_text(key);
	size_t kept = 0;

	for (size_t i = 0; i < meta->pair_count; i++)
		if (!slice_equal(meta->pairs[i].key, name))
			meta->pairs[kept++] = meta->pairs[i];
	meta->pair_count = kept;
	if (value != NULL)
		*POOL_PUSH(writer->pool, meta->pairs, meta->pair_count) =
			(FooterPair){slice_copy(writer->pool, name), slice_copy(writer->pool, *value)};
}

static uint64_t
put_piece(ParquetWriter *writer, const ChunkDraft *draft, ChunkPiece piece)
{
	PageLocation location = piece.location;

	if (piece.copied || location.size == 0)
		return put_copy(writer, (FileRange){location.offset, location.size}).offset;
	return put_bytes(writer, slice_of(draft->bytes.data + location.offset, location.size)).offset;
}

static ChunkMeta *
chunk_at(const ParquetWriter *writer, size_t number)
{
	size_t columns = (size_t) writer->meta.schema.count;

	return &writer->meta.row_groups[number / columns].chunks[number % columns];
}

static void
put_chunk(ParquetWriter *writer, const ChunkDraft *draft, size_t number)
{
	PageLocation *pages = POOL_ARRAY(draft->pool, PageLocation, draft->page_count);
	ByteBuf offset_index = buf_new(writer->pool);
	ChunkMeta meta = draft->meta;

	meta.pages.offset = put_piece(writer, draft, draft->dictionary);
	meta.data_offset = position(writer);
	for (uint32_t i = 0; i < draft->page_count; i++)
	{
		pages[i] = draft->pages[i].location;
		pages[i].offset = put_piece(writer, draft, draft->pages[i]);
		writer->stats.pages_copied += draft->pages[i].copied;
		writer->stats.pages_rewritten += !draft->pages[i].copied;
	}
	meta.pages.size = position(writer) - meta.pages.offset;
	meta.stats.min = slice_copy(writer->pool, meta.stats.min);
	meta.stats.max = slice_copy(writer->pool, meta.stats.max);
	offset_index_write(&offset_index, pages, draft->page_count);
	require_within_limit(NULL, "bytes in a page index", offset_index.size, MAX_FOOTER_BYTES);
	writer->indexes[number] =
		(ChunkIndexes){slice_copy(writer->pool, draft->bloom_filter),
					   slice_copy(writer->pool, draft->column_index), buf_slice(&offset_index)};
	*chunk_at(writer, number) = meta;
}

/* Carries out the orders. */
static void
add_row_group(ParquetWriter *writer, uint32_t rows, Slice sorting_columns)
{
	FileMeta *meta = &writer->meta;
	Drafter *drafter = writer->drafter;
	ChunkMeta *chunks = POOL_ARRAY(writer->pool, ChunkMeta, meta->schema.count);

	drafter_run(drafter);
	*POOL_PUSH(writer->pool, meta->row_groups, meta->row_group_count) =
		(RowGroupMeta){chunks, (uint32_t) meta->schema.count, rows, sorting_columns};
	meta->rows += rows;
	for (int column = 0; column < meta->schema.count; column++)
	{
		const char *trailing = writer->options.trailing_column;
		size_t number = writer->index_count;

		(void) POOL_PUSH(writer->pool, writer->indexes, writer->index_count);
		if (trailing == NULL || strcmp(drafter->orders[column].node->field.name, trailing) != 0)
			put_chunk(writer, &drafter->drafts[column], number);
		else
			*POOL_PUSH(writer->scratch, writer->trailing, writer->trailing_count) =
				(TrailingChunk){number, drafter_detach(drafter, (size_t) column)};
	}
}

static void
check_values(const Field *field, const Vector *values, uint32_t count)
{
	if (values->width != value_width(field->type) || (values->count != 1 && values->count < count))
		fail(SQLSTATE_INTERNAL, "the values for column \"%s\" have the wrong width or count",
			 field->name);
}

static void
check_row_numbers(const uint32_t *rows, uint32_t count, uint32_t limit)
{
	bool in_order = count == 0 || (rows != NULL && rows[count - 1] < limit);

	for (uint32_t i = 1; in_order && i < count; i++)
		in_order = rows[i - 1] < rows[i];
	if (!in_order)
		fail(SQLSTATE_INTERNAL, "row numbers must rise, and stay below %u", limit);
}

static bool
wants_bloom_filter(const WriterOptions *options, const Field *field)
{
	for (int i = 0; field->type.kind < KIND_LIST && i < options->bloom_column_count; i++)
		if (strcmp(options->bloom_columns[i], field->name) == 0)
			return true;
	return false;
}

static ChunkOrder
order_new_rows(const ParquetWriter *writer, const FieldPlan *plan, const Vector *columns,
			   uint32_t count, uint64_t rows)
{
	static const ParquetCodec codecs[] = {
		[COMPRESSION_SNAPPY] = CODEC_SNAPPY, [COMPRESSION_ZSTD] = CODEC_ZSTD,
		[COMPRESSION_LZ4] = CODEC_LZ4_RAW,   [COMPRESSION_GZIP] = CODEC_GZIP,
		[COMPRESSION_NONE] = CODEC_NONE,
	};

	if (rows > INT32_MAX)
		fail(SQLSTATE_LIMIT_EXCEEDED, "a row group cannot have more than %d rows", INT32_MAX);
	return (ChunkOrder){
		.node = plan->node,
		.source_column = plan->column,
		.appended = count > 0 ? &columns[plan->column] : NULL,
		.appended_count = count,
		.rows = (uint32_t) rows,
		.codec = codecs[writer->options.compression],
		.page_rows = LESSER(writer->options.page_rows, MAX_PAGE_SLOTS),
		.wants_bloom_filter = wants_bloom_filter(&writer->options, &plan->node->field),
	};
}

static void
check_order(const ChunkOrder *order)
{
	const Field *field = &order->node->field;
	bool is_edited = order->edit.fill || order->edit.count > 0;

	if (field->type.kind == KIND_OTHER)
	{
		if (is_edited)
			fail(SQLSTATE_NOT_SUPPORTED, "cannot set column \"%s\", whose type is not supported",
				 field->name);
		return;
	}
	if (order->edit.fill && order->edit.values->count != 1)
		fail(SQLSTATE_INTERNAL, "column \"%s\" must be filled with one value", field->name);
	if (is_edited)
		check_values(field, order->edit.values, order->edit.fill ? 1 : order->edit.count);
	if (order->appended_count > 0 && !order->edit.fill)
		check_values(field, order->appended, order->appended_count);
}

/* Gives each leaf of a field the same order. */
static void
place_order(ParquetWriter *writer, const FieldPlan *plan, ChunkOrder order)
{
	check_order(&order);
	for (int i = 0; i < plan->node->leaf_count; i++)
	{
		order.leaf = plan->node->first_leaf + i;
		order.column = &writer->meta.schema.columns[order.leaf];
		order.source_leaf = plan->kept != NULL ? plan->kept->first_leaf + i : -1;
		writer->drafter->orders[order.leaf] = order;
	}
}

void
parquet_write_row_group(ParquetWriter *writer, const Vector *columns, uint32_t row_count)
{
	if (row_count == 0)
		return;
	for (int i = 0; i < writer->meta.schema.field_count; i++)
	{
		const FieldPlan *plan = &writer->plan.fields[i];

		place_order(writer, plan, order_new_rows(writer, plan, columns, row_count, row_count));
	}
	add_row_group(writer, row_count, (Slice){0});
}

void
parquet_splice_row_group(ParquetWriter *writer, int row_group, const RowGroupEdit *edit)
{
	const RowGroupMeta *old = &writer->source->meta.row_groups[row_group];
	uint64_t rows = (uint64_t) old->rows - edit->deleted_count + edit->appended_count;
	bool stays_sorted = edit->appended_count == 0 && !writer->plan.changes_schema;
	ColumnEdit checked = {0}; /* columns often share their list of rows */

	check_row_numbers(edit->deleted_rows, edit->deleted_count, old->rows);
	if (rows == 0)
		return;
	for (int i = 0; i < writer->meta.schema.field_count; i++)
	{
		const FieldPlan *plan = &writer->plan.fields[i];
		ChunkOrder order = order_new_rows(writer, plan, edit->appended, edit->appended_count, rows);
		ColumnEdit change = edit->columns[plan->column];

		if (change.fill)
			change.count = 0;
		if (change.count > 0 && (change.rows != checked.rows || change.count != checked.count))
		{
			check_row_numbers(change.rows, change.count, old->rows);
			checked = change;
		}
		order.source = writer->source;
		order.row_group = row_group;
		order.edit = change;
		order.deleted_rows = edit->deleted_rows;
		order.deleted_count = edit->deleted_count;
		order.afresh = writer->options.afresh;
		order.reencode = writer->options.reencode_all || order.afresh;
		place_order(writer, plan, order);
		for (int leaf = 0; stays_sorted && leaf < plan->node->leaf_count; leaf++)
			stays_sorted = !old->chunks[plan->node->first_leaf + leaf].is_sort_key ||
						   (change.count == 0 && !change.fill);
	}
	add_row_group(writer, (uint32_t) rows, stays_sorted ? old->sorting_columns : (Slice){0});
}

void
parquet_evict_source(ParquetWriter *writer, int row_group)
{
	const RowGroupMeta *done = &writer->source->meta.row_groups[row_group];
	FileRange last = done->chunks[done->chunk_count - 1].pages;

	catch_up(writer);
	input_evict(writer->source->file, last.offset + last.size);
}

static void
put_index(ParquetWriter *writer, FileRange *range, Slice new_one)
{
	*range = range->size > 0 ? put_copy(writer, *range) : put_bytes(writer, new_one);
}

/* Each sort lies together, so that a reader can fetch it at once. */
static void
put_indexes(ParquetWriter *writer)
{
	for (size_t i = 0; i < writer->index_count; i++)
		put_index(writer, &chunk_at(writer, i)->bloom_filter, writer->indexes[i].bloom_filter);
	for (size_t i = 0; i < writer->index_count; i++)
		put_index(writer, &chunk_at(writer, i)->column_index, writer->indexes[i].column_index);
	for (size_t i = 0; i < writer->index_count; i++)
		chunk_at(writer, i)->offset_index = put_bytes(writer, writer->indexes[i].offset_index);
}

/*
 * The value that the reader left in the source is usually Hudi's bloom filter, which the caller has
 * replaced by now. An inherited pair is known by its key, which still points into the old footer.
 */
static void
read_inherited_value(ParquetWriter *writer)
{
	const ParquetReader *source = writer->source;

	if (source == NULL || source->unread_value.size == 0)
		return;
	for (size_t i = 0; i < writer->meta.pair_count; i++)
		if (writer->meta.pairs[i].key.data == source->meta.pairs[source->unread_pair].key.data)
			writer->meta.pairs[i].value =
				reader_pair_value(writer->scratch, source, source->unread_pair);
}

WriterStats
parquet_writer_finish(ParquetWriter *writer)
{
	for (size_t i = 0; i < writer->trailing_count; i++)
		put_chunk(writer, &writer->trailing[i].draft, writer->trailing[i].number);
	pool_reset(writer->scratch);
	put_indexes(writer);
	read_inherited_value(writer);

	ByteBuf footer = buf_new(writer->scratch);

	file_meta_write(&footer, &writer->meta);
	require_within_limit(NULL, "bytes in a footer", footer.size, MAX_FOOTER_BYTES);

	uint32_t size = (uint32_t) footer.size;

	buf_append(&footer, &size, sizeof(size));
	buf_append_text(&footer, PARQUET_MAGIC);
	put_bytes(writer, buf_slice(&footer));
	pool_destroy(writer->scratch);
	writer->stats.rows = writer->meta.rows;
	writer->stats.bytes = position(writer);
	return writer->stats;
}
