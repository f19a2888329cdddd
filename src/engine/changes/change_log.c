/* The log of row versions under a change set. */
#include "engine/changes/change_log.h"

#include "base/random_access.h"
#include "base/spill_store.h"
#include "engine/settings.h"

#define ENTRY_PAGE_BITS 15
#define HEAD_PAGE_BITS 12
#define FIRST_EXTENT ((size_t) 256)
#define LARGEST_EXTENT ((size_t) 1 << ENTRY_PAGE_BITS)
#define LARGEST_ENTRY ((size_t) INT32_MAX)
#define MOST_STATEMENTS ((uint32_t) 1 << 30)
#define READER_MEMORY (8 * MEGABYTE)
#define READER_LOOKAHEAD 8
#define READER_LINES 3
#define WALK_LOOKAHEAD 1024 /* bytes */
#define WORD_BITS 64
#define ZONE_WORDS (ZONE_ROWS / WORD_BITS)

/* The encoded columns follow. */
typedef struct Entry
{
	uint32_t size;
	uint32_t statement : 30;
	uint32_t kind : 2;
	uint64_t row : 16;
	uint64_t link : 48; /* an insert's note; else the address of the row's previous entry, or 0 */
} Entry;

/* Part of the store that holds entries of one zone, end to end. */
typedef struct Extent
{
	uint64_t address;
	uint32_t capacity;
	uint32_t used;
} Extent;

typedef struct ZonePosition
{
	size_t extent;
	uint32_t offset;
} ZonePosition;

struct Zone
{
	ChangeLog *log;
	Extent *extents;
	size_t extent_count;

	/*
	 * The address of each row's last entry. A statement that changes each row once never asks,
	 * so these heads are brought up to date only on demand.
	 */
	uint64_t heads;
	ZonePosition heads_reach;

	uint64_t touched[ZONE_WORDS];
};

typedef struct Statement
{
	uint32_t command;
	bool has_entries;
	bool undone;
} Statement;

struct ChangeLog
{
	MemPool *pool;
	SpillStore *entries;
	SpillStore *heads;
	Statement *statements;
	uint32_t statement_count;
};

struct ZoneReader
{
	const ChangeLog *log;
	SpillBudget budget;
	SpillStore *entries;
	uint32_t count; /* of `rows` */
	uint32_t next;
	uint16_t rows[ZONE_ROWS];      /* those that have changed, in order */
	uint64_t addresses[ZONE_ROWS]; /* by row */
};

/* Shared by all tables that a transaction writes. */
static SpillBudget entry_budget;
static SpillBudget head_budget;

ChangeLog *
change_log_create(MemPool *pool)
{
	ChangeLog *log = POOL_NEW(pool, ChangeLog);

	log->pool = pool;
	log->entries = spill_create(pool, &entry_budget, ENTRY_PAGE_BITS);
	log->heads = spill_create(pool, &head_budget, HEAD_PAGE_BITS);
	return log;
}

uint32_t
change_log_begin_statement(ChangeLog *log, uint32_t command)
{
	if (log->statement_count == MOST_STATEMENTS)
		fail(SQLSTATE_LIMIT_EXCEEDED,
			 "cannot have more than %u statements on a Hudi table in one transaction",
			 MOST_STATEMENTS);
	entry_budget.limit = engine_settings.work_memory;
	head_budget.limit = engine_settings.work_memory / 2;
	POOL_PUSH(log->pool, log->statements, log->statement_count)->command = command;
	return log->statement_count - 1;
}

uint32_t
change_log_statement_count(const ChangeLog *log)
{
	return log->statement_count;
}

void
change_log_undo_from(ChangeLog *log, uint32_t statement)
{
	for (; statement < log->statement_count; statement++)
		log->statements[statement].undone = true;
}

bool
change_log_has_entries(const ChangeLog *log)
{
	for (uint32_t i = 0; i < log->statement_count; i++)
		if (log->statements[i].has_entries && !log->statements[i].undone)
			return true;
	return false;
}

void
change_log_mark_statement(ChangeLog *log, uint32_t statement)
{
	log->statements[statement].has_entries = true;
}

uint32_t
change_log_command_of(const ChangeLog *log, uint32_t statement)
{
	return log->statements[statement].undone ? ALL_COMMANDS : log->statements[statement].command;
}

Zone *
zone_create(ChangeLog *log)
{
	Zone *zone = POOL_NEW(log->pool, Zone);

	zone->log = log;
	return zone;
}

static inline uint64_t
bit_of(uint32_t row)
{
	return (uint64_t) 1 << (row % WORD_BITS);
}

static inline Entry
read_entry(SpillStore *entries, uint64_t address)
{
	Entry entry;

	memcpy(&entry, spill_read(entries, address, sizeof(entry)), sizeof(entry));
	return entry;
}

static inline RowChange
read_change(const ChangeLog *log, SpillStore *entries, uint64_t address, Entry entry)
{
	return (RowChange){(ChangeKind) entry.kind, log->statements[entry.statement].command,
					   slice_of(spill_read(entries, address, entry.size) + sizeof(Entry),
								entry.size - sizeof(Entry))};
}

/* The address of the entry at or after the position, which it moves there; 0 at the end. */
static inline uint64_t
seek_entry(const Zone *zone, ZonePosition *position)
{
	while (position->offset == zone->extents[position->extent].used)
	{
		if (position->extent + 1 == zone->extent_count)
			return 0;
		*position = (ZonePosition){position->extent + 1, 0};
	}
	return zone->extents[position->extent].address + position->offset;
}

bool
zone_has_row(const Zone *zone, uint32_t row)
{
	return (zone->touched[row / WORD_BITS] & bit_of(row)) != 0;
}

/* The address of the row's last entry, or 0. */
static inline uint64_t
last_entry(Zone *zone, uint32_t row)
{
	ChangeLog *log = zone->log;

	if (!zone_has_row(zone, row))
		return 0;
	if (zone->heads == 0)
		zone->heads = spill_allocate(log->heads, ZONE_ROWS * sizeof(uint64_t));
	for (uint64_t address; (address = seek_entry(zone, &zone->heads_reach)) != 0;)
	{
		Entry entry = read_entry(log->entries, address);

		spill_write(log->heads, zone->heads + entry.row * sizeof(address), &address,
					sizeof(address));
		zone->heads_reach.offset += entry.size;
	}
	return load_u64(spill_read(log->heads, zone->heads + row * sizeof(uint64_t), sizeof(uint64_t)));
}

/* Linking past undone entries keeps a loop of rolled-back updates from growing a chain. */
static inline uint64_t
last_standing_entry(Zone *zone, uint32_t row)
{
	uint64_t address = last_entry(zone, row);

	while (address != 0)
	{
		Entry entry = read_entry(zone->log->entries, address);

		if (!zone->log->statements[entry.statement].undone || entry.kind == CHANGE_INSERT)
			break;
		address = entry.link;
	}
	return address;
}

static Extent *
add_extent(Zone *zone, const Extent *last, size_t least)
{
	size_t capacity = GREATER(
		last == NULL ? FIRST_EXTENT : LESSER(2 * (size_t) last->capacity, LARGEST_EXTENT), least);
	uint64_t address = spill_allocate(zone->log->entries, capacity);
	Extent *extent = POOL_PUSH(zone->log->pool, zone->extents, zone->extent_count);

	*extent = (Extent){address, (uint32_t) capacity, 0};
	return extent;
}

static inline void
write_entry(SpillStore *entries, uint64_t address, Entry entry, Slice encoded)
{
	uint8_t *room = spill_room(entries, address, entry.size);

	if (room == NULL)
	{
		spill_write(entries, address, &entry, sizeof(entry));
		spill_write(entries, address + sizeof(entry), encoded.data, encoded.size);
		return;
	}
	memcpy(room, &entry, sizeof(entry));
	copy_bytes(room + sizeof(entry), encoded.data, encoded.size);
}

void
zone_append(Zone *zone, uint32_t row, uint32_t statement, ChangeKind kind, Slice encoded,
			uint64_t note)
{
	ChangeLog *log = zone->log;
	size_t size = sizeof(Entry) + encoded.size;

	if (size > LARGEST_ENTRY)
		fail(SQLSTATE_LIMIT_EXCEEDED, "a row of %zu bytes is too large for a Hudi table",
			 encoded.size);

	Entry entry = {(uint32_t) size, statement, kind, row, kind == CHANGE_INSERT ? note : 0};

	if (kind != CHANGE_INSERT && zone_has_row(zone, row))
		entry.link = last_standing_entry(zone, row);

	Extent *extent = zone->extent_count > 0 ? &zone->extents[zone->extent_count - 1] : NULL;

	if (extent == NULL || extent->capacity - extent->used < size)
		extent = add_extent(zone, extent, size);
	write_entry(log->entries, extent->address + extent->used, entry, encoded);

	/* Nothing fails from here on, so an entry is either whole or absent. */
	extent->used += (uint32_t) size;
	zone->touched[row / WORD_BITS] |= bit_of(row);
	log->statements[statement].has_entries = true;
}

void
zone_copy_row(Zone *to, uint32_t to_row, Zone *from, uint32_t row, ByteBuf *scratch)
{
	const ChangeLog *log = from->log;

	scratch->size = 0;
	for (uint64_t address = last_entry(from, row); address != 0;)
	{
		Entry entry = read_entry(log->entries, address);

		if (!log->statements[entry.statement].undone)
			buf_append(scratch, &address, sizeof(address));
		address = entry.link;
	}

	/* Behind the addresses, which are the newest first, goes one entry at a time. */
	for (size_t end = scratch->size, at = end; at > 0; at -= sizeof(uint64_t))
	{
		uint64_t address = load_u64(scratch->data + at - sizeof(uint64_t));
		Entry entry = read_entry(log->entries, address);
		size_t size = entry.size - sizeof(Entry);

		scratch->size = end;
		buf_append(scratch, read_change(log, log->entries, address, entry).encoded.data, size);
		zone_append(to, to_row, entry.statement, (ChangeKind) entry.kind,
					slice_of(scratch->data + end, size), 0);
	}
}

bool
zone_find(Zone *zone, uint32_t row, uint32_t before_command, RowChange *change, uint64_t *note)
{
	const ChangeLog *log = zone->log;

	*note = 0;
	for (uint64_t address = last_entry(zone, row); address != 0;)
	{
		Entry entry = read_entry(log->entries, address);
		const Statement *statement = &log->statements[entry.statement];

		if (!statement->undone && statement->command < before_command)
		{
			*change = read_change(log, log->entries, address, entry);
			return true;
		}
		if (entry.kind == CHANGE_INSERT)
		{
			*note = entry.link;
			break;
		}
		address = entry.link;
	}
	return false;
}

void
zone_prefetch(const Zone *zone, uint32_t row)
{
	prefetch_line(&zone->touched[row / WORD_BITS]);
	if (zone->extent_count > 0)
	{
		const Extent *extent = &zone->extents[zone->extent_count - 1];

		spill_prefetch(zone->log->entries,
					   extent->address + LESSER(extent->used, extent->capacity - 1), 1);
	}
}

bool
zone_touches(const Zone *zone, uint32_t first, uint32_t last)
{
	for (uint32_t word = first / WORD_BITS; word <= last / WORD_BITS; word++)
	{
		uint64_t bits = zone->touched[word];

		if (word == first / WORD_BITS)
			bits &= ~(bit_of(first) - 1);
		if (word == last / WORD_BITS)
			bits &= bit_of(last) | (bit_of(last) - 1);
		if (bits != 0)
			return true;
	}
	return false;
}

ZoneReader *
zone_reader_create(MemPool *pool, const ChangeLog *log)
{
	/* Not zeroed: most of `addresses` is never touched by a small batch. */
	ZoneReader *reader = pool_alloc(pool, sizeof(ZoneReader));

	reader->log = log;
	reader->budget = (SpillBudget){.limit = READER_MEMORY};
	reader->entries = spill_share(pool, log->entries, &reader->budget);
	reader->count = reader->next = 0;
	return reader;
}

void
zone_reader_seek(ZoneReader *reader, const Zone *zone)
{
	reader->count = reader->next = 0;
	if (zone == NULL || zone->extent_count == 0)
		return;
	check_cancel();

	ZonePosition position = {0};
	uint64_t changed[ZONE_WORDS] = {0};

	for (uint64_t address; (address = seek_entry(zone, &position)) != 0;)
	{
		Entry entry = read_entry(reader->entries, address);

		if (position.offset + WALK_LOOKAHEAD < zone->extents[position.extent].used)
			spill_prefetch(reader->entries, address + WALK_LOOKAHEAD,
						   GREATER(LESSER(entry.size / CACHE_LINE, READER_LINES), 1));
		if (!reader->log->statements[entry.statement].undone)
		{
			changed[entry.row / WORD_BITS] |= bit_of(entry.row);
			reader->addresses[entry.row] = address;
		}
		position.offset += entry.size;
	}
	for (uint32_t word = 0; word < ZONE_WORDS; word++)
		for (uint64_t bits = changed[word]; bits != 0; bits &= bits - 1)
			reader->rows[reader->count++] =
				(uint16_t) (word * WORD_BITS + (uint32_t) __builtin_ctzll(bits));
}

bool
zone_reader_next(ZoneReader *reader, uint32_t *row, RowChange *change)
{
	if (reader->next == reader->count)
		return false;

	if (reader->next + 2 * READER_LOOKAHEAD < reader->count)
		prefetch_line(&reader->addresses[reader->rows[reader->next + 2 * READER_LOOKAHEAD]]);

	/* Entries lie in the order that they were made, which is random here. */
	if (reader->next + READER_LOOKAHEAD < reader->count)
		spill_prefetch(reader->entries,
					   reader->addresses[reader->rows[reader->next + READER_LOOKAHEAD]],
					   READER_LINES);
	*row = reader->rows[reader->next++];

	uint64_t address = reader->addresses[*row];

	*change =
		read_change(reader->log, reader->entries, address, read_entry(reader->entries, address));
	return true;
}
