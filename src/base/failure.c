/* Raising and catching errors below src/pg/. */
#include "base/failure.h"

#include <errno.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct Attempt
{
	jmp_buf landing;
	Failure *failure;
	struct Attempt *outer;
} Attempt;

static _Thread_local Attempt *innermost;
static _Thread_local unsigned long failure_count;
static void (*host_handler)(const Failure *failure);
static bool (*host_cancel_requested)(void);

void
failure_set_host(void (*handler)(const Failure *failure), bool (*cancel_requested)(void))
{
	host_handler = handler;
	host_cancel_requested = cancel_requested;
}

unsigned long
failures_so_far(void)
{
	return failure_count;
}

void
fail_again(const Failure *failure)
{
	failure_count++;
	if (innermost != NULL)
	{
		*innermost->failure = *failure;
		longjmp(innermost->landing, 1);
	}
	if (host_handler != NULL)
		host_handler(failure);
	(void) fprintf(stderr, "%s: %s\n", failure->sqlstate, failure->message);
	abort();
}

#define APPEND_ARGUMENTS(failure, format)                                                          \
	do                                                                                             \
	{                                                                                              \
		size_t used = strlen((failure).message);                                                   \
		va_list arguments;                                                                         \
		va_start(arguments, format);                                                               \
		(void) vsnprintf((failure).message + used, sizeof((failure).message) - used, format,       \
						 arguments);                                                               \
		va_end(arguments);                                                                         \
	} while (0)

static _Noreturn void
fail_as(Failure *failure, const char *sqlstate)
{
	(void) snprintf(failure->sqlstate, sizeof(failure->sqlstate), "%s", sqlstate);
	fail_again(failure);
}

void
fail(const char *sqlstate, const char *format, ...)
{
	Failure failure = {0};

	APPEND_ARGUMENTS(failure, format);
	fail_as(&failure, sqlstate);
}

void
fail_with_hint(const char *sqlstate, const char *hint, const char *format, ...)
{
	Failure failure = {0};

	APPEND_ARGUMENTS(failure, format);
	(void) snprintf(failure.hint, sizeof(failure.hint), "%s", hint);
	fail_as(&failure, sqlstate);
}

void
fail_damaged(const char *path, const char *format, ...)
{
	Failure failure = {0};

	(void) snprintf(failure.message, sizeof(failure.message), "file \"%s\" is damaged: ", path);
	APPEND_ARGUMENTS(failure, format);
	fail_as(&failure, SQLSTATE_DATA_CORRUPTED);
}

static const char *
sqlstate_of_errno(int code)
{
	switch (code)
	{
		case EPERM:
		case EACCES:
		case EROFS:
			return SQLSTATE_INSUFFICIENT_PRIVILEGE;
		case ENOENT:
			return SQLSTATE_UNDEFINED_FILE;
		case EEXIST:
			return SQLSTATE_DUPLICATE_FILE;
		case ENOSPC:
		case EDQUOT:
			return SQLSTATE_DISK_FULL;
		case ENOMEM:
			return SQLSTATE_OUT_OF_MEMORY;
		default:
			return SQLSTATE_IO_ERROR;
	}
}

void
fail_errno(const char *format, ...)
{
	int code = errno;
	Failure failure = {0};
	char cause[128];

	APPEND_ARGUMENTS(failure, format);
	size_t length = strlen(failure.message);
	(void) snprintf(failure.message + length, sizeof(failure.message) - length, ": %s",
					strerror_r(code, cause, sizeof(cause)));
	if (code == EACCES)
		(void) snprintf(failure.hint, sizeof(failure.hint),
						"Give the operating system user that runs the server access to it and to "
						"the folders above it, such as with chown or chmod.");
	fail_as(&failure, sqlstate_of_errno(code));
}

bool
attempt(void (*work)(void *arg), void *arg, Failure *failure)
{
	Attempt frame = {.failure = failure, .outer = innermost};

	innermost = &frame;
	if (setjmp(frame.landing) != 0)
	{
		innermost = frame.outer;
		return false;
	}
	work(arg);
	innermost = frame.outer;
	return true;
}

void
check_cancel(void)
{
	if (host_cancel_requested != NULL && host_cancel_requested())
		fail(SQLSTATE_CANCELED, "canceling statement");
}
