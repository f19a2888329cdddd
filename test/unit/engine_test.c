/* Random transactions through the change set, the commit and the scan, against an array. */
#include "unit.h"

#include "base/parallel.h"
#include "base/temp_file.h"
#include "engine/changes/row_encoding.h"
#include "engine/commit/commit.h"
#include "engine/scan/kept_rows.h"
#include "engine/scan/scan.h"
#include "engine/settings.h"

#define KEYS 600
#define ABSENT (-1)

enum
{
	COLUMN_KEY = META_COLUMN_COUNT,
	COLUMN_PART,
	COLUMN_TEXT,
	COLUMN_COUNT
};

/* For each key, the length of its text, or ABSENT. */
typedef struct Model
{
	int lengths[KEYS];
} Model;

typedef struct Session
{
	MemPool *pool;
	UnitRandom random;
	Model model;
	TableView view;
} Session;

static const char filler[300];

static const char *
create_table(MemPool *pool)
{
	const Field fields[] = {{"id", {.kind = KIND_INT32}, true},
							{"part", {.kind = KIND_INT32}, true},
							{"text", {.kind = KIND_BINARY}, true}};
	const char *key = "id";
	const char *partition = "part";
	TableConfig config = {.location = unit_temp_folder(pool),
						  .name = "t",
						  .key_fields = {&key, 1},
						  .partition_fields = {&partition, 1},
						  .key_is_global = true};

	table_config_create(&config, schema_create(pool, "t", fields, COUNT_OF(fields)));
	return config.location;
}

static void
change_a_row(Session *session, uint32_t statement)
{
	int32_t key = (int32_t) unit_random_below(&session->random, KEYS);
	int32_t part = key % 3;
	int length = (int) unit_random_below(&session->random, sizeof(filler));
	Cell row[COLUMN_COUNT] = {[COLUMN_KEY] = {.bytes = slice_of(&key, sizeof(key))},
							  [COLUMN_PART] = {.bytes = slice_of(&part, sizeof(part))},
							  [COLUMN_TEXT] = {.bytes = slice_of(filler, (size_t) length)}};
	ChangeSet *changes = session->view.changes;
	int column = COLUMN_TEXT;
	RowId id;
	bool found = view_find_key(&session->view, row[COLUMN_KEY].bytes, &id);

	assert_int_equal(found, session->model.lengths[key] != ABSENT);
	if (!found)
		(void) changes_insert(changes, statement, row[COLUMN_KEY].bytes, row);
	else if (length % 3 != 0)
		changes_update(changes, statement, id, &(ColumnList){&column, 1}, row);
	else
	{
		changes_delete(changes, statement, id, false);
		length = ABSENT;
	}
	session->model.lengths[key] = length;
}

static void
assert_view_holds(MemPool *pool, const TableView *view, const Model *model)
{
	int columns[] = {COLUMN_KEY, COLUMN_TEXT};
	ScanCounters counters = {0};
	ScanRequest request = {.columns = {columns, 2}, .with_row_ids = true, .counters = &counters};
	ViewScan *scan = view_scan_open(pool, view, &request);
	RowReader *reader = row_reader_create(pool, view->version);
	Cell row[COLUMN_COUNT];
	Model found;

	for (int key = 0; key < KEYS; key++)
		found.lengths[key] = ABSENT;
	for (const ScanBatch *batch; (batch = view_scan_next(scan)) != NULL;)
		for (uint32_t i = 0; i < batch->count; i++)
		{
			Slice key = vector_value(&batch->columns[0], i);
			int *length = &found.lengths[load_u32(key.data)];
			RowId id;

			assert_int_equal(*length, ABSENT);
			*length = (int) vector_value(&batch->columns[1], i).size;
			assert_true(view_find_key(view, key, &id));
			assert_int_equal(id, batch->row_ids[i]);
			view_read_row(view, reader, id, &request.columns, row);
			assert_int_equal(row[COLUMN_TEXT].bytes.size, *length);
		}
	assert_memory_equal(&found, model, sizeof(found));
}

static void
run_statement(Session *session, uint32_t command)
{
	Model before = session->model;
	TableView earlier = {session->view.version, session->view.changes, command};
	uint32_t statement = changes_begin_statement(session->view.changes, command);

	for (uint64_t rows = unit_random_below(&session->random, 300); rows > 0; rows--)
		change_a_row(session, statement);
	assert_view_holds(session->pool, &earlier, &before);
	if (unit_random_below(&session->random, 3) == 0)
	{
		changes_undo_from(session->view.changes, statement);
		session->model = before;
	}
	assert_view_holds(session->pool, &session->view, &session->model);
}

static void
run_transaction(Session *session, const char *location)
{
	MemPool *pool = session->pool;
	Model before = session->model;
	TableVersion *base = version_open(pool, location, &published_commits, NULL);
	PendingCommit *pending;

	assert_true(base->index_has_keys);
	session->view = (TableView){base, change_set_create(pool, base), ALL_COMMANDS};
	for (uint32_t command = 0; command < 4; command++)
		run_statement(session, command);

	CommitRequest request = {.changes = session->view.changes,
							 .options = {.compression = COMPRESSION_SNAPPY,
										 .page_rows = 8,
										 .max_file_size = 6 * KILOBYTE}};

	commit_begin(pool, &request, &pending);
	commit_write(pool, &request, &pending);
	if (pending != NULL)
		commit_seal(pool, &request, pending);
	if (pending != NULL && unit_random_below(&session->random, 5) == 0)
	{
		pending_roll_back(pool, pending);
		session->model = before;
	}
	else if (pending != NULL)
	{
		pending_publish(pool, pending);
		pending_finish(pool, pending);
	}

	/* The old version still answers as it did. */
	assert_view_holds(pool, &(TableView){.version = base}, &before);
	pool_reset(pool);
}

static void
test_random_transactions_match_an_array(void **state)
{
	const char *location = create_table(*state);
	Session session = {.pool = pool_create(*state), .random = {.state = 1}};

	engine_settings.work_memory = 16 * KILOBYTE;
	engine_settings.row_group_rows = 32;
	parallel_set_threads(3);
	temp_file_set_folder(unit_temp_folder(*state));
	for (int key = 0; key < KEYS; key++)
		session.model.lengths[key] = ABSENT;
	for (int transaction = 0; transaction < 15; transaction++)
		run_transaction(&session, location);
}

static void
keep_last_of_too_many_columns(void *pool)
{
	TableSchema schema = {.count = MOST_ENCODED_COLUMNS + 2};
	TableConfig config = {.location = "wide"};
	TableVersion version = {.config = &config, .schema = &schema};
	ColumnList last = {&(int){schema.count - 1}, 1};
	ScanCounters counters = {0};

	schema.fields = POOL_ARRAY(pool, Field, schema.count);
	(void) kept_rows_gather(pool, &(TableView){.version = &version},
							&(ScanRequest){.columns = last, .counters = &counters}, &last);
}

/* Its tag would be that of a null in the first column. */
static void
test_a_column_that_no_tag_can_number_is_not_kept(void **state)
{
	expect_failure(SQLSTATE_LIMIT_EXCEEDED, "32769 columns", keep_last_of_too_many_columns, *state);
}

int
main(void)
{
	const struct CMUnitTest tests[] = {POOL_TEST(test_random_transactions_match_an_array),
									   POOL_TEST(test_a_column_that_no_tag_can_number_is_not_kept)};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
