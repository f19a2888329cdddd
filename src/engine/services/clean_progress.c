/* Where the last clean left off: texts that end in a zero byte, and then their checksum. */
#include "engine/services/clean_progress.h"

#include "base/hash.h"
#include "storage/storage.h"

#define PROGRESS_FORMAT "v1"

const char *
clean_progress_path(MemPool *pool, const TableConfig *config)
{
	return pool_printf(pool, "%s/" OWN_FOLDER "/cleaned", config->location);
}

Slice
clean_progress_encode(MemPool *pool, const CleanProgress *progress)
{
	const char *fixed[] = {PROGRESS_FORMAT, progress->earliest.text, progress->circumstances};
	ByteBuf bytes = buf_new(pool);

	for (size_t i = 0; i < COUNT_OF(fixed) + progress->emptied_count; i++)
	{
		const char *text = i < COUNT_OF(fixed) ? fixed[i] : progress->emptied[i - COUNT_OF(fixed)];

		buf_append(&bytes, text, strlen(text) + 1);
	}

	uint64_t checksum = hash_slice(buf_slice(&bytes), 0);

	buf_append(&bytes, &checksum, sizeof(checksum));
	return buf_slice(&bytes);
}

/* Empty at the end. */
static const char *
take_text(Slice *rest)
{
	const char *text = (const char *) rest->data;
	size_t length = strnlen(text, rest->size);

	if (length == rest->size)
	{
		rest->size = 0;
		return "";
	}
	*rest = slice_of(text + length + 1, rest->size - length - 1);
	return text;
}

CleanProgress
clean_progress_read(MemPool *pool, const TableConfig *config)
{
	CleanProgress progress = {.circumstances = ""};
	Slice rest;

	if (!storage_read_file(pool, clean_progress_path(pool, config), &rest) ||
		rest.size < sizeof(uint64_t))
		return progress;
	rest.size -= sizeof(uint64_t);
	if (load_u64(rest.data + rest.size) != hash_slice(rest, 0) ||
		strcmp(take_text(&rest), PROGRESS_FORMAT) != 0 ||
		!instant_parse(slice_of_text(take_text(&rest)), &progress.earliest))
		return progress;
	progress.circumstances = take_text(&rest);
	while (rest.size > 0)
		*POOL_PUSH(pool, progress.emptied, progress.emptied_count) = take_text(&rest);
	return progress;
}
