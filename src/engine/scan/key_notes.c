/* The keys of the rows that were found last. */
#include "engine/scan/key_notes.h"

#include "index/key_map.h"

#define MOST_NOTED_KEYS 8192

typedef struct KeyNotes
{
	MemPool *pool;
	KeyMap *numbers; /* in `keys`, by RowId */
	Vector keys;
} KeyNotes;

static inline bool
takes_notes(const TableVersion *version)
{
	return version->config->merge_on_read || version->notes_keys;
}

void
key_notes_forget(TableVersion *version)
{
	if (version->key_notes != NULL)
		pool_destroy(version->key_notes->pool);
	version->key_notes = NULL;
}

static KeyNotes *
make_room_for_notes(TableVersion *version)
{
	KeyNotes *notes = version->key_notes;

	if (notes != NULL && notes->keys.count < MOST_NOTED_KEYS &&
		vector_bytes(&notes->keys) < MEGABYTE)
		return notes;
	key_notes_forget(version);

	MemPool *pool = pool_create(version->pool);

	notes = POOL_NEW(pool, KeyNotes);
	*notes = (KeyNotes){pool, key_map_create(pool, 4 * MEGABYTE), vector_new(pool, 0)};
	return version->key_notes = notes;
}

static void
add_note(KeyNotes *notes, Slice key, RowId id)
{
	if (id == NO_ROW)
		return;
	vector_append(&notes->keys, key);
	key_map_put(notes->numbers, slice_of(&id, sizeof(id)), notes->keys.count - 1);
}

void
version_note_keys(TableVersion *version, const Vector *keys, const RowId *ids)
{
	if (!takes_notes(version))
		return;

	KeyNotes *notes = make_room_for_notes(version);

	for (uint32_t i = 0; i < LESSER(keys->count, MOST_NOTED_KEYS); i++)
		add_note(notes, vector_value(keys, i), ids[i]);
}

void
version_note_key(TableVersion *version, Slice key, RowId id)
{
	if (takes_notes(version))
		add_note(make_room_for_notes(version), key, id);
}

bool
version_recall_key(TableVersion *version, RowId id, Slice *key)
{
	const KeyNotes *notes = version->key_notes;
	uint64_t number;

	if (notes == NULL || !key_map_get(notes->numbers, slice_of(&id, sizeof(id)), &number))
		return false;
	*key = vector_value(&notes->keys, (uint32_t) number);
	return true;
}
