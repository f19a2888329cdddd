/* What a transaction tells the workers when it commits. */
#pragma once

/* Before transaction_init(), so that workers hear of a commit after it is published. */
void table_events_init(void);

/* The transaction is about to commit to the folder. */
void workers_hear_of_commit(const char *location);

/* The table is new, or has new options. `sets_services` says that the statement gave that one. */
void workers_hear_of_options(Oid table, bool sets_services);

/* The database has new settings. `may_pause` says that hudi_fdw.services may be among them. */
void workers_hear_of_settings(Oid database, bool may_pause);
