/* A file of the archive: a Parquet part, a manifest, or our list of the archived commits' files. */
#include "fuzz.h"

#include "hudi/timeline/archive.h"
#include "hudi/timeline/archive_format.h"
#include "hudi/timeline/archived_files.h"
#include "hudi/timeline/commit_metadata.h"

#define PART "10000101000000000_99991231000000000_0.parquet"
#define MANIFEST "{\"files\":[{\"fileName\":\"" PART "\",\"fileLen\":1}]}"

/* The list begins with its format, and the length and text of a commit's time. */
#define LIST_TIME_OFFSET 2

static void
ask_archive(void *pool)
{
	TableConfig config = fuzz_config(9);
	Archive *archive = archive_open(pool, &config);

	(void) archive_last_completion(archive);
	fuzz_require(instant_is_set(archive_completion(archive, (InstantTime){"20240101000000000"})),
				 "every archived instant has a time of completion");
}

static void
merge_parts(void *pool)
{
	TableConfig config = fuzz_config(9);

	archive_of_parquet.merge(pool, &config, archive_of_parquet.list(pool, &config),
							 pool_printf(pool, "%s/merged", fuzz_folder()));
}

static void
read_list(MemPool *pool, Slice bytes)
{
	TableConfig config = fuzz_config(9);
	InstantTime before;

	if (bytes.size < LIST_TIME_OFFSET + INSTANT_DIGITS + sizeof(uint64_t) ||
		!instant_parse(slice_of(bytes.data + LIST_TIME_OFFSET, INSTANT_DIGITS), &before))
		return;
	(void) fuzz_store(pool, OWN_FOLDER "/archived_files", fuzz_reseal(pool, bytes));

	ArchivedFiles list =
		archived_files_read(pool, &config, &(CommittedWrites){.times = &before, .count = 1});

	for (size_t i = 0; i < list.count; i++)
		fuzz_require(path_is_inside_table(list.files[i].stat.path), "no path leaves the table");
}

void
fuzz_one(MemPool *pool, Slice input)
{
	bool is_part = input.size > 0 && input.data[0] == 'P';

	if (is_part)
		(void) fuzz_store(pool, PART, input);
	(void) fuzz_store(pool, "manifest_1", is_part ? slice_of_text(MANIFEST) : input);
	(void) fuzz_step(ask_archive, pool);
	(void) fuzz_step(merge_parts, pool);
	read_list(pool, input);
}
