/* Where the last clean left off. */
#include "engine/services/clean_progress.h"

#include "engine/services/checked_texts.h"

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

	return checked_texts_encode(pool, (Texts){fixed, COUNT_OF(fixed)},
								(Texts){progress->emptied, progress->emptied_count});
}

CleanProgress
clean_progress_read(MemPool *pool, const TableConfig *config)
{
	CleanProgress progress = {.circumstances = ""};
	Texts stored = checked_texts_read(pool, clean_progress_path(pool, config), PROGRESS_FORMAT);

	if (stored.count < 2 || !instant_parse(slice_of_text(stored.texts[0]), &progress.earliest))
		return progress;
	progress.circumstances = stored.texts[1];
	for (size_t i = 2; i < stored.count; i++)
		*POOL_PUSH(pool, progress.emptied, progress.emptied_count) = stored.texts[i];
	return progress;
}
