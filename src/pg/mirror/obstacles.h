/* Which changes of a source's definition a mirror cannot follow. */
#pragma once

#include "pg/mirror/definition.h"

/* The SQLSTATE of errors after which only a new copy helps. */
#define ERRCODE_NEEDS_RESYNC ERRCODE_FDW_INCONSISTENT_DESCRIPTOR_INFORMATION

/* Why the target's values for some column are no longer the source's, or NULL if they are. */
const char *obstacle_in_columns(const Definition *before, const Definition *after);

/* Whether another server's stream shows the point at which the one became the other. */
bool change_shows_in_stream(const Definition *before, const Definition *after);

/* Fails if the definition has a problem, or leaves out a column of the key. */
void require_mirrorable(const Definition *definition);

/* Fails with the reason why the one definition cannot become the other, if there is one. */
void require_followable(const Definition *before, const Definition *after);

/* The same, whatever has become of the columns. */
void require_followable_rows(const Definition *before, const Definition *after);

_Noreturn void report_obstacle(const Definition *definition, const char *cause);
