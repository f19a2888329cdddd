/* Making and removing a table's folder, in step with the transaction. */
#pragma once

#include "hudi/config/table_config.h"

void files_init(void);

/* Makes the stored table, and removes it if the transaction aborts. Needs the writer's lock. */
void files_create(MemPool *pool, const TableConfig *config, const TableSchema *schema);

/*
 * As table_config_declare(), and undone if the transaction aborts. Needs the writer's lock. Unless
 * the settings are needed, a folder that the server may not write is left as it is.
 */
void files_declare(const TableConfig *declared, bool is_needed);

/* If the relation has claimed the folder, on this server, has it removed at commit. */
void files_drop(const char *location, Oid relid);

/* Whether this transaction is going to remove the folder when it commits. */
bool files_are_doomed(const char *location);
