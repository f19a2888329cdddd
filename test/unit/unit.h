/*
 * What every unit test needs: cmocka, a pool, expected failures, a folder and random numbers.
 *
 *     static void test_something(void **state) { MemPool *pool = *state; ... }
 *
 *     const struct CMUnitTest tests[] = {POOL_TEST(test_something)};
 *     return cmocka_run_group_tests(tests, NULL, NULL);
 */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

/* In this project fail() raises an error; a test gives up with fail_msg(). */
#undef fail
#undef fail_msg
#define fail_msg(...) unit_give_up(__FILE__, __LINE__, __VA_ARGS__)

#include "base/pool.h"

_Noreturn void unit_give_up(const char *file, int line, const char *format, ...) PRINTF_LIKE(3);

/* Runs with a new pool in *state. A failure that nothing catches fails the test. */
#define POOL_TEST(test) cmocka_unit_test_setup_teardown(test, unit_pool_setup, unit_pool_teardown)
int unit_pool_setup(void **state);
int unit_pool_teardown(void **state);

/* Asserts that work(arg) fails with this SQLSTATE, and with `text` (unless NULL) in its message. */
#define expect_failure(sqlstate, text, work, arg)                                                  \
	unit_expect_failure(__FILE__, __LINE__, sqlstate, text, work, arg)
Failure unit_expect_failure(const char *file, int line, const char *sqlstate, const char *text,
							void (*work)(void *arg), void *arg);

/* An empty folder that is removed, with all it holds, when the pool goes. */
char *unit_temp_folder(MemPool *pool);

/* A generator that gives the same numbers everywhere: UnitRandom random = {.state = seed}. */
typedef struct UnitRandom
{
	uint64_t state;
} UnitRandom;

uint64_t unit_random(UnitRandom *random);

/* From 0 to limit - 1. */
uint64_t unit_random_below(UnitRandom *random, uint64_t limit);

void unit_random_bytes(UnitRandom *random, void *to, size_t size);
