/* Which file groups clustering has sorted, and how. Losing this costs one more clustering. */
#pragma once

#include "hudi/timeline/timeline.h"

typedef struct SortedGroup
{
	uint64_t file_id; /* a hash of it */
	uint64_t order;   /* a hash of the columns' names */
	uint64_t time;    /* a hash of the clustering's instant */
	uint64_t rows;    /* that it had then */
} SortedGroup;

typedef struct SortRecord
{
	int64_t paused_until; /* after a loss to writers; in microseconds since 1970 */
	SortedGroup *groups;  /* by their file ids */
	size_t count;
} SortRecord;

const char *sort_record_path(MemPool *pool, const TableConfig *config);

/* Empty if the file is missing, damaged or of another version. */
SortRecord sort_record_read(MemPool *pool, const TableConfig *config);

/* Puts the groups in order. */
Slice sort_record_encode(MemPool *pool, SortRecord *record);

SortedGroup sorted_group_of(const char *file_id, NameList order, InstantTime time, uint64_t rows);

/* NULL if the group is not recorded. */
const SortedGroup *sort_record_find(const SortRecord *record, const char *file_id);
