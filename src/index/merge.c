/* Merging sources of entries through a tournament tree. */
#include "index/merge.h"

#define EXHAUSTED UINT64_MAX

typedef struct Merge
{
	EntrySource source;
	EntrySource **inputs; /* newest first */
	Entry *current;       /* of each input */
	size_t count;
	uint64_t *tree; /* the hash and the input's number in a leaf; the lesser child above */
	bool started;
	bool drops_older;
	SeenKeys seen;
} Merge;

/* A long key's bytes follow it. */
typedef struct SeenKey
{
	uint64_t head;
	uint32_t form;
	uint32_t size;
} SeenKey;

static void
advance_input(Merge *merge, size_t input)
{
	EntrySource *source = merge->inputs[input];
	Entry *entry = &merge->current[input];
	uint64_t least = source->next(source, entry) ? hash_of_head(entry->head) | input : EXHAUSTED;
	uint64_t *tree = merge->tree;

	for (size_t node = merge->count + input; node > 1; node /= 2)
	{
		tree[node] = least;
		least = LESSER(least, tree[node ^ 1]);
	}
	tree[1] = least;
}

/* Keys that share a hash come in no order, so each is compared with all before it. */
bool
seen_keys_add(SeenKeys *seen, const Entry *entry)
{
	SeenKey key = {entry->head, entry->form, (uint32_t) entry->long_key.size};
	SeenKey other;

	if (hash_of_head(entry->head) != seen->hash)
		seen->keys.size = 0;
	seen->hash = hash_of_head(entry->head);
	for (size_t at = 0; at < seen->keys.size; at += sizeof(other) + other.size)
	{
		memcpy(&other, seen->keys.data + at, sizeof(other));
		if (other.head == key.head && other.form == key.form &&
			slice_equal(slice_of(seen->keys.data + at + sizeof(other), other.size),
						entry->long_key))
			return false;
	}
	buf_append(&seen->keys, &key, sizeof(key));
	buf_append(&seen->keys, entry->long_key.data, key.size);
	return true;
}

static bool
next_of_merge(EntrySource *source, Entry *entry)
{
	Merge *merge = (Merge *) source;

	do
	{
		/* The last winner moves on only now, since that invalidates its entry. */
		if (merge->started && merge->tree[1] != EXHAUSTED)
			advance_input(merge, merge->tree[1] & HEAD_OFFSET_MASK);
		merge->started = true;
		if (merge->tree[1] == EXHAUSTED)
			return false;
		*entry = merge->current[merge->tree[1] & HEAD_OFFSET_MASK];
	} while (merge->drops_older && !seen_keys_add(&merge->seen, entry));
	return true;
}

static EntrySource *
create_merge(MemPool *pool, EntrySource *newest, const Run *runs, size_t run_count,
			 bool drops_older)
{
	Merge *merge = POOL_NEW(pool, Merge);

	merge->source.next = next_of_merge;
	merge->drops_older = drops_older;
	merge->seen.keys = buf_new(pool);
	merge->inputs = POOL_ARRAY(pool, EntrySource *, run_count + 1);
	if (newest != NULL)
		merge->inputs[merge->count++] = newest;
	for (size_t i = run_count; i-- > 0;)
		merge->inputs[merge->count++] = run_entries(pool, &runs[i]);
	if (merge->count == 1)
		return merge->inputs[0];

	size_t tree_size = (2 * merge->count + 2) * sizeof(uint64_t);

	merge->current = POOL_ARRAY(pool, Entry, merge->count);
	merge->tree = memset(pool_alloc(pool, tree_size), 0xff, tree_size);
	for (size_t i = 0; i < merge->count; i++)
		advance_input(merge, i);
	return &merge->source;
}

EntrySource *
merge_entries(MemPool *pool, EntrySource *newest, const Run *runs, size_t run_count)
{
	return create_merge(pool, newest, runs, run_count, false);
}

EntrySource *
merge_newest_entries(MemPool *pool, EntrySource *newest, const Run *runs, size_t run_count)
{
	return create_merge(pool, newest, runs, run_count, true);
}
