/* Records lie end to end in a spill store, each after a head, and a map leads from keys to them. */
#include "engine/scan/record_buffer.h"

#include "base/spill_store.h"
#include "index/key_map.h"

/* Records are looked up at random, and a miss reads one page. */
#define PAGE_BITS 13

enum
{
	FINDABLE,
	SETTLED,
	REMOVED
};

typedef struct RecordHead
{
	uint8_t state;
	bool is_delete;
	bool is_partial;
	uint8_t unused;
	uint32_t position;
	uint32_t ordering_size;
	uint32_t row_size;
} RecordHead;

struct RecordBuffer
{
	MemPool *key_pool;
	KeyMap *addresses;
	SpillBudget budget;
	SpillStore *records;
	uint64_t findable;
	uint64_t next; /* for record_buffer_next() */
	uint64_t end;
};

RecordBuffer *
record_buffer_create(MemPool *pool, size_t memory_limit)
{
	RecordBuffer *buffer = POOL_NEW(pool, RecordBuffer);

	buffer->key_pool = pool_create(pool);
	buffer->addresses = key_map_create(buffer->key_pool, memory_limit / 2);
	buffer->budget.limit = memory_limit / 2;
	buffer->records = spill_create(pool, &buffer->budget, PAGE_BITS);
	return buffer;
}

static RecordHead
read_head(RecordBuffer *buffer, uint64_t address)
{
	RecordHead head;

	memcpy(&head, spill_read(buffer->records, address, sizeof(head)), sizeof(head));
	return head;
}

static size_t
record_size(RecordHead head)
{
	return sizeof(head) + (size_t) head.ordering_size + head.row_size;
}

static BufferedRecord
read_record(RecordBuffer *buffer, uint64_t address, RecordHead head)
{
	const uint8_t *body = spill_read(buffer->records, address, record_size(head)) + sizeof(head);

	return (BufferedRecord){address,
							head.is_delete,
							head.is_partial,
							head.position,
							slice_of(body, head.ordering_size),
							slice_of(body + head.ordering_size, head.row_size)};
}

bool
record_buffer_find(RecordBuffer *buffer, Slice key, BufferedRecord *record)
{
	uint64_t address;

	if (!key_map_get(buffer->addresses, key, &address))
		return false;

	RecordHead head = read_head(buffer, address);

	if (head.state != FINDABLE)
		return false;
	*record = read_record(buffer, address, head);
	return true;
}

static uint64_t
write_record(RecordBuffer *buffer, const BufferedRecord *record, uint8_t state)
{
	if (record->ordering.size + record->row.size > UINT32_MAX)
		fail(SQLSTATE_LIMIT_EXCEEDED, "a log record is too large");

	RecordHead head = {state,
					   record->is_delete,
					   record->is_partial,
					   0,
					   record->position,
					   (uint32_t) record->ordering.size,
					   (uint32_t) record->row.size};
	uint64_t address = spill_allocate(buffer->records, record_size(head));

	spill_write(buffer->records, address, &head, sizeof(head));
	spill_write(buffer->records, address + sizeof(head), record->ordering.data, head.ordering_size);
	spill_write(buffer->records, address + sizeof(head) + head.ordering_size, record->row.data,
				head.row_size);
	if (buffer->end == 0)
		buffer->next = address;
	buffer->end = address + record_size(head);
	return address;
}

void
record_buffer_put(RecordBuffer *buffer, Slice key, const BufferedRecord *record)
{
	key_map_put(buffer->addresses, key, write_record(buffer, record, FINDABLE));
	buffer->findable++;
}

void
record_buffer_append(RecordBuffer *buffer, const BufferedRecord *record)
{
	(void) write_record(buffer, record, SETTLED);
}

static void
end_finding(RecordBuffer *buffer, uint64_t address, uint8_t state)
{
	spill_write(buffer->records, address + offsetof(RecordHead, state), &state, sizeof(state));
	buffer->findable--;
}

void
record_buffer_settle(RecordBuffer *buffer, uint64_t address, uint32_t position)
{
	spill_write(buffer->records, address + offsetof(RecordHead, position), &position,
				sizeof(position));
	end_finding(buffer, address, SETTLED);
}

void
record_buffer_remove(RecordBuffer *buffer, uint64_t address)
{
	end_finding(buffer, address, REMOVED);
}

uint64_t
record_buffer_findable(const RecordBuffer *buffer)
{
	return buffer->findable;
}

bool
record_buffer_next(RecordBuffer *buffer, BufferedRecord *record)
{
	if (buffer->addresses != NULL)
	{
		pool_destroy(buffer->key_pool);
		buffer->addresses = NULL;
	}
	while (buffer->next < buffer->end)
	{
		uint64_t address = buffer->next;
		RecordHead head = read_head(buffer, address);

		buffer->next += record_size(head);
		if (head.state != REMOVED)
		{
			*record = read_record(buffer, address, head);
			return true;
		}
	}
	return false;
}

BufferedRecord
record_buffer_at(RecordBuffer *buffer, uint64_t address)
{
	return read_record(buffer, address, read_head(buffer, address));
}
