/* One clustering, from its instant to its completion. CLUSTERING.md has the protocol. */
#pragma once

#include "engine/services/cluster_planner.h"
#include "engine/services/service_commit.h"

typedef struct Clustering Clustering;

typedef struct ClusterOutcome
{
	bool has_committed;
	const char *loss; /* why some or all of its work is lost, worded to follow "because"; or NULL */
} ClusterOutcome;

/* Under the writer's lock, with the head. NULL if it cannot begin, and then *refusal says why. */
Clustering *cluster_begin(MemPool *pool, const Service *service, TableVersion *head,
						  ClusterPlan plan, const char **refusal);

/* Needs no lock. */
void cluster_write(Clustering *clustering, WriteOptions options);

/*
 * Under the writer's lock, with the head as it is now. Commits the bins that no writer has touched.
 */
ClusterOutcome cluster_complete(Clustering *clustering, const TableVersion *head);

/* Removes what has not been committed. Needs no lock. */
void cluster_end(Clustering *clustering);

/* Tells later runs to try nothing without the writer's lock until then. */
void cluster_pause(MemPool *pool, const Service *service, int64_t until);
