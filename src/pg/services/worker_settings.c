/* The settings that govern the background workers. */
#include "postgres.h"

#include <stdatomic.h>

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/pg_db_role_setting.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/guc.h"
#include "utils/rel.h"

#include "pg/services/worker_settings.h"
#include "pg/shared_area.h"

#define SECOND 1000
#define DAY (24 * 3600 * SECOND)

/* By default, a Hudi writer may still commit after so long a silence. */
#define HUDI_HEARTBEAT_SECONDS 120

typedef struct ClusterSettings
{
	atomic_bool runs_services;
	atomic_int load_percent;
} ClusterSettings;

WorkerSettings worker_settings;

static void
publish_to(void *memory)
{
	ClusterSettings *cluster = memory;

	cluster->runs_services = worker_settings.runs_services;
	cluster->load_percent = worker_settings.load_percent;
}

static SharedArea area = {
	.name = "hudi_fdw settings", .item_size = sizeof(ClusterSettings), .initialize = publish_to};

void
worker_settings_publish(void)
{
	publish_to(area.memory);
}

int
service_load_percent(void)
{
	return ((ClusterSettings *) area.memory)->load_percent;
}

/* Leaves *is_on as it is unless the array of name=value has the setting. */
static void
find_setting(ArrayType *settings, bool *is_on)
{
	Datum *items;
	int count;

	deconstruct_array(settings, TEXTOID, -1, false, TYPALIGN_INT, &items, NULL, &count);
	for (int i = 0; i < count; i++)
	{
		const char *item = TextDatumGetCString(items[i]);
		bool value;

		if (pg_strncasecmp(item, SETTING_SERVICES "=", sizeof(SETTING_SERVICES)) == 0 &&
			parse_bool(item + sizeof(SETTING_SERVICES), &value))
			*is_on = value;
	}
}

/* A session keeps the value that its database had when it began, so that value will not do. */
bool
services_are_paused(Oid database)
{
	bool is_on = ((ClusterSettings *) area.memory)->runs_services;
	Relation catalog = table_open(DbRoleSettingRelationId, AccessShareLock);
	ScanKeyData keys[2];

	ScanKeyInit(&keys[0], Anum_pg_db_role_setting_setdatabase, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(database));
	ScanKeyInit(&keys[1], Anum_pg_db_role_setting_setrole, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(InvalidOid));

	SysScanDesc scan = systable_beginscan(catalog, DbRoleSettingDatidRolidIndexId, true, NULL,
										  lengthof(keys), keys);
	HeapTuple row = systable_getnext(scan);
	bool is_null = true;
	Datum settings = row == NULL ? (Datum) 0
								 : heap_getattr(row, Anum_pg_db_role_setting_setconfig,
												RelationGetDescr(catalog), &is_null);

	if (!is_null)
		find_setting(DatumGetArrayTypeP(settings), &is_on);
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	return !is_on;
}

static void
define_number(const char *name, const char *description, int *value, int initial, int least,
			  int most, int flags)
{
	DefineCustomIntVariable(name, description, NULL, value, initial, least, most, PGC_SIGHUP, flags,
							NULL, NULL, NULL);
}

void
worker_settings_init(void)
{
	WorkerSettings *to = &worker_settings;

	DefineCustomBoolVariable(SETTING_SERVICES,
							 "Lets background workers compact, cluster, clean and archive tables.",
							 "It counts when set for the cluster or for a database.",
							 &to->runs_services, true, PGC_SUSET, 0, NULL, NULL, NULL);
	define_number("hudi_fdw.max_workers", "Sets the most background workers that run at once.",
				  &to->max_workers, 4, 2, MOST_WORKERS, 0);
	define_number("hudi_fdw.service_delay",
				  "Sets how long after a commit the workers look at its table.",
				  &to->delay_milliseconds, SECOND, 1, DAY, GUC_UNIT_MS);
	define_number("hudi_fdw.service_interval",
				  "Sets how often the workers look at tables that have no commits.",
				  &to->interval_milliseconds, 300 * SECOND, 10, DAY, GUC_UNIT_MS);
	define_number("hudi_fdw.service_load",
				  "Sets the percentage of its time that a busy worker spends working.",
				  &to->load_percent, 50, 1, 100, 0);
	define_number("hudi_fdw.service_niceness",
				  "Sets how much lower the CPU priority of a worker's heavy work is.",
				  &to->niceness, 10, 0, 19, 0);
	define_number("hudi_fdw.service_threads", "Sets how many threads a worker rewrites files with.",
				  &to->threads, 1, 1, 64, 0);
	define_number("hudi_fdw.failed_write_age",
				  "Sets how long after its last heartbeat another engine's write is rolled back.",
				  &to->failed_write_seconds, 600, HUDI_HEARTBEAT_SECONDS, INT_MAX, GUC_UNIT_S);
	shared_area_request(&area);
}
