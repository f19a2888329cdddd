/*
 * The storage under a change set: an append-only log of row versions, divided into zones of
 * consecutive rows so that it can be read back in row order without sorting.
 */
#pragma once

#include "base/bytes.h"

#define ZONE_BITS 15
#define ZONE_ROWS ((uint32_t) 1 << ZONE_BITS)

/* As a limit on commands: all of them. */
#define ALL_COMMANDS UINT32_MAX

typedef enum ChangeKind
{
	CHANGE_INSERT,
	CHANGE_UPDATE,
	CHANGE_DELETE
} ChangeKind;

/* A row's state after a change. Its bytes last until the next call on whatever gave it. */
typedef struct RowChange
{
	ChangeKind kind;
	uint32_t command;
	Slice encoded; /* every column set so far, by this change or earlier ones */
} RowChange;

typedef struct ChangeLog ChangeLog;
typedef struct Zone Zone;

ChangeLog *change_log_create(MemPool *pool);

uint32_t change_log_begin_statement(ChangeLog *log, uint32_t command);
uint32_t change_log_statement_count(const ChangeLog *log);
void change_log_undo_from(ChangeLog *log, uint32_t statement);
bool change_log_has_entries(const ChangeLog *log);

/* For a change that is kept outside the log: makes the statement count as one with entries. */
void change_log_mark_statement(ChangeLog *log, uint32_t statement);

/* ALL_COMMANDS, which precedes none, if the statement is undone. */
uint32_t change_log_command_of(const ChangeLog *log, uint32_t statement);

Zone *zone_create(ChangeLog *log);

/* An insert keeps `note`, a 48-bit number, for zone_find(). */
void zone_append(Zone *zone, uint32_t row, uint32_t statement, ChangeKind kind, Slice encoded,
				 uint64_t note);

/* Repeats the entries that stand of a stored row, under their own statements, for another row. */
void zone_copy_row(Zone *to, uint32_t to_row, Zone *from, uint32_t row, ByteBuf *scratch);

/* The row's last change before a command. If there is none, *note is its insert's note, or 0. */
bool zone_find(Zone *zone, uint32_t row, uint32_t before_command, RowChange *change,
			   uint64_t *note);

/* Starts bringing into the processor's cache what a change to the row will touch. */
void zone_prefetch(const Zone *zone, uint32_t row);

/* Whether the row, or any row from `first` to `last`, has an entry, undone or not. */
bool zone_has_row(const Zone *zone, uint32_t row);
bool zone_touches(const Zone *zone, uint32_t first, uint32_t last);

/*
 * Gives the last change of each row of a zone, in row order, while the log is not otherwise used.
 */
typedef struct ZoneReader ZoneReader;

ZoneReader *zone_reader_create(MemPool *pool, const ChangeLog *log);
void zone_reader_seek(ZoneReader *reader, const Zone *zone);
bool zone_reader_next(ZoneReader *reader, uint32_t *row, RowChange *change);
