/* The oldest version of each table that a running transaction has read. */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "storage/proc.h"
#include "storage/spin.h"

#include "base/hash.h"
#include "pg/compat.h"
#include "pg/module.h"
#include "pg/services/pins.h"
#include "pg/shared_area.h"

/* The last stands for every table, once the others are taken. */
#define PINS_PER_BACKEND 16
#define EVERY_TABLE 0

#define LONGEST_READ_MILLISECONDS 1000

typedef struct Pin
{
	uint64 table;
	InstantTime first_unseen; /* the version has every commit that is earlier */
} Pin;

typedef struct PinSet
{
	uint64 reading; /* the table whose timeline is being read, or 0 */
	uint64 read_number;
	int count;
	Pin pins[PINS_PER_BACKEND];
} PinSet;

/* Only its backend changes it. */
typedef struct SharedPins
{
	slock_t mutex;
	PinSet set;
} SharedPins;

static void
initialize_item(void *item)
{
	SpinLockInit(&((SharedPins *) item)->mutex);
}

static SharedArea area = {"hudi_fdw pins", sizeof(SharedPins), true, .initialize = initialize_item};
static PinSet own;

static uint64
table_number(const char *location)
{
	return hash_slice(slice_of_text(location), 0) | 1;
}

static bool
pin_covers(Pin pin, uint64 table)
{
	return pin.table == table || pin.table == EVERY_TABLE;
}

static void
publish(void)
{
	SharedPins *shared = (SharedPins *) area.memory + MyProcNumber;

	SpinLockAcquire(&shared->mutex);
	shared->set = own;
	SpinLockRelease(&shared->mutex);
}

static PinSet
pins_of(int backend)
{
	SharedPins *shared = (SharedPins *) area.memory + backend;

	SpinLockAcquire(&shared->mutex);

	PinSet set = shared->set;

	SpinLockRelease(&shared->mutex);
	return set;
}

void
pins_begin_read(const char *location)
{
	own.reading = table_number(location);
	own.read_number++;
	publish();
}

/* Times compare as text, so none lies between the last one and that with its last digit raised. */
static InstantTime
first_unseen_by(const CommittedWrites *version)
{
	InstantTime time = committed_writes_last(version);

	if (instant_is_set(time))
		time.text[strlen(time.text) - 1]++;
	return version->pending_count > 0 && instant_compare(version->pending[0], time) < 0
			   ? version->pending[0]
			   : time;
}

void
pins_add(const char *location, const CommittedWrites *version)
{
	Pin pin = {table_number(location), first_unseen_by(version)};
	int at = 0;

	while (at < own.count && !pin_covers(own.pins[at], pin.table))
		at++;
	if (at == PINS_PER_BACKEND - 1)
		pin.table = EVERY_TABLE;
	if (at == own.count || instant_compare(pin.first_unseen, own.pins[at].first_unseen) < 0)
		own.pins[at] = pin;
	own.count = Max(own.count, at + 1);
	own.reading = 0;
	publish();
}

/* A read that begins later finds every commit that the horizon knows of. */
static bool
outwait_read(int backend, uint64 table, PinSet *set)
{
	uint64 read_number = set->read_number;

	for (int waited = 0; set->reading == table && set->read_number == read_number; waited++)
	{
		if (waited == LONGEST_READ_MILLISECONDS)
			return false;
		CHECK_FOR_INTERRUPTS();
		pg_usleep(1000);
		*set = pins_of(backend);
	}
	return true;
}

bool
pins_apply(CleanHorizon *horizon, bool counts_own)
{
	uint64 table = table_number(horizon->order.config->location);
	bool is_pinned = false;

	for (int backend = 0; backend < MaxBackends; backend++)
	{
		PinSet set = counts_own || backend != MyProcNumber ? pins_of(backend) : (PinSet){0};

		if (backend != MyProcNumber && !outwait_read(backend, table, &set))
			horizon_keep_before(horizon, (InstantTime){0});
		for (int i = 0; i < set.count; i++)
			if (pin_covers(set.pins[i], table))
			{
				horizon_keep_before(horizon, set.pins[i].first_unseen);
				is_pinned = true;
			}
	}
	return is_pinned;
}

bool
pins_are_held_by_others(const char *location)
{
	uint64 table = table_number(location);

	for (int backend = 0; backend < MaxBackends; backend++)
	{
		PinSet set = backend != MyProcNumber ? pins_of(backend) : (PinSet){0};

		for (int i = 0; i < set.count; i++)
			if (pin_covers(set.pins[i], table))
				return true;
	}
	return false;
}

/* After the commit is visible, so that a consumer's new cursor takes over without a gap. */
static void
on_transaction_event(XactEvent event, void *arg)
{
	if (event == XACT_EVENT_PRE_COMMIT || event == XACT_EVENT_PARALLEL_PRE_COMMIT ||
		event == XACT_EVENT_PRE_PREPARE || (own.count == 0 && own.reading == 0))
		return;
	own.count = 0;
	own.reading = 0;
	publish();
}

static void
on_subtransaction_event(SubXactEvent event, SubTransactionId subtransaction,
						SubTransactionId parent, void *arg)
{
	if (event != SUBXACT_EVENT_ABORT_SUB || own.reading == 0)
		return;
	own.reading = 0;
	publish();
}

void
pins_init(void)
{
	shared_area_request(&area);
	RegisterXactCallback(on_transaction_event, NULL);
	RegisterSubXactCallback(on_subtransaction_event, NULL);
}
