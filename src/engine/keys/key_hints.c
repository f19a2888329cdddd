/* What Hudi's record keys and file names tell of where a key is. */
#include "engine/keys/key_hints.h"

#include "hudi/keys/bucket.h"

bool
record_keys_are_known(const KeyLayout *keys)
{
	const TableConfig *config = keys->config;

	for (int i = 0; i < keys->key.count && !config->created_by_us; i++)
		if (!type_has_one_spelling(keys->schema->fields[keys->key.columns[i]].type))
			return false;
	return config->populate_meta_fields && config->key_generator != KEYGEN_OTHER &&
		   config->spelling_conflict == NULL;
}

static void
add_spelling(const KeyLayout *keys, const Cell *row, Vector *spellings)
{
	record_key_append(keys, row, &spellings->values);
	vector_end_row(spellings, false);
}

void
record_key_spellings(const KeyLayout *keys, const Cell *row, Vector *spellings)
{
	vector_clear(spellings);
	add_spelling(keys, row, spellings);

	/* Whether a lone field is named depends on the writer, and can vary within one table. */
	if (keys->key.count == 1 &&
		(!keys->config->created_by_us || keys->config->key_generator == KEYGEN_COMPLEX))
	{
		KeyLayout other = *keys;

		other.has_field_names = !keys->has_field_names;
		add_spelling(&other, row, spellings);
	}
}

uint32_t
bucket_of_slice(const TableConfig *config, const FileSlice *slice)
{
	uint32_t bucket;

	if (config->index.type != INDEX_BUCKET || config->index.buckets == 0 ||
		config->bucket_scheme != BUCKETS_FIXED || !bucket_of_file_id(slice->file_id, &bucket))
		return ANY_BUCKET;
	return bucket < GREATER(config->index.buckets, LIKELY_BUCKETS) ? bucket : ANY_BUCKET;
}

typedef struct Hashing
{
	const KeyLayout *keys;
	const Cell *row;
	ByteBuf *scratch;
	uint32_t bucket;
} Hashing;

static void
hash_row(void *arg)
{
	Hashing *hashing = arg;

	hashing->bucket = bucket_of_row(hashing->keys, hashing->row, hashing->scratch);
}

uint32_t
bucket_of_stored_row(const KeyLayout *keys, const Cell *row, ByteBuf *scratch)
{
	Hashing hashing = {keys, row, scratch, ANY_BUCKET};
	Failure failure;

	if (!attempt(hash_row, &hashing, &failure) &&
		strcmp(failure.sqlstate, SQLSTATE_OUT_OF_MEMORY) == 0)
		fail_again(&failure);
	return hashing.bucket;
}
