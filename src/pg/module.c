/* Loading the library: settings, hooks and the wrapper's handler. */
#include "postgres.h"

#include "fmgr.h"
#include "miscadmin.h"
#include "storage/fd.h"
#include "utils/guc.h"

#include "base/cache.h"
#include "base/parallel.h"
#include "base/temp_file.h"
#include "engine/settings.h"
#include "pg/bridge.h"
#include "pg/catalog/object_store.h"
#include "pg/compat.h"
#include "pg/module.h"
#include "pg/scan/constraints.h"
#include "pg/services/clusterer.h"
#include "pg/services/compactor.h"
#include "storage/storage.h"

PG_MODULE_MAGIC;

PGDLLEXPORT void _PG_init(void);

/* Even on two cores a third pays, since each waits for the disk at the end of every file. */
#define DEFAULT_THREADS 3

static int work_mem_kilobytes;
static int cache_kilobytes;
static int row_group_rows;
static int threads;

static void
assign_work_mem(int kilobytes, void *extra)
{
	engine_settings.work_memory = (size_t) kilobytes * KILOBYTE;
}

static void
assign_cache_size(int kilobytes, void *extra)
{
	cache_set_limit((size_t) kilobytes * KILOBYTE);
}

static void
assign_row_group_rows(int rows, void *extra)
{
	engine_settings.row_group_rows = (uint32_t) rows;
}

static void
assign_threads(int count, void *extra)
{
	parallel_set_threads(count);
}

static void
define_engine_settings(void)
{
	DefineCustomIntVariable(
		"hudi_fdw.work_mem",
		"Sets the memory for a transaction's changes to Hudi tables, past which they spill.",
		"Pending keys and the caches of a writer are sized in proportion.", &work_mem_kilobytes,
		(int) (DEFAULT_WORK_MEMORY / KILOBYTE), 256, MAX_KILOBYTES, PGC_USERSET, GUC_UNIT_KB, NULL,
		assign_work_mem, NULL);
	DefineCustomIntVariable("hudi_fdw.cache_size",
							"Sets the memory in which a session keeps parsed metadata.", NULL,
							&cache_kilobytes, (int) (DEFAULT_CACHE_BYTES / KILOBYTE), 0,
							MAX_KILOBYTES, PGC_USERSET, GUC_UNIT_KB, NULL, assign_cache_size, NULL);
	DefineCustomIntVariable("hudi_fdw.row_group_rows",
							"Sets the most rows in a new Parquet row group.", NULL, &row_group_rows,
							DEFAULT_ROW_GROUP_ROWS, 16, 16 * 1024 * 1024, PGC_USERSET, 0, NULL,
							assign_row_group_rows, NULL);
	DefineCustomIntVariable(
		"hudi_fdw.threads", "Sets how many threads work on one commit or aggregation.", NULL,
		&threads, DEFAULT_THREADS, 1, 64, PGC_SUSET, 0, NULL, assign_threads, NULL);
	DefineCustomBoolVariable("hudi_fdw.splice",
							 "Copies unchanged Parquet pages instead of encoding them again.", NULL,
							 &engine_settings.splice, true, PGC_USERSET, 0, NULL, NULL, NULL);
	DefineCustomBoolVariable(
		"hudi_fdw.evict_old_files",
		"Drops a base file from the system's cache while a commit writes its successor.",
		"Files stay if another session is reading the table.", &engine_settings.evicts_old_files,
		true, PGC_USERSET, 0, NULL, NULL, NULL);
}

static void
require_preload(void)
{
	if (!process_shared_preload_libraries_in_progress)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("hudi_fdw must be loaded when the server starts"),
				errhint("Add hudi_fdw to shared_preload_libraries in postgresql.conf, and restart "
						"the server."));
}

void
_PG_init(void)
{
	/*
	 * Without its hooks in every backend a write could go past them, and without its shared memory
	 * a function would crash. So the library refuses to load, whichever function asks for it.
	 */
	require_preload();
	bridge_install();
	temp_file_set_folder("base/" PG_TEMP_FILES_DIR);
	storage_follow_fsync_setting(&enableFsync);
	define_engine_settings();
	ddl_init();
	scan_init();
	modify_init();
	constraints_init();
	workers_init();
	transaction_init();
	recovery_init();
	pins_init();
	cleaner_init();
	compactor_init();
	clusterer_init();
	archiver_init();
	metadata_keeper_init();
	index_news_init();
	mirrors_init();

	/* Last, so that its callbacks at the end of a transaction come first. */
	object_store_init();
	MarkGUCPrefixReserved("hudi_fdw");
}

PG_FUNCTION_INFO_V1(hudi_fdw_handler);

Datum
hudi_fdw_handler(PG_FUNCTION_ARGS)
{
	FdwRoutine *routine = makeNode(FdwRoutine);

	scan_add_callbacks(routine);
	modify_add_callbacks(routine);
	PG_RETURN_POINTER(routine);
}
