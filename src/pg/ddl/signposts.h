/* Leading a user on from what PostgreSQL itself says of Hudi tables. */
#pragma once

#include "nodes/parsenodes.h"

/* Installs the hint for MERGE on a foreign table. */
void signposts_init(void);

/* Fails, with the remedy, if this is the built-in server's name and there is no such server. */
void signpost_missing_extension(const char *server_name);

/* Tells why REINDEX changes nothing, if it names a Hudi table or its key. */
void signpost_reindex(const ReindexStmt *statement);
