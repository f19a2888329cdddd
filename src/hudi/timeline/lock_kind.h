/* What a kind of lock provides. table_lock.c adds claims, waiting and sharing. */
#pragma once

#include "hudi/timeline/table_lock.h"

/* The pool lasts for the call. */
typedef bool (*LockMethod)(MemPool *pool, const TableLock *lock);

typedef struct LockKind
{
	const char *file;         /* within the lock's folder */
	const char *timeout_hint; /* for one who has waited for it in vain */

	bool (*is_taken)(MemPool *pool, const char *path);
	LockMethod is_held;

	/* By another cluster or engine. A commit's owner begins with its cluster and a hyphen. */
	LockMethod is_foreign;

	/* Also true if the owner has it already. */
	LockMethod try_take;

	/* These two do nothing unless the owner has it. The first is safe on any thread. */
	void (*renew)(MemPool *pool, const TableLock *lock);
	LockMethod release; /* whether it has removed a file, which is not yet durable */
} LockKind;

struct TableLock
{
	const LockKind *kind;
	const char *location;
	const char *folder;
	const char *path;
	const char *claim_path;
	const char *owner;
	const char *signature; /* the claim's first line */
	const char *claim;     /* all of it */
	bool is_in_timeline_folder;
	bool removal_is_unsynced;
	TableLock *next_taken;
};

extern const LockKind lock_by_file;
extern const LockKind lock_by_lease;

/* What follows the signature in a claim or a lock file. NULL if it is absent, or has another. */
const char *lock_file_read(MemPool *pool, const char *path, const char *signature);
