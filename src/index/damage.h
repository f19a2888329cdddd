/* Reporting a damaged index. */
#pragma once

#include "base/failure.h"

_Noreturn void fail_index_damaged(const char *path, const char *cause);

/* The listener hears of each such file first, on any thread. */
void index_damage_set_listener(void (*listener)(const char *path));
