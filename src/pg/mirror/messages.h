/*
 * Changes on their way from a source to a target. They last only as long as the process.
 *
 * A message is a kind, a length and a body. The body of a row's change is as in pgoutput, after the
 * relation's id, so that another server's passes through as it is.
 */
#pragma once

#include "access/tupdesc.h"
#include "lib/stringinfo.h"

typedef enum MessageKind
{
	MESSAGE_BEGIN = 'B', /* where the transaction's commit record begins */
	MESSAGE_INSERT = 'I',
	MESSAGE_UPDATE = 'U',
	MESSAGE_DELETE = 'D',
	MESSAGE_TRUNCATE = 'T',

	/* From this database, whose rows have the definition's mirrored columns, as raw datums. */
	MESSAGE_DEFINITION = 'F',
	MESSAGE_PART_EMPTIED = 'E', /* a partition's id */

	/* From another server, whose values are text. */
	MESSAGE_RELATION = 'R',  /* the columns of the rows that follow, as in pgoutput */
	MESSAGE_PART_USED = 'P', /* a partition's id */
} MessageKind;

/* What stands before a tuple. */
#define TUPLE_NEW 'N'
#define TUPLE_OLD 'O'
#define TUPLE_OLD_KEY 'K'

typedef enum SentKind
{
	SENT_NULL = 'n',
	SENT_UNCHANGED = 'u',
	SENT_TEXT = 't',
	SENT_DATUM = 'b'
} SentKind;

typedef struct SentValue
{
	char kind;
	int size;
	const char *data;
} SentValue;

/* The size at which a block of messages is passed on. */
#define BLOCK_BYTES (1024 * 1024)

/* The body is appended between the two. */
int message_begin(StringInfo block, MessageKind kind);
void message_end(StringInfo block, int start);

void message_add(StringInfo block, MessageKind kind, const void *body, size_t size);

/* Reads at the block's cursor. The body points into the block. */
bool message_next(StringInfo block, MessageKind *kind, StringInfo body);

/* Which attributes of a heap tuple are sent, and in what order. */
typedef struct AttributeMap
{
	int count;
	AttrNumber attributes[FLEXIBLE_ARRAY_MEMBER];
} AttributeMap;

/* `columns` are SourceColumns, which are found by name. */
AttributeMap *attribute_map_create(TupleDesc description, const struct List *columns);

/* If `is_decoded`, a value that lies in the TOAST table is one that has not changed. Pallocs. */
void tuple_add(StringInfo block, char marker, TupleDesc description, const AttributeMap *map,
			   const Datum *values, const bool *nulls, bool is_decoded);

/* The same for a line of COPY's text format. */
void tuple_add_line(StringInfo block, const StringInfoData *line, int count);

/* Reads a tuple of `count` values, and returns its marker. */
char tuple_read(StringInfo body, SentValue *values, int count);
