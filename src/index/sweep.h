/*
 * Looking many keys up in hash order. That reads a run from end to end through a small window, so
 * it needs no cache, whose fresh memory and random reads would cost a large batch more.
 */
#pragma once

#include "base/vector.h"
#include "index/run.h"

/* Fewer keys gain nothing from being sorted. */
#define LEAST_SWEPT_KEYS 1024

#define NOT_IN_RUNS UINT64_MAX

/* False if the runs are small, or in their cache. */
bool sweep_pays(const Run *runs, size_t run_count);

/* Gives each key its value in the last run that has it. A null key is in none. */
void sweep_runs(Run *runs, size_t run_count, const Vector *keys, uint64_t *values);
