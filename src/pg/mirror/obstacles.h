/* Which changes of a source's definition a mirror cannot follow. Each gives the cause, or NULL. */
#pragma once

#include "pg/mirror/definition.h"

/* The SQLSTATE of errors after which only a new copy helps. */
#define ERRCODE_NEEDS_RESYNC ERRCODE_FDW_INCONSISTENT_DESCRIPTOR_INFORMATION

/* Rows may have come or gone that the stream does not tell of. */
const char *obstacle_in_rows(const Definition *before, const Definition *after);

/* The values that the target has for some column are no longer the source's. */
const char *obstacle_in_columns(const Definition *before, const Definition *after);

/* Whether another server's stream shows the point at which the one became the other. */
bool change_shows_in_stream(const Definition *before, const Definition *after);

/* Fails if the definition has a problem, or leaves out a column of the key. */
void require_mirrorable(const Definition *definition);

_Noreturn void report_obstacle(const Definition *definition, const char *cause);
