/*
 * The live files as the archived commits left them. The list stands in for those commits, so that
 * readers need not list folders and a lost file is still an error. It can always be done without.
 */
#pragma once

#include "hudi/timeline/file_slices.h"

typedef struct ArchivedFile
{
	InstantTime time;  /* of a base file's commit, or where a log is placed */
	InstantTime state; /* of the record index, if a base file's commit named one */
	WriteStat stat;
} ArchivedFile;

typedef struct ArchivedFiles
{
	InstantTime before; /* a commit; the list covers all that are earlier. Empty if there is none */
	bool are_own;       /* all those commits were ours, each built on the one before */
	ArchivedFile *files; /* oldest file group first */
	size_t count;
} ArchivedFiles;

const char *archived_files_path(MemPool *pool, const TableConfig *config);

/* Whether a list that ends before that commit is part of the version. */
bool archived_files_serve(InstantTime before, const CommittedWrites *version);

/* None if the stored list is missing or damaged, or is not part of that version. */
ArchivedFiles archived_files_read(MemPool *pool, const TableConfig *config,
								  const CommittedWrites *version);

Slice archived_files_encode(MemPool *pool, const ArchivedFiles *list);

/*
 * Appends the live groups' files, in their memory. `state_key` is the key in extraMetadata that
 * names the index's state. In file_slices.c.
 */
void file_groups_list(FileGroups *all, const char *state_key, ArchivedFiles *list);
