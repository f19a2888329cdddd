/* Whether a declaration's options agree with the stored table, and adding those that it lacks. */
#pragma once

#include "pg/ddl/declaration.h"

/*
 * Fails on an option that contradicts declaration->stored. A key scope or buckets that another
 * engine's table does not tell are recorded in its folder, and `stored` is then read again.
 */
void agreement_reach(Declaration *declaration);
