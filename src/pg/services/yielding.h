/* How workers get out of the way of statements. They hold no lock on a relation while they work. */
#pragma once

/* Installs a utility hook, for the statements that need a database to themselves. */
void yielding_init(void);

/* Stops the workers at the location, and keeps them from it until the transaction ends. */
void workers_keep_out(const char *location);

/* For a worker, until its transaction ends. False if it is being kept out. */
bool worker_try_location(const char *location);
