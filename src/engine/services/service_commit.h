/*
 * The commit of a service that writes base files, from its instant to its completion. It belongs
 * to no transaction. COMPACTION.md has the protocol:
 *
 *   under the writer's lock   service_commit_begin()
 *   under no lock             write the files, named for commit->time, and sync their folders
 *   under the writer's lock   store an index state, built on the head's, as service_state_name(),
 *                             and service_commit_complete()
 *
 * A commit that is left unfinished, for whatever reason, is undone by service_commits_recover().
 */
#pragma once

#include "engine/services/service_lock.h"
#include "engine/version/service_notes.h"
#include "engine/version/version.h"

typedef struct ServiceCommit ServiceCommit;

/*
 * Called under Hudi's lock. Gives a reason to go no further, worded to follow "because", or else
 * NULL. Must not call PostgreSQL.
 */
typedef const char *(*ServiceObjection)(const ServiceCommit *commit, const LockedTable *table,
										const History *history);

struct ServiceCommit
{
	MemPool *pool; /* the heartbeat lasts as long as this */
	const Service *service;
	const char *name;   /* the value of EXTRA_SERVICE */
	const char *action; /* until it completes: clustering then becomes a replacecommit, and
						   compaction a commit */
	void *arg;          /* for objections */
	InstantTime time;   /* set beforehand only to take up a plan that is requested already */

	/* If set, called once it has completed, while Hudi's lock is still held. */
	void (*sequel)(const ServiceCommit *commit, const LockedTable *table);
};

/*
 * These two return NULL if they have done their work, and else the reason why not. `objection` may
 * be NULL.
 */

/*
 * Draws a time, and marks the instant requested and inflight with these contents, and with a
 * heartbeat. A plan that is taken up stays as it is, and needs no writer's lock. A compaction's
 * inflight file gets a content of its own.
 */
const char *service_commit_begin(ServiceCommit *commit, Slice requested, Slice inflight,
								 ServiceObjection objection);

/*
 * Adds our extras to the metadata, and publishes it. `head` was read under the writer's lock, which
 * is still held. `index_state` may be empty. After a refusal, release that lock and undo.
 */
const char *service_commit_complete(ServiceCommit *commit, const TableVersion *head,
									CommitMetadata metadata, InstantTime index_state,
									ServiceObjection objection);

/* Under the writer's lock: a name that no state has, later than the commits that came between. */
InstantTime service_state_name(const ServiceCommit *commit, const TableVersion *head);

/* Removes its files and its instant. A compaction's plan stays, as requested. Needs no lock. */
void service_commit_undo(const ServiceCommit *commit);

/* Undoes the unfinished commits of this cluster's services, none of which may be running. */
bool service_commits_recover(MemPool *pool, const Service *service);
