/* The record that stands so far for each key, in bounded memory: the rest is in temporary files. */
#pragma once

#include "base/bytes.h"

typedef struct BufferedRecord
{
	uint64_t address; /* set by the buffer */
	bool is_delete;
	bool is_partial;
	uint32_t position; /* as log_merge_last_position() */
	Slice ordering;    /* as in merge_rules.h; empty for a delete that goes by commit time */
	Slice row;         /* from row_encode(); empty for a delete */
} BufferedRecord;

typedef struct RecordBuffer RecordBuffer;

RecordBuffer *record_buffer_create(MemPool *pool, size_t memory_limit);

/* The record's bytes last until the next call on the buffer. False if it has been removed. */
bool record_buffer_find(RecordBuffer *buffer, Slice key, BufferedRecord *record);

/* Remove any other record of the key first. The bytes must not be the buffer's own. */
void record_buffer_put(RecordBuffer *buffer, Slice key, const BufferedRecord *record);

/* The same for a record that no key will find. */
void record_buffer_append(RecordBuffer *buffer, const BufferedRecord *record);

/* Leaves the record to record_buffer_next(), but no longer to be found by its key. */
void record_buffer_settle(RecordBuffer *buffer, uint64_t address, uint32_t position);

void record_buffer_remove(RecordBuffer *buffer, uint64_t address);

/* How many records can be found by key. */
uint64_t record_buffer_findable(const RecordBuffer *buffer);

/* Goes once through the records that are left, oldest first. Nothing can be found after this. */
bool record_buffer_next(RecordBuffer *buffer, BufferedRecord *record);

/* One that record_buffer_next() has given. */
BufferedRecord record_buffer_at(RecordBuffer *buffer, uint64_t address);
