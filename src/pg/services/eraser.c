/* Erasing every deleted value from a table's folder. */
#include "postgres.h"

#include "lib/stringinfo.h"
#include "miscadmin.h"
#include "storage/proc.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "engine/feed/erasure.h"
#include "engine/services/erase_commits.h"
#include "engine/services/erase_purge.h"
#include "engine/services/progress.h"
#include "pg/bridge.h"
#include "pg/feed/consumer_needs.h"
#include "pg/services/cleaner.h"
#include "pg/services/compactor.h"
#include "pg/services/eraser.h"
#include "pg/services/pins.h"
#include "pg/services/reindexer.h"
#include "pg/services/rewriter.h"
#include "pg/services/waiting.h"
#include "pg/transaction/location_lock.h"
#include "pg/transaction/snapshot.h"

/* What we wait for may be waiting for our lock on the relation, unseen by the deadlock detector. */
#define DEFAULT_PATIENCE_MILLISECONDS 60000
#define POLL_MILLISECONDS 20

#define AFTER_EVERY_COMMIT ((InstantTime){"99999999999999999"})

typedef struct Eraser
{
	MemPool *pool;
	const ServiceTable *table;
	const char *location;
	bool is_forced;
	Remainder remainder;
	CommittedWrites known;
	Sweep sweep;
} Eraser;

/* The names, between commas, of those that have changes to read from before the boundary. */
static const char *
consumers_behind(MemPool *pool, const char *location, const History *history, InstantTime boundary)
{
	const char *summary = instant_is_set(boundary) ? NULL : erasure_summarize(pool, history);
	StringInfo names = makeStringInfo();
	ListCell *cell;

	foreach(cell, consumer_needs(pool, location))
	{
		const ConsumerNeed *consumer = lfirst(cell);
		CommittedWrites cursor = erasure_carry_over(pool, history, &consumer->cursor);
		bool is_level = summary != NULL
							? erasure_is_level(pool, summary, AFTER_EVERY_COMMIT, &consumer->cursor)
							: instant_compare(cursor.archived_before, boundary) >= 0 &&
								  write_is_committed(&cursor, boundary);

		if (!is_level)
			appendStringInfo(names, "%s\"%s\"", names->len > 0 ? ", " : "", consumer->name);
	}
	return names->data;
}

static const char *
describe_needs(const char *consumers, const char *savepoints)
{
	StringInfo text = makeStringInfo();

	if (consumers[0] != '\0')
		appendStringInfo(text, "consumers %s", consumers);
	if (savepoints[0] != '\0')
		appendStringInfo(text, "%ssavepoints %s", text->len > 0 ? " and " : "", savepoints);
	return text->data;
}

static void
refuse_if_history_is_needed(MemPool *pool, const Eraser *eraser, const TableConfig *config)
{
	History history = history_read(pool, config, &published_commits);
	const char *needs =
		describe_needs(consumers_behind(pool, eraser->location, &history, (InstantTime){0}),
					   purge_savepoints(pool, &history.timeline, (InstantTime){0}));

	if (needs[0] == '\0')
		return;
	if (!eraser->is_forced)
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_IN_USE),
			errmsg("cannot erase Hudi table \"%s\", whose history is needed by %s",
				   eraser->table->name, needs),
			errhint("Let consumers read on and drop savepoints, or call it with force => true."));
	ereport(WARNING,
			errmsg("erasing history of Hudi table \"%s\" that is needed by %s", eraser->table->name,
				   needs),
			errhint("Such consumers have to be reset, and such savepoints are deleted."));
}

/* Their groups are replaced, and a non-blocking writer would use the same ids again. */
static void
refuse_if_partitions_must_go(const Eraser *eraser, const TableVersion *head, const Survey *survey)
{
	for (uint32 group = 0; eraser->table->options->is_non_blocking && group < head->group_count;
		 group++)
		if (survey_finds_emptied(survey, &head->groups[group]))
			ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
					errmsg("cannot erase Hudi table \"%s\", which has concurrency 'non_blocking' "
						   "and a partition without rows",
						   eraser->table->name),
					errhint("Stop its other writers, and erase it with concurrency 'optimistic'."));
}

static Erasure *
draw_boundary(MemPool *pool, const Eraser *eraser, const Service *service)
{
	TableVersion *head = snapshot_newest_version(pool, eraser->location, false);
	const Survey *survey = erase_survey(pool, head);

	progress_begin_phase("planning", 0);
	head = rewriter_lock_head(pool, eraser->location, true);
	refuse_if_partitions_must_go(eraser, head, survey);
	(void) location_lock(eraser->location, LOCATION_ERASING, true);
	erase_discard_failed_writes(pool, service, eraser->is_forced);
	if (erase_retire_emptied(pool, service, head, survey))
		head = snapshot_newest_version(pool, eraser->location, false);

	Erasure *erasure = erase_draw_boundary(pool, service, head, survey);

	rewriter_unlock_head(eraser->location);
	return erasure;
}

static void
rewrite_files(const Eraser *eraser, Erasure *erasure)
{
	ServiceCommit *commit = &erasure->commit;
	WriteOptions options = rewriter_write_options(eraser->table->options);

	options.afresh = true;
	InvalidateCatalogSnapshot();
	erase_require_no_refusal(
		erasure->source->config,
		compactor_rewrite(commit, erasure->source, options, erase_object_to_latecomers));
}

static Remainder
copy_remainder(MemPool *pool, const Remainder *remainder)
{
	Remainder copy = {remainder->boundary,
					  POOL_ARRAY(pool, const char *, remainder->kept_count + 1),
					  remainder->kept_count};

	for (size_t i = 0; i < copy.kept_count; i++)
		copy.kept[i] = pool_strdup(pool, remainder->kept[i]);
	return copy;
}

/* Afterwards the remains are only in files that no version from the boundary on reads. */
static bool
renew_files(MemPool *pool, const Service *service, void *arg)
{
	Eraser *eraser = arg;

	compactor_finish_plans(pool, eraser->table, service);

	Erasure *erasure = draw_boundary(pool, eraser, service);

	if (erasure->source != NULL)
		rewrite_files(eraser, erasure);

	History history = history_read(pool, service->config, &published_commits);

	location_unlock(eraser->location, LOCATION_ERASING);
	erase_require_afresh(pool, service->config, &history, erasure->remainder.boundary);
	eraser->remainder = copy_remainder(eraser->pool, &erasure->remainder);
	eraser->known = committed_writes_copy(eraser->pool, &erasure->known);
	(void) location_lock(eraser->location, LOCATION_CLEANER, true);
	reindexer_replace_all(pool, eraser->table->options);
	location_unlock(eraser->location, LOCATION_CLEANER);
	return true;
}

/* `obstacle` gives NULL, or a description of what is in the way. */
static void
wait_until_clear(Eraser *eraser, const char *(*obstacle)(MemPool *pool, Eraser *eraser))
{
	TimestampTz start = GetCurrentTimestamp();
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "hudi_fdw eraser", ALLOCSET_SMALL_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);

	for (const char *cause; (cause = obstacle(pool_of_context(context), eraser)) != NULL;)
	{
		if (TimestampDifferenceExceeds(start, GetCurrentTimestamp(),
									   LockTimeout > 0 ? LockTimeout
													   : DEFAULT_PATIENCE_MILLISECONDS))
			ereport(
				ERROR, errcode(ERRCODE_LOCK_NOT_AVAILABLE),
				errmsg("could not erase Hudi table \"%s\", because %s", eraser->table->name, cause),
				errhint("Call it again later, or raise lock_timeout."));
		MemoryContextReset(context);
		InvalidateCatalogSnapshot();
		sleep_until(time_after(POLL_MILLISECONDS));
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(context);
}

/* In the cleaner's order, and for its reasons. */
static const char *
reader_of_old_versions(MemPool *pool, Eraser *eraser)
{
	InstantTime boundary = eraser->remainder.boundary;
	CleanHorizon horizon = horizon_begin(pool, table_config_read(pool, eraser->location));
	const History *history = &horizon.order.history;

	if (!instant_is_among(history->committed.times, history->committed.count, boundary))
		return NULL; /* purge_begin() refuses */
	if (instant_compare(horizon_earliest(&horizon), boundary) < 0)
		return "a write that began on an earlier version has still not finished";
	InvalidateCatalogSnapshot();
	keep_for_snapshots(&horizon);
	(void) pins_apply(&horizon, false);
	if (instant_compare(horizon_earliest(&horizon), boundary) < 0)
		return "a running transaction may still read an earlier version";

	const char *behind =
		eraser->is_forced ? "" : consumers_behind(pool, eraser->location, history, boundary);

	return behind[0] != '\0' ? psprintf("consumers %s still need its history", behind) : NULL;
}

static Service
service_for(MemPool *pool, const ServiceTable *table)
{
	return service_describe(pool, table, ROLE_CLEANER, VERB_ERASE);
}

/* A commit of this server may have found a partition's folder before it shows on the timeline. */
static bool
end_purge(MemPool *pool, const Service *service, const Sweep *sweep, int milliseconds)
{
	const char *location = service->config->location;

	if (sweep->emptied_count == 0)
		return purge_end(pool, service, sweep);
	if (!location_lock_yielding(location, LOCATION_COMMITTER, milliseconds))
		return false;

	bool has_ended = purge_end(pool, service, sweep);

	location_unlock(location, LOCATION_COMMITTER);
	return has_ended;
}

static const char *
writer_into_folders(MemPool *pool, Eraser *eraser)
{
	Service service = service_for(pool, eraser->table);

	return end_purge(pool, &service, &eraser->sweep, POLL_MILLISECONDS)
			   ? NULL
			   : "an unfinished write still keeps the folders of emptied partitions";
}

static void
purge(Eraser *eraser)
{
	MemPool *pool = eraser->pool;

	InvalidateCatalogSnapshot();
	cleaner_lock(pool, eraser->location);

	Service service = service_for(pool, eraser->table);

	erase_require_no_refusal(service.config, purge_begin(pool, &service, &eraser->remainder,
														 &eraser->known, eraser->is_forced));
	if (!purge_history(pool, &service, &eraser->sweep))
		erase_require_no_refusal(service.config,
								 "another engine has undone or archived its commit");
	wait_until_clear(eraser, writer_into_folders);
	location_unlock(eraser->location, LOCATION_CLEANER);
}

static void
report_strangers(const Eraser *eraser)
{
	if (eraser->sweep.squatter != NULL)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("could not erase the name of an emptied partition of Hudi table \"%s\", "
					   "because \"%s\" is not Hudi's",
					   eraser->table->name, eraser->sweep.squatter),
				errhint("Move or remove it, and call it again."));
	if (eraser->sweep.stranger != NULL)
		ereport(
			WARNING,
			errmsg(
				"the folder of Hudi table \"%s\" holds files that are not Hudi's, such as \"%s\"",
				eraser->table->name, eraser->sweep.stranger),
			errdetail("They have been left as they are."));
}

void
eraser_run(const ServiceTable *table, bool is_forced)
{
	MemPool *pool = pool_of_context(CurrentMemoryContext);
	MemPool *scratch = pool_create(pool);
	Eraser eraser = {
		.pool = pool, .table = table, .location = table->options->location, .is_forced = is_forced};

	refuse_copy(eraser.location, "erase");

	/* Before any pin, since two erasures would wait for each other's. */
	InvalidateCatalogSnapshot();
	(void) location_lock(eraser.location, LOCATION_ERASER, true);

	Service service = service_for(scratch, table);

	erase_require_possible(scratch, &service,
						   snapshot_newest_version(scratch, eraser.location, false));
	refuse_if_history_is_needed(scratch, &eraser, service.config);
	pool_destroy(scratch);
	InvalidateCatalogSnapshot();
	(void) rewriter_run(table, SERVICE_NOW, VERB_ERASE, renew_files, &eraser);
	progress_begin_phase("waiting for readers", 0);
	wait_until_clear(&eraser, reader_of_old_versions);
	purge(&eraser);
	report_strangers(&eraser);
}

bool
eraser_resume(MemPool *pool, const ServiceTable *table)
{
	if (!purge_is_unfinished(pool, table->options->location))
		return false;

	Service service = service_for(pool, table);
	Sweep sweep;

	if (purge_history(pool, &service, &sweep))
		(void) end_purge(pool, &service, &sweep, POLL_MILLISECONDS);
	return true;
}
