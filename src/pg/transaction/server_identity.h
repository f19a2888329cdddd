/*
 * What tells a server from its physical copies, which have its system identifier, OIDs and
 * transaction ids. A restart or a crash changes none of it. Not for a server in recovery.
 */
#pragma once

#include "hudi/config/properties.h"

/* Durably replaces the file with one that names this server, followed by `more` properties. */
void identity_write(MemPool *pool, const char *path, const char *more);

typedef enum NamedServer
{
	NAMES_NONE, /* there is no such file */
	NAMES_THIS_SERVER,
	NAMES_ANOTHER /* or cannot be understood */
} NamedServer;

NamedServer identity_read(MemPool *pool, const char *path, Properties *properties);

/* Whether the data directory was another server's, and nobody has said that this one succeeds it.
 */
bool server_is_copy(void);

/* A cluster that pg_upgrade has made is a copy too, since the old one may well be running. */
void server_note_upgrade(void);
bool server_was_upgraded(void);

/* Has the data directory name this server, if it names none. A failure is only a warning. */
void server_note_identity(void);

void server_succeed_original(void);
