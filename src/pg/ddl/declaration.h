/* A Hudi table as declared, checked against what is stored at its location. */
#pragma once

#include "engine/version/version.h"
#include "pg/catalog/location.h"
#include "pg/catalog/options.h"

typedef struct Declaration
{
	MemPool *pool;
	const char *name;
	List *options; /* to keep in the catalog; completed with the location, key and partitions */
	const DeclaredOptions *declared;
	Location location;
	bool chose_location;
	const TableVersion *stored; /* NULL if the table is yet to be made, or is plain Parquet */
	TableConfig config;         /* the stored one, or else the one wanted */
	NameList unique;            /* what identifies a row; none for a keyless table */
	NameList never_null;        /* those of `unique` that hold no null */
} Declaration;

static inline bool
declaration_is_parquet(const Declaration *declaration)
{
	return declaration->declared->table.is_plain_parquet;
}

/* Whether there is a key, which can recur in other partitions. */
static inline bool
scope_is_partition(const TableConfig *config)
{
	return config->key_fields.count > 0 && config->partition_fields.count > 0 &&
		   !config->key_is_global;
}

/*
 * For CREATE. `primary_key` has the Strings of a PRIMARY KEY clause, or is NIL. Checks the
 * options, the user's right to the location, and that nothing contradicts the stored table.
 */
Declaration *declaration_for_new(const char *name, Oid server, List *options, List *primary_key);

/* The same checks for a table in the catalog, with its options as they are now. */
Declaration *declaration_for_existing(Oid foreign_relid);

/* Fails on options that suit only an existing table. A restore may be waiting for that table. */
void declaration_require_creatable(const Declaration *declaration);

/* Fails unless these Strings name what identifies a row. */
void declaration_check_primary_key(const Declaration *declaration, List *primary_key);
