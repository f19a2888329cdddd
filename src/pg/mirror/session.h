/* The settings, transactions and errors of a mirror's worker. */
#pragma once

typedef struct MirrorSettings
{
	int batch_milliseconds;
	int batch_kilobytes;
	int max_wal_megabytes; /* or -1 */
} MirrorSettings;

extern MirrorSettings mirror_settings;

void mirror_settings_init(void);

/* InvalidOid for no database. */
void session_connect(Oid database);
void session_follow_settings(void);

/* For a setting that only some servers have. */
void session_override_if_known(const char *setting, const char *value);

/* Whether this process is a mirror's worker, and so may change targets. */
bool session_is_mirror_worker(void);

/* These leave the memory context as it is. */
void transaction_begin(void);
void transaction_begin_without_snapshot(void);
void transaction_commit(void);

/* For the rest of the transaction, waits for a lock too briefly to be part of a deadlock. */
void transaction_limit_waits(void);

/* Returns the error, if there is one, having aborted any transaction. */
ErrorData *try_work(void (*work)(void *arg), void *arg);
