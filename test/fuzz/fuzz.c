/* libFuzzer's entry points. */
#include "fuzz.h"

#include <stdio.h>
#include <stdlib.h>
#include <utime.h>

#include "base/hash.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

typedef struct Trial
{
	MemPool *pool;
	Slice input;
} Trial;

void
fuzz_require(bool holds, const char *promise)
{
	if (holds)
		return;
	(void) fprintf(stderr, "finding: %s\n", promise);
	abort();
}

bool
fuzz_step(void (*step)(void *arg), void *arg)
{
	Failure failure;

	if (attempt(step, arg, &failure))
		return true;
	fuzz_require(strcmp(failure.sqlstate, SQLSTATE_INTERNAL) != 0 &&
					 strcmp(failure.sqlstate, SQLSTATE_OUT_OF_MEMORY) != 0,
				 failure.message);
	return false;
}

const char *
fuzz_folder(void)
{
	static char folder[1024];

	if (folder[0] == '\0')
	{
		const char *parent = getenv("TMPDIR");

		(void) snprintf(folder, sizeof(folder), "%s/hudi_fuzz.XXXXXX", parent ? parent : "/tmp");
		fuzz_require(mkdtemp(folder) != NULL, "the temporary folder can be made");
	}
	return folder;
}

TableConfig
fuzz_config(int version)
{
	return (TableConfig){.location = fuzz_folder(),
						 .timeline_folder = fuzz_folder(),
						 .history_folder = fuzz_folder(),
						 .version = version,
						 .utc_timeline = true};
}

const char *
fuzz_store(MemPool *pool, const char *name, Slice content)
{
	char *path = pool_printf(pool, "%s/%s", fuzz_folder(), name);

	storage_make_folder(pool_strndup(pool, path, (size_t) (strrchr(path, '/') - path)));
	storage_write_file(path, content);

	/* Readers would wait for a young file that is damaged, as it may be half written. */
	fuzz_require(utime(path, &(struct utimbuf){0}) == 0, "the file can be made old");
	return path;
}

Slice
fuzz_reseal(MemPool *pool, Slice file)
{
	Slice content = slice_of(file.data, file.size - sizeof(uint64_t));
	ByteBuf sealed = buf_new(pool);

	buf_append(&sealed, content.data, content.size);
	buf_append(&sealed, &(uint64_t){hash_slice(content, 0)}, sizeof(uint64_t));
	return buf_slice(&sealed);
}

static void
run_trial(void *arg)
{
	const Trial *trial = arg;

	fuzz_one(trial->pool, trial->input);
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const bool syncs = false;
	Trial trial = {pool_create(NULL), slice_of(data, size)};

	storage_follow_fsync_setting(&syncs);
	(void) fuzz_step(run_trial, &trial);

	FolderListing left = storage_list_unsorted(trial.pool, fuzz_folder());

	for (size_t i = 0; i < left.count; i++)
		storage_remove_tree(pool_printf(trial.pool, "%s/%s", fuzz_folder(), left.entries[i].name));
	pool_destroy(trial.pool);
	return 0;
}
