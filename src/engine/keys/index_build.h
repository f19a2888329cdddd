/*
 * Building an index in steps, between which writers commit. The keys are gathered in drafts, under
 * the RowIds that the writers' own states use. src/index/README.md has the protocol.
 */
#pragma once

#include "engine/keys/version_index.h"

typedef struct IndexBuild IndexBuild;

typedef enum IndexBuildStart
{
	BUILD_FROM_STORED, /* keeps what an earlier state has right */
	BUILD_ANEW,
	BUILD_OVER_DAMAGE /* and first takes the stored keys out of use */
} IndexBuildStart;

/* Reads every block of the version's state. */
bool version_index_is_sound(const TableVersion *version);

IndexBuild *index_build_create(MemPool *pool, IndexBuildStart start);

/* Whether what has been gathered holds for this version too. False before the first join. */
bool index_build_follows(const IndexBuild *build, const TableVersion *version, IndexChoice choice);

/*
 * Under the writer's lock: sees to it that the head's rows have stored RowIds, which writers will
 * keep. Reads no base file. Returns the head as it is then, which the build follows.
 */
TableVersion *index_build_join(MemPool *pool, IndexBuild *build, TableVersion *head,
							   IndexChoice choice);

/* The calls below are for a version that the build follows. */

uint64_t index_build_rows_left(const IndexBuild *build, const TableVersion *version);

/* Reads the keys of those rows. */
void index_build_advance(IndexBuild *build, const TableVersion *version);

/*
 * Under the writer's lock: advances to the head, and stores the result as its state. Returns its
 * name.
 */
InstantTime index_build_finish(IndexBuild *build, const TableVersion *head);
