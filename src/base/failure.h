/*
 * Errors below src/pg/.
 *
 * As in PostgreSQL, an error does not return: fail() jumps to the innermost attempt() of the
 * thread or, when there is none, calls the host's handler, which raises a PostgreSQL error.
 * Whatever must be released on that path belongs to a MemPool.
 */
#pragma once

#include <stdbool.h>

#define SQLSTATE_NOT_SUPPORTED "0A000"
#define SQLSTATE_DATA_EXCEPTION "22000"
#define SQLSTATE_OUT_OF_RANGE "22003"
#define SQLSTATE_INVALID_PARAMETER "22023"
#define SQLSTATE_NULL_KEY "23502"
#define SQLSTATE_UNIQUE_VIOLATION "23505"
#define SQLSTATE_INVALID_AUTHORIZATION "28000"
#define SQLSTATE_NO_SUCH_BUCKET "3D000"
#define SQLSTATE_SERIALIZATION_FAILURE "40001"
#define SQLSTATE_INSUFFICIENT_PRIVILEGE "42501"
#define SQLSTATE_INVALID_NAME "42602"
#define SQLSTATE_DUPLICATE_COLUMN "42701"
#define SQLSTATE_NO_SUCH_COLUMN "42703"
#define SQLSTATE_UNDEFINED_OBJECT "42704"
#define SQLSTATE_DATATYPE_MISMATCH "42804"
#define SQLSTATE_DISK_FULL "53100"
#define SQLSTATE_OUT_OF_MEMORY "53200"
#define SQLSTATE_LIMIT_EXCEEDED "54000"
#define SQLSTATE_WRONG_STATE "55000"
#define SQLSTATE_OBJECT_IN_USE "55006"
#define SQLSTATE_LOCK_NOT_AVAILABLE "55P03"
#define SQLSTATE_CANCELED "57014"
#define SQLSTATE_IO_ERROR "58030"
#define SQLSTATE_UNDEFINED_FILE "58P01"
#define SQLSTATE_DUPLICATE_FILE "58P02"
#define SQLSTATE_INTERNAL "XX000"
#define SQLSTATE_DATA_CORRUPTED "XX001"
#define SQLSTATE_INDEX_CORRUPTED "XX002"

/* PostgreSQL's headers redefine the bare word printf. */
#define PRINTF_LIKE(format_index)                                                                  \
	__attribute__((format(__printf__, format_index, (format_index) + 1)))

typedef struct Failure
{
	char sqlstate[6];
	char message[1536];
	char hint[256]; /* empty when there is none */
} Failure;

_Noreturn void fail(const char *sqlstate, const char *format, ...) PRINTF_LIKE(2);
_Noreturn void fail_with_hint(const char *sqlstate, const char *hint, const char *format, ...)
	PRINTF_LIKE(3);

/* Appends the text of errno to the message, and picks the SQLSTATE from it. */
_Noreturn void fail_errno(const char *format, ...) PRINTF_LIKE(1);

/* Reports: file "<path>" is damaged: <cause>. */
_Noreturn void fail_damaged(const char *path, const char *format, ...) PRINTF_LIKE(2);

_Noreturn void fail_again(const Failure *failure);

/* On this thread. It tells state that must not outlast a failure whether there has been one. */
unsigned long failures_so_far(void);

/* Runs work(arg); false, with *failure filled, if it failed. The work must not call PostgreSQL. */
bool attempt(void (*work)(void *arg), void *arg, Failure *failure);

/*
 * Fails with SQLSTATE_CANCELED if the host wants the work stopped. Cheap, and safe on any thread.
 */
void check_cancel(void);

/* The handler must not return. Without one, an uncaught failure prints itself and aborts. */
void failure_set_host(void (*handler)(const Failure *failure), bool (*cancel_requested)(void));
