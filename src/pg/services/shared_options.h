/* The options that count for a folder, which several relations may share. */
#pragma once

#include "pg/catalog/options.h"
#include "pg/services/service.h"

/* The most cautious of the options of the relations at one location. */
typedef struct SharedOptions
{
	Oid relid;
	const char *location;
	Retention retention;
	MetadataPolicy metadata_policy; /* the relation's own choice, once that has committed */
	bool is_committed;              /* whether the relation is */
} SharedOptions;

/* From the table's own, and the committed ones of this database's relations at its location. */
SharedOptions shared_options_of(const ServiceTable *table, ServiceMode mode);
