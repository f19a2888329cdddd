/* The jsonb options of hudi_mirror_create and its kin. */
#pragma once

#include "fmgr.h"

#include "pg/mirror/definition.h"

typedef struct MirrorOptions
{
	List *table;   /* DefElems for the target */
	List *exclude; /* the items of exclude_columns, as C strings */
	bool has_exclude;
} MirrorOptions;

MirrorOptions mirror_options_argument(FunctionCallInfo fcinfo, int argument);

/* Sets the exclusions of these definitions. Fails if an item names no column of any. */
void mirror_options_exclude(const MirrorOptions *options, List *definitions);

void require_argument(FunctionCallInfo fcinfo, int argument, const char *name);
