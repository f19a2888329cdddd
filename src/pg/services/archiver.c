/* Archiving a table's timeline, behind the cleaner. */
#include "postgres.h"

#include "utils/guc.h"

#include "engine/services/archival.h"
#include "pg/feed/consumer_needs.h"
#include "pg/module.h"
#include "pg/services/archiver.h"
#include "pg/services/cleaner.h"

static int archive_after_commits;
static int archive_keep_commits;

/* A cursor names the writes that were unfinished, and only the timeline tells how they ended. */
static void
keep_for_cursors(CleanHorizon *horizon, List *consumers)
{
	InstantTime earliest = horizon_earliest(horizon);
	ListCell *cell;

	foreach(cell, consumers)
	{
		const ConsumerNeed *consumer = lfirst(cell);
		const CommittedWrites *cursor = &consumer->cursor;

		if (!horizon_is_reached(horizon, cursor, earliest))
			continue;
		if (instant_is_set(consumer->first_pending))
			horizon_keep_before(horizon, consumer->first_pending);
		horizon_keep_through(horizon, committed_writes_last(cursor));
	}
}

static bool
archive_table(MemPool *pool, CleanerSurvey *survey, ServiceMode mode)
{
	ArchivalLimits limits = {.kept_commits = archive_keep_commits,
							 .fewest_commits = mode == SERVICE_NOW ? 1 : archive_after_commits};

	keep_for_cursors(&survey->horizon, survey->consumers);
	return archival_run(pool, &survey->request.service, survey->horizon, limits) > 0;
}

/* Whatever an interrupted run has left is a sound timeline, but for Hudi's lock. */
bool
archiver_run(const ServiceTable *table, ServiceMode mode)
{
	return mode != SERVICE_IF_BEGUN && cleaner_take_turn(table, mode, archive_table);
}

void
archiver_init(void)
{
	DefineCustomIntVariable("hudi_fdw.archive_after_commits",
							"Sets how many commits a worker archives at once, at the least.", NULL,
							&archive_after_commits, 50, 1, INT_MAX, PGC_SUSET, 0, NULL, NULL, NULL);
	DefineCustomIntVariable("hudi_fdw.archive_keep_commits",
							"Sets how many commits archiving leaves on a timeline, at the least.",
							NULL, &archive_keep_commits, 20, 1, INT_MAX, PGC_SUSET, 0, NULL, NULL,
							NULL);
}
