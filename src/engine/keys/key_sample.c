/*
 * Learning from stored rows how keys and paths are spelled. Hudi leaves much of that to options of
 * the writer, and a key that is one byte off makes the next upsert add a duplicate.
 */
#include "engine/keys/key_sample.h"

#include "base/scratch.h"
#include "engine/version/column_cursor.h"

#define SAMPLED_FILES 6
#define SHOWN_BYTES 200

typedef struct Sample
{
	const TableVersion *stored;
	const KeyLayout *layouts[KEYS_EITHER]; /* by style, and trusting the spelling of every type */
	const KeyLayout *slashed; /* as if it had slash-separated dates, which Spark may not record */
	const FileSlice *slice;
	Cell *row;
	ByteBuf text;
	ByteBuf odd_keys[KEYS_EITHER]; /* a stored key that the style does not give */
	bool has_key;
	bool has_right_path;
	bool has_slashed_path;
	const char *odd_path;
} Sample;

static bool
has_values(const Cell *row, const ColumnList *columns)
{
	for (int i = 0; i < columns->count; i++)
		if (row[columns->columns[i]].is_null || row[columns->columns[i]].bytes.size == 0)
			return false;
	return true;
}

typedef struct PathTrial
{
	Sample *sample;
	const KeyLayout *layout;
	bool matches;
} PathTrial;

static void
try_path(void *arg)
{
	PathTrial *trial = arg;
	Sample *sample = trial->sample;

	sample->text.size = 0;
	partition_path_append(trial->layout, sample->row, &sample->text);
	trial->matches = slice_is(buf_slice(&sample->text), sample->slice->partition);
}

/* The default partition has had two names, and a value that we would refuse says nothing. */
static void
compare_path(Sample *sample)
{
	PathTrial recorded = {.sample = sample, .layout = sample->layouts[KEYS_BARE]};
	PathTrial slashed = {.sample = sample, .layout = sample->slashed};
	Failure failure;

	if (!has_values(sample->row, &sample->stored->keys->partition) ||
		!attempt(try_path, &recorded, &failure))
		return;
	if (recorded.matches)
		sample->has_right_path = true;
	else if (attempt(try_path, &slashed, &failure) && slashed.matches)
		sample->has_slashed_path = true;
	else
		sample->odd_path = sample->slice->partition;
}

static void
compare_key(Sample *sample)
{
	const KeyLayout *keys = sample->stored->keys;
	Cell stored = sample->row[META_RECORD_KEY];

	if (keys->key.count == 0 || stored.is_null || stored.bytes.size == 0 ||
		!has_values(sample->row, &keys->key))
		return;
	sample->has_key = true;
	for (KeyStyle style = 0; style < KEYS_EITHER; style++)
	{
		sample->text.size = 0;
		record_key_append(sample->layouts[style], sample->row, &sample->text);
		if (sample->odd_keys[style].size == 0 &&
			!slice_equal(buf_slice(&sample->text), stored.bytes))
			buf_append(&sample->odd_keys[style], stored.bytes.data,
					   LESSER(stored.bytes.size, SHOWN_BYTES));
	}
}

static void
sample_row(MemPool *pool, Sample *sample, const BaseFile *file, uint32_t row)
{
	const TableSchema *schema = sample->stored->schema;

	for (int column = 0; column < schema->count; column++)
	{
		if (column != META_RECORD_KEY && !is_identity_column(sample->stored->keys, column))
			continue;

		Vector values = vector_new(pool, value_width(schema->fields[column].type));

		column_cursor_read(column_cursor_open(pool, file, column), row, 1, &values);
		sample->row[column] = vector_cell(&values, 0);
	}
	compare_path(sample);
	compare_key(sample);
}

/* A rewritten file starts with its oldest rows, and ends with its newest. */
static void
sample_file(MemPool *parent, Sample *sample, const FileSlice *slice, bool both_ends)
{
	MemPool *pool = pool_create(parent);
	const BaseFile *file = base_file_open(pool, sample->stored->schema, slice);
	uint32_t rows = file->first_rows[file->row_group_count];

	sample->slice = slice;
	if (rows > 0)
		sample_row(pool, sample, file, 0);
	if (rows > 1 && both_ends)
		sample_row(pool, sample, file, rows - 1);
	pool_destroy(pool);
}

/* One row of the smallest file will do, unless it or the table's settings leave a doubt. */
static void
take_sample(MemPool *pool, Sample *sample, bool is_in_doubt)
{
	const TableVersion *stored = sample->stored;
	const FileSlice **files = POOL_ARRAY(pool, const FileSlice *, stored->group_count);
	const FileSlice *smallest = NULL;
	const FileSlice *newest = NULL;
	size_t count = 0;

	for (const FileSlice *slice = stored->groups; slice < stored->groups + stored->group_count;
		 slice++)
	{
		if (slice->rows == 0)
			continue;
		files[count++] = slice;
		if (smallest == NULL || slice->rows < smallest->rows)
			smallest = slice;
		if (newest == NULL || instant_compare(slice->time, newest->time) > 0)
			newest = slice;
	}
	if (count == 0)
		return;
	sample_file(pool, sample, is_in_doubt ? newest : smallest, is_in_doubt);
	if (is_in_doubt || !sample->has_right_path)
		for (size_t i = 0; i < count; i += (count + SAMPLED_FILES - 1) / SAMPLED_FILES)
			sample_file(pool, sample, files[i], true);
}

static bool
has_one_field_complex_key(const TableConfig *config)
{
	return config->key_generator == KEYGEN_COMPLEX && config->key_fields.count == 1;
}

static bool
has_doubtful_partition(const KeyLayout *keys)
{
	for (int i = 0; i < keys->partition.count; i++)
		if (!partition_is_timed(keys->config, i) &&
			!type_has_one_spelling(keys->schema->fields[keys->partition.columns[i]].type))
			return true;
	return false;
}

/* A row can lie in another's folder, after an update under a global index. Not all of them can. */
static void
conclude(MemPool *pool, Sample *sample, TableConfig *config)
{
	bool keys_matter = config->populate_meta_fields || config->index.type == INDEX_BUCKET;

	config->slash_separated_dates |= sample->has_slashed_path;
	if (config->key_style == KEYS_EITHER && (sample->has_key || !keys_matter))
		config->key_style = sample->odd_keys[KEYS_NAMED].size == 0 ? KEYS_NAMED : KEYS_BARE;
	if (config->key_style != KEYS_EITHER && sample->odd_keys[config->key_style].size > 0)
		config->spelling_conflict = pool_printf(
			pool,
			"its record key \"%s\" is spelled unlike its other keys, or unlike its properties say",
			buf_text(&sample->odd_keys[config->key_style]));
	else if (sample->odd_path != NULL && !sample->has_right_path)
		config->spelling_conflict =
			pool_printf(pool, "its partition path \"%s\" is spelled unlike its properties say",
						sample->odd_path);
	else
		config->spelling_is_confirmed =
			sample->has_right_path || !has_doubtful_partition(sample->stored->keys);
}

static const KeyLayout *
trial_layout(MemPool *pool, const TableVersion *stored, KeyStyle style, bool slashed)
{
	TableConfig *trial = POOL_NEW(pool, TableConfig);

	*trial = *stored->config;
	trial->key_style = style;
	trial->slash_separated_dates |= slashed;
	trial->spelling_is_confirmed = true;
	trial->spelling_conflict = NULL;
	return key_layout_create(pool, trial, stored->schema);
}

typedef struct Settlement
{
	TableVersion *version;
	const TableVersion *stored;
} Settlement;

static void
settle(MemPool *pool, void *arg)
{
	TableVersion *version = ((Settlement *) arg)->version;
	const TableVersion *stored = ((Settlement *) arg)->stored;
	Sample sample = {.stored = stored,
					 .row = POOL_ARRAY(pool, Cell, (size_t) stored->schema->count),
					 .text = buf_new(pool)};

	sample.slashed = trial_layout(pool, stored, KEYS_BARE, true);
	for (KeyStyle style = 0; style < KEYS_EITHER; style++)
	{
		sample.layouts[style] = trial_layout(pool, stored, style, false);
		sample.odd_keys[style] = buf_new(pool);
	}
	if (sample.layouts[KEYS_BARE]->obstacle != NULL)
		return;
	take_sample(pool, &sample,
				stored->keys->unspellable >= 0 || has_one_field_complex_key(stored->config));

	TableConfig *config = POOL_NEW(version->pool, TableConfig);

	*config = *version->config;
	conclude(version->pool, &sample, config);
	version->keys = key_layout_create(version->pool, config, version->schema);
	version->config = config;
}

void
key_sample_settle(TableVersion *version, const TableVersion *stored)
{
	const TableConfig *config = version->config;

	/* An update could change such a field unnoticed. */
	if (version->keys->missing_field != NULL)
		table_refuse_writing(config, COPY_ROWS_HINT, version->keys->obstacle);
	if (!config->spelling_is_confirmed && config->spelling_conflict == NULL &&
		(!config->created_by_us || has_one_field_complex_key(config)))
		with_scratch_pool(settle, &(Settlement){version, stored});
}
