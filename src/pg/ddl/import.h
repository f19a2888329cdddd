/* IMPORT FOREIGN SCHEMA: a foreign table for every Hudi table under a folder. */
#pragma once

#include "nodes/parsenodes.h"

List *hudiImportForeignSchema(ImportForeignSchemaStmt *statement, Oid server);
