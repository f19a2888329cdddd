/* Archiving a table's timeline, behind the cleaner. */
#include "postgres.h"

#include "pg/services/archiver.h"

/* Not built yet. */
bool
archiver_run(const ServiceTable *table, ServiceMode mode)
{
	return false;
}
