/*
 * PostgreSQL stops the clock of statement_timeout before it commits, which is when the files of a
 * Hudi table are written. Between these calls, the clock of the last statement runs on.
 */
#pragma once

void commit_timeout_resume(void);

/* Fails if the time is up. Afterwards the timeout cannot strike, so the commit may go ahead. */
void commit_timeout_stop(void);
