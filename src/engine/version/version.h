/* A table as of one commit: its schema, its base files and its record index. */
#pragma once

#include "engine/version/history.h"
#include "hudi/keys/keys.h"
#include "index/record_index.h"
#include "parquet/reader.h"

typedef struct TableVersion
{
	MemPool *pool;
	int references;
	const TableConfig *config;
	const TableSchema *schema;
	const char *schema_with_ids; /* NULL unless the table uses schema-on-read evolution */
	const KeyLayout *keys;

	InstantTime time;      /* of the last commit; empty before the first */
	InstantTime last_move; /* of the last commit that changed a row's key or partition */
	InstantTime own_since; /* as history_own_since() */
	InstantTime last_undo; /* as last_undo_on() */
	size_t commit_count;   /* of those that are not archived */
	InstantTime *services; /* those of them that are our services', rising */
	size_t service_count;
	bool has_archive;
	uint64_t circumstances;

	FileSlice *groups; /* by their numbers in RowIds */
	uint32_t group_count;
	uint64_t rows; /* in base files */
	CommittedWrites committed;
	bool is_plain_parquet; /* files without a timeline or meta columns */

	/* Always there for RowIds. If no stored state fits the table, it is blank and finds no key. */
	RecordIndex *index;
	bool index_has_keys;
	bool notes_keys;                /* for version_recall_key(), on copy-on-write too */
	struct KeySearch *key_search;   /* finds keys in the base files in the index's stead; or NULL */
	struct LoggedKeys *logged_keys; /* NULL until needed */
	struct KeyNotes *key_notes;     /* the same */
} TableVersion;

/*
 * The version that `visibility` sees, kept alive until the pool ends. If that is `known`, which
 * may be NULL, it is shared instead of being read again.
 */
TableVersion *version_open(MemPool *pool, const char *location, const Visibility *visibility,
						   TableVersion *known);

/* The time alone does not tell, since commits can complete out of order. */
bool versions_have_same_commits(const TableVersion *a, const TableVersion *b);

/* What leads from one version to a later one. */
typedef enum Succession
{
	BY_SERVICES,    /* only ours, so the rows are the same */
	BY_OWN_COMMITS, /* and them; _hoodie_commit_time and last_move tell what has become of a row */
	BY_OTHER_MEANS  /* another engine, a restore, or what archiving has hidden */
} Succession;

Succession version_succession(const TableVersion *later, const TableVersion *earlier);

/* For the _hoodie_commit_time of a row in a version that follows by our own commits. */
static inline bool
row_is_newer_than(Cell commit_time, const TableVersion *version)
{
	return slice_compare(commit_time.bytes, slice_of_text(version->time.text)) > 0;
}

/* Fails if a change of schema by us would damage the table. */
void version_require_evolvable(const TableVersion *version);

/* The same table without files, as TRUNCATE leaves it. */
TableVersion *version_emptied(MemPool *pool, const TableVersion *version);

/* An empty struct to fill from its own pool, kept alive until `holder` ends. */
TableVersion *version_create(MemPool *holder);

/* Keeps the version alive until the pool ends. */
void version_retain(MemPool *pool, TableVersion *version);
