/* Cleaning a table, with regard to all that this cluster may still read. */
#pragma once

#include "nodes/pg_list.h"

#include "engine/services/clean.h"
#include "pg/services/service.h"

/* On a primary. No rollback undoes it. Returns whether it removed files. */
bool cleaner_run(const ServiceTable *table, ServiceMode mode);

/* What this cluster may still read of a table. */
typedef struct CleanerSurvey
{
	CleanHorizon horizon;
	CleanRequest request;
	List *consumers; /* of ConsumerNeed */
} CleanerSurvey;

typedef bool (*CleanerWork)(MemPool *pool, CleanerSurvey *survey, ServiceMode mode);

/* Holds LOCATION_CLEANER for the survey and the work. False if the work was not called. */
bool cleaner_take_turn(const ServiceTable *table, ServiceMode mode, CleanerWork work);

/* For other work in the cleaner's turn: waits for LOCATION_CLEANER, which the caller unlocks. */
void cleaner_lock(MemPool *pool, const char *location);

/* Fails if the folder belongs to another database, whose options and consumers this cannot see. */
void refuse_copy(const char *location, const char *verb);

/* Those of every database, and of the standbys that send feedback. */
void keep_for_snapshots(CleanHorizon *horizon);
