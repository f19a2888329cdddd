/* Building a table's record index while writes go on. */
#include "postgres.h"

#include "base/parallel.h"
#include "engine/keys/index_build.h"
#include "engine/keys/key_sample.h"
#include "index/prune.h"
#include "pg/bridge.h"
#include "pg/services/index_news.h"
#include "pg/services/reindexer.h"
#include "pg/services/rewriter.h"
#include "pg/transaction/head_index.h"
#include "pg/transaction/location_lock.h"

/* Their keys are read under the writer's lock, in a few milliseconds. */
#define MOST_ROWS_AT_THE_END 20000

/* Each has less to read than the one before, unless other engines keep rewriting the files. */
#define MOST_ROUNDS 20

typedef struct Reindexer
{
	const TableOptions *options;
	ServiceMode mode;
	bool forgets_other_keys;
	IndexBuild *build;
	TableVersion *head;
} Reindexer;

static IndexChoice
choice_for(const Reindexer *run)
{
	return index_choice_of(run->options, run->head->config);
}

static void
advance(void *arg, size_t task)
{
	const Reindexer *run = arg;

	index_build_advance(run->build, run->head);
}

/* Writers that hold the state which this replaces must open it again, however this ends. */
static void
note_replacement(void *arg)
{
	index_news_note_replacement();
}

static void
join(MemPool *pool, Reindexer *run)
{
	MemPool *guard = pool_create(pool);

	pool_defer(guard, note_replacement, NULL);
	run->head = index_build_join(pool, run->build, run->head, choice_for(run));
	pool_destroy(guard);
}

static void
finish(MemPool *pool, const Reindexer *run)
{
	MemPool *guard = pool_create(pool);

	pool_defer(guard, note_replacement, NULL);

	InstantTime state = index_build_finish(run->build, run->head);

	pool_destroy(guard);
	if (run->forgets_other_keys)
		record_index_forget_keys(pool, run->options->location, state);
}

typedef enum Round
{
	ROUND_HAS_MORE,
	ROUND_HAS_STORED,
	ROUND_IS_NEEDLESS
} Round;

static Round
work_under_lock(MemPool *pool, Reindexer *run, int round)
{
	IndexChoice choice = choice_for(run);

	if (!index_build_follows(run->build, run->head, choice))
	{
		/* A writer has built it meanwhile. */
		if (round > 0 && !run->forgets_other_keys &&
			(run->mode != SERVICE_NOW || choice.type != INDEX_RECORD) &&
			version_index_serves(run->head, choice))
			return ROUND_IS_NEEDLESS;
		join(pool, run);
	}

	/* Checking a key's bucket needs its spelling. */
	if (choice.type == INDEX_BUCKET)
		key_sample_settle(run->head, run->head);

	uint64 rows = index_build_rows_left(run->build, run->head);

	if (rows > (round == 0 ? 0 : MOST_ROWS_AT_THE_END))
		return ROUND_HAS_MORE;
	finish(pool, run);
	return ROUND_HAS_STORED;
}

static bool
build_in_rounds(MemPool *pool, Reindexer *run, IndexBuildStart start)
{
	const char *location = run->options->location;
	MemPool *round_pool = pool_create(pool);
	Round outcome = ROUND_HAS_MORE;

	run->build = index_build_create(pool, start);
	for (int round = 0; outcome == ROUND_HAS_MORE && round < MOST_ROUNDS; round++)
	{
		pool_reset(round_pool);
		run->head = rewriter_lock_head(round_pool, location, run->mode == SERVICE_NOW || round > 0);
		if (run->head == NULL)
			return false;
		if (round == 0)
			(void) location_lock(location, LOCATION_INDEXING, true);
		outcome = round == 0 && start == BUILD_FROM_STORED &&
						  version_index_serves(run->head, choice_for(run))
					  ? ROUND_IS_NEEDLESS
					  : work_under_lock(round_pool, run, round);
		rewriter_unlock_head(location);
		if (outcome == ROUND_HAS_MORE)
			parallel_for(1, advance, run);
	}
	location_unlock(location, LOCATION_INDEXING);
	if (outcome == ROUND_HAS_MORE && run->mode == SERVICE_NOW)
		fail_with_hint(
			SQLSTATE_SERIALIZATION_FAILURE, "Retry when it writes less.",
			"another writer kept changing Hudi table \"%s\" while its index was being built",
			location);
	return outcome == ROUND_HAS_STORED;
}

static bool
build_if_needed(MemPool *pool, Reindexer *run)
{
	const char *location = run->options->location;
	bool has_met_damage = index_news_has_damage(location);
	MemPool *scratch = pool_create(pool);
	IndexBuildStart start =
		run->mode == SERVICE_NOW || has_met_damage ? BUILD_ANEW : BUILD_FROM_STORED;

	run->head = version_open(scratch, location, &published_commits, NULL);
	if (start == BUILD_ANEW && !version_index_is_sound(run->head))
		start = BUILD_OVER_DAMAGE;

	bool is_needed =
		run->head->commit_count > 0 && (run->mode == SERVICE_NOW || start == BUILD_OVER_DAMAGE ||
										!version_index_serves(run->head, choice_for(run)));

	pool_destroy(scratch);

	bool has_stored = is_needed && build_in_rounds(pool, run, start);

	if (has_stored || !is_needed)
		index_news_clear_damage(location);
	return has_stored;
}

/* The cleaner would take the drafts, and the runs that they borrow, for leftovers. */
static bool
build_beside_no_cleaner(MemPool *pool, const Service *service, void *arg)
{
	Reindexer *run = arg;

	if (!location_lock(run->options->location, LOCATION_CLEANER, run->mode == SERVICE_NOW))
		return false;

	bool has_stored = build_if_needed(pool, run);

	location_unlock(run->options->location, LOCATION_CLEANER);
	return has_stored;
}

/* Asked without a lock, so that no other service loses its turn to it. */
static bool
may_be_due(const TableOptions *options)
{
	MemPool *pool = pool_create(pool_of_context(CurrentMemoryContext));
	const TableVersion *head = version_open(pool, options->location, &published_commits, NULL);
	bool is_due = index_news_has_damage(options->location) ||
				  !version_index_serves(head, index_choice_of(options, head->config));

	pool_destroy(pool);
	return is_due;
}

bool
reindexer_run(const ServiceTable *table, ServiceMode mode)
{
	/* An interrupted build leaves a state that writers can use, and files for the cleaner. */
	if (mode == SERVICE_IF_BEGUN || (mode == SERVICE_IF_DUE && !may_be_due(table->options)))
		return false;
	return rewriter_run(table, mode, "reindex", build_beside_no_cleaner,
						&(Reindexer){.options = table->options, .mode = mode});
}

void
reindexer_replace_all(MemPool *pool, const TableOptions *options)
{
	(void) build_if_needed(
		pool, &(Reindexer){.options = options, .mode = SERVICE_NOW, .forgets_other_keys = true});
}
