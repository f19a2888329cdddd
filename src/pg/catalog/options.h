/* Table options, as users write them. */
#pragma once

#include "nodes/pg_list.h"

#include "pg/catalog/hudi_table.h"
#include "pg/catalog/name_list.h"

/* For an option whose default depends on the stored table. */
typedef enum Choice
{
	CHOICE_UNSET,
	CHOICE_NO,
	CHOICE_YES
} Choice;

typedef struct DeclaredOptions
{
	TableOptions table;      /* without its location and lock folder */
	const char *location;    /* as written, or NULL */
	const char *lock_folder; /* likewise */
	NameList record_key;
	NameList partition_by;
	TimeGrain *partition_grains; /* of each of those */
	Choice key_is_global;
	Choice merge_on_read;
	Choice cdc;
	int table_version; /* 0 if not given */
	bool meta_columns;
} DeclaredOptions;

/* Takes DefElems. Fails on an option that is unknown, repeated, malformed or not supported. */
DeclaredOptions *options_parse(List *options);

/* Fails unless tables have an option of this name. */
void options_require_known(const char *name);

/* A copy with lower-case names and string values, from a WITH or OPTIONS clause. */
List *options_normalize(List *options);

/* These take normalized lists, and leave them unchanged. A NULL value means that it is absent. */
const char *options_get(List *options, const char *name);
List *options_set(List *options, const char *name, const char *value);

/* Replaces all of a foreign table's options. */
void options_store(Oid foreign_relid, List *options);

/* `valid` are the names that would have been accepted, as C strings. */
_Noreturn void option_refuse_unknown(const char *name, List *valid);

/* For a server's option that decides which files or hosts are reached. */
void option_require_file_rights(const char *name);
