/* Checking stored rows against their files, their keys and the index. */
#include "engine/check/rows.h"

#include <inttypes.h>

#include "engine/columns.h"
#include "engine/keys/key_hints.h"
#include "engine/scan/logged_keys.h"
#include "engine/settings.h"
#include "engine/version/column_cursor.h"

#define ROWS_AT_ONCE 256

typedef enum RowFault
{
	FAULT_COMMIT_TIME,
	FAULT_COMMIT_SEQNO,
	FAULT_RECORD_KEY,
	FAULT_PARTITION_PATH,
	FAULT_FILE_NAME,
	FAULT_PARTITION,
	FAULT_BUCKET,
	FAULT_NULL_KEY,
	FAULT_DUPLICATE_KEY,
	FAULT_INDEX,
	FAULT_COUNT
} RowFault;

static const char *const fault_descriptions[FAULT_COUNT] = {
	[FAULT_COMMIT_TIME] = "_hoodie_commit_time is not an instant at or before the file's",
	[FAULT_COMMIT_SEQNO] = "_hoodie_commit_seqno does not start with the row's commit time",
	[FAULT_RECORD_KEY] = "_hoodie_record_key disagrees with the row's key",
	[FAULT_PARTITION_PATH] = "_hoodie_partition_path disagrees with the file's folder",
	[FAULT_FILE_NAME] = "_hoodie_file_name disagrees with the file's name",
	[FAULT_PARTITION] = "the partition columns disagree with the file's folder",
	[FAULT_BUCKET] = "the key belongs in another bucket than the file's",
	[FAULT_NULL_KEY] = "a key column is null",
	[FAULT_DUPLICATE_KEY] = "the key duplicates that of an earlier row",
	[FAULT_INDEX] = "the record index does not lead from the key to its row",
};

struct RowChecker
{
	CheckReport *report;
	TableVersion *version;
	RowRules rules;
	ColumnList columns;
	Cell *cells;
	KeyMap *seen_keys;
	uint64_t key_count;
	ByteBuf text;
	Vector spellings;
	ByteBuf copies;

	/* Of the file in hand. */
	const FileSlice *slice;
	Cell *folder_values; /* of the partition columns; null where the path does not tell */
	uint32_t bucket;
	uint32_t row;
	uint32_t fault_counts[FAULT_COUNT];
	uint32_t first_faulty_rows[FAULT_COUNT];
};

RowChecker *
row_checker_create(MemPool *pool, CheckReport *report, TableVersion *version, RowRules rules)
{
	const KeyLayout *keys = version->keys;
	int column_count = version->schema->count;
	RowChecker *checker = POOL_NEW(pool, RowChecker);

	*checker = (RowChecker){
		.report = report,
		.version = version,
		.rules = rules,
		.columns = {POOL_ARRAY(pool, int, column_count), 0},
		.cells = POOL_ARRAY(pool, Cell, column_count),
		.seen_keys = key_map_create(pool, engine_settings.work_memory),
		.text = buf_new(pool),
		.spellings = vector_new(pool, 0),
		.copies = buf_new(pool),
	};
	for (int column = 0; column < column_count; column++)
		if (column < META_COLUMN_COUNT ? version->config->populate_meta_fields
									   : is_identity_column(keys, column))
			checker->columns.columns[checker->columns.count++] = column;
	return checker;
}

uint64_t
row_checker_key_count(const RowChecker *checker)
{
	return checker->key_count;
}

static void
expect(RowChecker *checker, bool holds, RowFault fault)
{
	if (!holds && checker->fault_counts[fault]++ == 0)
		checker->first_faulty_rows[fault] = checker->row;
}

static bool
cell_starts_with(Cell cell, Slice prefix)
{
	return !cell.is_null && cell.bytes.size >= prefix.size &&
		   slice_equal(slice_of(cell.bytes.data, prefix.size), prefix);
}

static bool
cell_is(Cell cell, Slice text)
{
	return !cell.is_null && slice_equal(cell.bytes, text);
}

static void
check_meta_columns(RowChecker *checker)
{
	const FileSlice *slice = checker->slice;
	const Cell *cells = checker->cells;
	Cell commit_time = cells[META_COMMIT_TIME];
	InstantTime time;

	expect(checker,
		   !commit_time.is_null && instant_parse(commit_time.bytes, &time) &&
			   instant_compare(time, slice->time) <= 0,
		   FAULT_COMMIT_TIME);
	expect(checker, cell_starts_with(cells[META_COMMIT_SEQNO], commit_time.bytes),
		   FAULT_COMMIT_SEQNO);
	expect(checker, cell_is(cells[META_PARTITION_PATH], slice_of_text(slice->partition)),
		   FAULT_PARTITION_PATH);

	/* Hudi often leaves a copied row the name of the file that it came from. */
	if (checker->rules.are_ours)
		expect(checker, cell_is(cells[META_FILE_NAME], slice_of_text(file_name_of(slice->path))),
			   FAULT_FILE_NAME);
}

/* Other writers' settings may spell a folder otherwise, so only what scans rely on is checked. */
static void
check_partition(RowChecker *checker)
{
	const KeyLayout *keys = checker->version->keys;
	bool agrees = true;

	if (checker->rules.are_ours)
	{
		checker->text.size = 0;
		partition_path_append(keys, checker->cells, &checker->text);
		agrees = slice_equal(buf_slice(&checker->text), slice_of_text(checker->slice->partition));
	}
	else
		for (int i = 0; i < keys->partition.count; i++)
			agrees &= checker->folder_values[i].is_null ||
					  cell_is(checker->cells[keys->partition.columns[i]],
							  checker->folder_values[i].bytes);
	expect(checker, agrees, FAULT_PARTITION);
}

static void
check_record_key(RowChecker *checker)
{
	bool agrees = false;

	record_key_spellings(checker->version->keys, checker->cells, &checker->spellings);
	for (uint32_t i = 0; i < checker->spellings.count; i++)
		agrees |= cell_is(checker->cells[META_RECORD_KEY], vector_value(&checker->spellings, i));
	expect(checker, agrees, FAULT_RECORD_KEY);
}

static bool
index_leads_to(RowChecker *checker, Slice key, RowId id)
{
	RecordIndex *index = checker->version->index;
	RowId found;

	if (!record_index_info(index)->has_duplicates && !checker->version->config->merge_on_read)
		return record_index_probe(index, key, &found) && found == id;
	checker->copies.size = 0;
	record_index_probe_copies(index, key, &checker->copies);
	for (size_t at = 0; at < checker->copies.size; at += sizeof(RowId))
		if (load_u64(checker->copies.data + at) == id)
			return true;
	return false;
}

static bool
is_deleted_by_log(const RowChecker *checker)
{
	TableVersion *version = checker->version;

	return checker->slice->log_count > 0 &&
		   !version_has_row(
			   version,
			   row_id_at(version, (uint32_t) (checker->slice - version->groups), checker->row));
}

static void
check_key(RowChecker *checker, RowId id)
{
	const KeyLayout *keys = checker->version->keys;
	uint64_t earlier;

	if (columns_have_null(&keys->key, checker->cells))
		expect(checker, !checker->rules.are_ours, FAULT_NULL_KEY);
	else if (record_keys_are_known(keys))
		check_record_key(checker);
	if (columns_have_null(&keys->unique, checker->cells))
		return;
	if (checker->bucket != ANY_BUCKET)
		expect(checker,
			   buckets_may_agree(bucket_of_stored_row(keys, checker->cells, &checker->text),
								 checker->bucket),
			   FAULT_BUCKET);
	checker->text.size = 0;
	index_key_append(keys, checker->cells, &checker->text);
	checker->key_count++;

	Slice key = buf_slice(&checker->text);

	if (checker->rules.are_ours && !is_deleted_by_log(checker))
	{
		expect(checker, !key_map_get(checker->seen_keys, key, &earlier), FAULT_DUPLICATE_KEY);
		key_map_put(checker->seen_keys, key, id);
	}
	if (checker->rules.probes_index)
		expect(checker, index_leads_to(checker, key, id), FAULT_INDEX);
}

static void
check_row(RowChecker *checker, RowId id)
{
	if (checker->version->config->populate_meta_fields)
		check_meta_columns(checker);
	check_partition(checker);
	if (checker->version->keys->key.count > 0)
		check_key(checker, id);
}

static void
turn_to_file(RowChecker *checker, MemPool *pool, const FileSlice *slice)
{
	const KeyLayout *keys = checker->version->keys;

	checker->slice = slice;
	checker->bucket = bucket_of_slice(keys->config, slice);
	checker->folder_values = POOL_ARRAY(pool, Cell, keys->partition.count);
	for (int i = 0; i < keys->partition.count; i++)
		checker->folder_values[i].is_null = !partition_path_value(pool, keys, slice->partition, i,
																  &checker->folder_values[i].bytes);
	memset(checker->fault_counts, 0, sizeof(checker->fault_counts));
}

static void
report_faults(const RowChecker *checker, MemPool *pool)
{
	for (int fault = 0; fault < FAULT_COUNT; fault++)
	{
		uint32_t count = checker->fault_counts[fault];

		if (count > 0)
			report_problem(checker->report, checker->slice->path,
						   pool_printf(pool, "%s: %" PRIu32 " %s, first at position %" PRIu32,
									   fault_descriptions[fault], count,
									   count == 1 ? "row" : "rows",
									   checker->first_faulty_rows[fault]));
	}
}

void
row_checker_check_file(RowChecker *checker, MemPool *pool, const BaseFile *file, uint32_t group)
{
	ColumnBatch batch = column_batch_open(pool, file, &checker->columns);
	uint32_t rows = file->first_rows[file->row_group_count];
	RowId ids[ROWS_AT_ONCE] = {0};

	turn_to_file(checker, pool, file->slice);
	for (checker->row = 0; checker->row < rows;)
	{
		uint32_t count = LESSER(rows - checker->row, ROWS_AT_ONCE);

		check_cancel();
		if (checker->rules.probes_index)
			record_index_row_ids(checker->version->index, group, checker->row, count, ids);
		column_batch_read(&batch, checker->row, count);
		for (uint32_t row = 0; row < count; row++, checker->row++)
		{
			column_batch_cells(&batch, row, checker->cells);
			check_row(checker, ids[row]);
		}
	}
	report_faults(checker, pool);
}
