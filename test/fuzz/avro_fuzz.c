/* A commit, as an Avro container or as JSON, and the table's schema in it. */
#include "fuzz.h"

#include "hudi/timeline/commit_metadata.h"

void
fuzz_one(MemPool *pool, Slice input)
{
	const CommitMetadata *metadata = commit_metadata_parse(pool, input, "input");
	const char *schema = commit_table_schema(metadata);

	for (size_t i = 0; i < metadata->stat_count; i++)
		fuzz_require(path_is_inside_table(metadata->stats[i].path), "no path leaves the table");
	if (schema != NULL)
		schema_require_writable(schema_parse(pool, schema, "input"));
}
