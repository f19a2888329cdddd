/* The log files of one file group: which of them belong to its newest slice, and in what order. */
#pragma once

#include "hudi/timeline/archive.h"
#include "hudi/timeline/file_slices.h"

typedef struct GroupLog
{
	LogFile file; /* its path is relative to the table */
	Slice file_id;
	const char *token;

	/* It follows the newest base file that is not after this. Empty if only the archive knows. */
	InstantTime placed_at;
} GroupLog;

/* For a log of ours, from its time, version, writer and promise. */
const char *log_file_name(MemPool *pool, const char *file_id, const LogFile *log);

/* False unless it ends in .<file id>_<instant>.log.<version>[_<write token>]. Keeps the path. */
bool group_log_parse(const char *path, GroupLog *log);

void log_file_measure(LogFile *log, const WriteStat *stat);

/*
 * Puts them in the order of merging, and returns how many files they are: at version 6, several
 * commits can append to one.
 */
size_t group_logs_sort(GroupLog *logs, size_t count);

/* Fills the logs of a slice that has its time, or none, from the group's sorted ones. */
void slice_set_logs(MemPool *pool, const TableConfig *config, Archive *archive,
					const GroupLog *logs, size_t count, FileSlice *slice);

/* For qsort(): two GroupLogs of one group, in the order of merging. */
int group_log_compare(const void *left, const void *right);
