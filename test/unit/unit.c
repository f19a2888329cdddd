#include "unit.h"

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void
unit_give_up(const char *file, int line, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vprint_error(format, arguments);
	va_end(arguments);
	print_error("\n");
	_fail(file, line);
	abort();
}

static void
give_up_on_failure(const Failure *failure)
{
	fail_msg("unexpected failure %s: %s", failure->sqlstate, failure->message);
}

static bool
never_canceled(void)
{
	return false;
}

int
unit_pool_setup(void **state)
{
	failure_set_host(give_up_on_failure, never_canceled);
	*state = pool_create(NULL);
	return 0;
}

int
unit_pool_teardown(void **state)
{
	pool_destroy(*state);
	return 0;
}

Failure
unit_expect_failure(const char *file, int line, const char *sqlstate, const char *text,
					void (*work)(void *arg), void *arg)
{
	Failure failure;

	if (attempt(work, arg, &failure))
		unit_give_up(file, line, "expected failure %s, but the work succeeded", sqlstate);
	if (strcmp(failure.sqlstate, sqlstate) != 0 || (text && !strstr(failure.message, text)))
		unit_give_up(file, line, "expected failure %s with \"%s\", but got %s: %s", sqlstate,
					 text ? text : "", failure.sqlstate, failure.message);
	return failure;
}

static int
remove_entry(const char *path, const struct stat *status, int kind, struct FTW *position)
{
	return remove(path);
}

static void
remove_folder(void *path)
{
	nftw(path, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
	free(path);
}

char *
unit_temp_folder(MemPool *pool)
{
	char *path = strdup("/tmp/hudi_fdw_unit.XXXXXX");

	if (path == NULL || mkdtemp(path) == NULL)
		fail_msg("could not create a temporary folder");
	pool_defer(pool, remove_folder, path);
	return path;
}

/* SplitMix64, which is sound for every seed, zero included. */
uint64_t
unit_random(UnitRandom *random)
{
	uint64_t bits = random->state += UINT64_C(0x9e3779b97f4a7c15);

	bits = (bits ^ (bits >> 30)) * UINT64_C(0xbf58476d1ce4e5b9);
	bits = (bits ^ (bits >> 27)) * UINT64_C(0x94d049bb133111eb);
	return bits ^ (bits >> 31);
}

uint64_t
unit_random_below(UnitRandom *random, uint64_t limit)
{
	return unit_random(random) % limit;
}

void
unit_random_bytes(UnitRandom *random, void *to, size_t size)
{
	for (size_t i = 0; i < size; i++)
		((uint8_t *) to)[i] = (uint8_t) unit_random(random);
}
