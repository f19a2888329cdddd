/*
 * The blocks of a log file. Each is the magic, its size, a format version, a type, a header, the
 * content, a footer and its size again. There is no checksum.
 */
#pragma once

#include "hudi/log/log_stream.h"
#include "hudi/timeline/file_slices.h"

#define LOG_MAGIC "#HUDI#"
#define LOG_MAGIC_SIZE 6
#define LOG_FORMAT_VERSION 1
#define LOG_ROLLBACK_COMMAND "0"

/* As stored. */
typedef enum LogBlockType
{
	LOG_COMMAND,
	LOG_DELETES,
	LOG_CORRUPT, /* what lies between a frame that does not hold and the next magic */
	LOG_AVRO,
	LOG_HFILE,
	LOG_PARQUET,
	LOG_CDC,
	LOG_BLOCK_TYPE_COUNT
} LogBlockType;

/* As stored. */
typedef enum LogHeaderKey
{
	LOG_INSTANT,
	LOG_TARGET_INSTANT,
	LOG_SCHEMA,
	LOG_COMMAND_TYPE,
	LOG_COMPACTED_INSTANTS,
	LOG_POSITIONS,
	LOG_BLOCK_IDENTIFIER,
	LOG_IS_PARTIAL,
	LOG_POSITIONS_BASE,
	LOG_HEADER_KEY_COUNT
} LogHeaderKey;

typedef struct LogBlock
{
	const LogFile *file;
	uint64_t start;
	uint64_t end;
	LogBlockType type;
	bool is_partial;
	InstantTime time;           /* empty if a corrupt block does not show it */
	InstantTime rolls_back;     /* of a command */
	InstantTime positions_base; /* the base file in which its records have positions, or empty */
	const char *compacted_instants; /* those that it stands for, between commas; or NULL */
} LogBlock;

typedef struct LogBlocks
{
	LogBlock *blocks;
	size_t count;
} LogBlocks;

/* Appends all the file's blocks, without reading their content. */
void log_file_list_blocks(MemPool *pool, const LogFile *file, LogBlocks *list);

/*
 * Before version 8 a log is named for its base file, so only its blocks tell whether a failed write
 * made it. Fails if other writes have blocks in it too.
 */
bool log_is_from(MemPool *parent, const char *path, InstantTime time);

typedef struct OpenLogBlock
{
	const char *path;
	LogBlockType type;
	const char *header[LOG_HEADER_KEY_COUNT]; /* NULL where absent */
	LogStream content;
} OpenLogBlock;

bool log_block_is_partial(const OpenLogBlock *block);

/* The block must not be corrupt. Its file is open until the pool ends. */
OpenLogBlock *log_block_open(MemPool *pool, const LogBlock *block);
