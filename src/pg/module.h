/* What each part of the extension adds to the server when the library is loaded. */
#pragma once

#include "foreign/fdwapi.h"

/* Each defines its settings and installs its hooks. */
void ddl_init(void);
void scan_init(void);
void modify_init(void);
void transaction_init(void);
void recovery_init(void);
void pins_init(void);
void cleaner_init(void);
void archiver_init(void);
void metadata_keeper_init(void);
void index_news_init(void);
void mirrors_init(void);
void workers_init(void); /* before transaction_init() */

void scan_add_callbacks(FdwRoutine *routine);
void modify_add_callbacks(FdwRoutine *routine);
