/* The services that are failing. */
#include "postgres.h"

#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "utils/timestamp.h"

#include "pg/services/service_errors.h"
#include "pg/services/waiting.h"
#include "pg/shared_area.h"

/* Past this the oldest is forgotten, and its service is tried again at the table's next look. */
#define CAPACITY 1024

/* The wait doubles with each failure, up to about a quarter of an hour. */
#define FIRST_WAIT_MILLISECONDS 1000
#define MOST_DOUBLINGS 10

typedef struct ServiceErrors
{
	int count;
	ServiceError errors[CAPACITY];
} ServiceErrors;

static SharedArea area = {.name = "hudi_fdw service errors", .item_size = sizeof(ServiceErrors)};

static ServiceErrors *
lock_errors(LWLockMode mode)
{
	LWLockAcquire(area.lock, mode);
	return area.memory;
}

static ServiceError *
find_latest(ServiceErrors *all, Oid table, const char *service)
{
	ServiceError *latest = NULL;

	for (ServiceError *at = all->errors; at < all->errors + all->count; at++)
		if (at->table == table && at->database == MyDatabaseId &&
			(service == NULL || strcmp(at->service, service) == 0) &&
			(latest == NULL || at->failed_at > latest->failed_at))
			latest = at;
	return latest;
}

static ServiceError *
make_room(ServiceErrors *all)
{
	ServiceError *oldest = all->errors;

	if (all->count < CAPACITY)
		return &all->errors[all->count++];
	for (ServiceError *at = all->errors; at < all->errors + all->count; at++)
		if (at->failed_at < oldest->failed_at)
			oldest = at;
	return oldest;
}

TimestampTz
service_error_record(Oid table, const char *service, const char *message)
{
	ServiceError error = {MyDatabaseId, table, .failed_at = GetCurrentTimestamp()};

	strlcpy(error.service, service, sizeof(error.service));
	memcpy(error.message, message,
		   pg_mbcliplen(message, (int) strlen(message), sizeof(error.message) - 1));

	ServiceErrors *all = lock_errors(LW_EXCLUSIVE);
	ServiceError *earlier = find_latest(all, table, service);
	int doublings = earlier != NULL ? Min(earlier->failures, MOST_DOUBLINGS) : 0;

	error.failures = doublings + 1;
	error.retry_at = time_after((int64) FIRST_WAIT_MILLISECONDS << doublings);
	*(earlier != NULL ? earlier : make_room(all)) = error;
	LWLockRelease(area.lock);
	return error.retry_at;
}

void
service_error_clear(Oid table, const char *service)
{
	ServiceErrors *all = lock_errors(LW_EXCLUSIVE);
	ServiceError *found = find_latest(all, table, service);

	if (found != NULL)
		*found = all->errors[--all->count];
	LWLockRelease(area.lock);
}

bool
service_error_find(Oid table, const char *service, ServiceError *error)
{
	const ServiceError *found = find_latest(lock_errors(LW_SHARED), table, service);

	if (found != NULL)
		*error = *found;
	LWLockRelease(area.lock);
	return found != NULL;
}

void
service_errors_retry(Oid table)
{
	TimestampTz now = GetCurrentTimestamp();
	ServiceErrors *all = lock_errors(LW_EXCLUSIVE);

	for (ServiceError *at = all->errors; at < all->errors + all->count; at++)
		if (at->table == table && at->database == MyDatabaseId)
			at->retry_at = now;
	LWLockRelease(area.lock);
}

void
service_errors_keep_only(const List *tables)
{
	ServiceErrors *all = lock_errors(LW_EXCLUSIVE);

	for (int i = all->count; i-- > 0;)
		if (all->errors[i].database == MyDatabaseId &&
			!list_member_oid(tables, all->errors[i].table))
			all->errors[i] = all->errors[--all->count];
	LWLockRelease(area.lock);
}

void
service_errors_init(void)
{
	shared_area_request(&area);
}
