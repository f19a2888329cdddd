/*
 * Hudi tables in the catalog.
 *
 * A table made by USING hudi is a pair: the user's partitioned table, the "front", over a single
 * default partition, which is a foreign table of ours. Their attribute numbers are the same. A
 * table made by CREATE FOREIGN TABLE has no front.
 */
#pragma once

#include "fmgr.h"
#include "nodes/parsenodes.h"
#include "storage/lockdefs.h"
#include "utils/relcache.h"

#include "engine/services/retention.h"
#include "hudi/config/table_config.h"
#include "parquet/writer.h"

/* Holds the foreign tables of pairs, and the extension's own tables. */
#define INTERNAL_SCHEMA "hudi_internal"

/* One of the extension's own tables or indexes. */
Oid internal_relation(const char *name);

/* Such a table is read and written by position, so it must have the columns that the code has. */
void internal_table_require_columns(Relation table, int count);

/* The server that the extension creates. */
#define BUILT_IN_SERVER "hudi"

bool is_hudi_server(Oid server);
bool is_hudi_foreign_table(Oid relid);

/* The foreign table of a Hudi table of either kind, or InvalidOid for any other relation. */
Oid hudi_foreign_table_of(Oid relid);

/* The foreign table behind a front, or InvalidOid for any other relation. Quick; takes no lock. */
Oid foreign_table_behind(Oid relid);

/* Whether a foreign table of ours has format 'parquet'. */
bool is_plain_parquet_table(Oid foreign_relid);

/* The relation that users name: the foreign table's front if it has one, else itself. */
Oid user_table_of(Oid foreign_relid);

/*
 * For SQL functions: locks a Hudi table of either kind, checks that the user has one of the
 * privileges in `needed` on it (0 for ownership), and opens its foreign table.
 */
Relation hudi_table_open(Oid relid, LOCKMODE lock, AclMode needed);

/* The same for a procedure that changes the table of its first argument, as only its owner may. */
Relation hudi_table_open_argument(FunctionCallInfo fcinfo, LOCKMODE lock);

Oid table_owner_of(Oid relid);

/* The options that reads and writes need. Keys and partitions come from the stored table. */
typedef struct TableOptions
{
	const char *location; /* absolute and canonical */
	bool upsert_on_duplicate;
	NameList ordering_fields; /* none if not given */
	Compression compression;
	uint64 max_file_size;
	uint32 page_rows;
	bool is_plain_parquet; /* format 'parquet' */
	bool has_index_type;   /* else `index` yields to what the table records */
	IndexChoice index;
	NameList bloom_columns;
	MetadataPolicy metadata_policy;
	bool is_non_blocking;
	Retention retention;
	bool has_partial_option; /* else the table decides */
	bool writes_partial_updates;
	bool has_services_option; /* else they run only on a table that this extension made */
	bool runs_services;
	NameList cluster_by;
	const char *lock_folder; /* of Hudi's lock; absolute. NULL if not given, or for reading */
} TableOptions;

/*
 * Palloc'd. Fails if the table's owner may no longer use the location in that way, and for writing
 * to plain Parquet files.
 */
TableOptions *table_options_of(Oid foreign_relid, bool for_writing);

/* The location alone, with no check of permissions. */
char *table_location_of(Oid foreign_relid);

/* For a location without its table. False if it is in a bucket, and no table has it. */
bool location_connect_by_table(const char *location);
