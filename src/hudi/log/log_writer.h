/* Writing a log file, as a stream of records that is cut into blocks of bounded size. */
#pragma once

#include "hudi/log/log_file.h"

/* A block ends with the record that takes its content to this size. */
#define LOG_BLOCK_BYTES (4 * MEGABYTE)

typedef struct LogWriter LogWriter;

/* Fails if the file exists. `time` is that of the write. Safe on any thread. */
LogWriter *log_writer_create(MemPool *pool, const char *path, InstantTime time);

/*
 * Says what the next records are: LOG_AVRO, LOG_PARQUET, LOG_HFILE or LOG_CDC records of the
 * schema, or for LOG_DELETES Hudi's HoodieDeleteRecords, with the table's schema. The schema is not
 * copied.
 */
void log_writer_set_kind(LogWriter *writer, LogBlockType type, const char *schema);

/* Says that records of this kind have only some of the table's columns. From version 8. */
void log_writer_mark_partial(LogWriter *writer);

/*
 * Gives the row of the base file that the next record is for. Within a kind, rows must rise, and be
 * given for all records or for none.
 */
void log_writer_add_position(LogWriter *writer, uint32_t row);

/* Says in each block which base file that is. Hudi 0.x fails on such a header. */
void log_writer_name_base(LogWriter *writer, InstantTime base);

/* The caller appends one record's Avro encoding to the buffer, and then ends it. */
ByteBuf *log_writer_begin_record(LogWriter *writer);
void log_writer_end_record(LogWriter *writer);

/*
 * For LOG_DELETES. Its ordering value is int 0: it stands whatever it meets, and yields to what
 * follows.
 */
void log_writer_add_delete(LogWriter *writer, Slice key, const char *partition);

/* For LOG_PARQUET and LOG_HFILE: a whole block's records, whose positions have been given. */
void log_writer_add_file(LogWriter *writer, Slice content);

/* Adds a command that cancels the earlier blocks of that write. */
void log_writer_roll_back(LogWriter *writer, InstantTime target);

/* Makes the content durable, and returns its size. Without records there is no block. */
uint64_t log_writer_finish(LogWriter *writer);

/* The same, but the caller must call storage_sync_file(). */
uint64_t log_writer_close(LogWriter *writer);
