/* Writing and reading messages. */
#include "postgres.h"

#include "access/detoast.h"
#include "fmgr.h"
#include "libpq/pqformat.h"
#include "port/pg_bswap.h"

#include "pg/compat.h"
#include "pg/mirror/definition.h"
#include "pg/mirror/messages.h"

/* Returns the place of the length. */
static int
begin_counted(StringInfo block, char kind)
{
	pq_sendbyte(block, (uint8) kind);
	pq_sendint32(block, 0);
	return block->len - (int) sizeof(uint32);
}

int
message_begin(StringInfo block, MessageKind kind)
{
	return begin_counted(block, (char) kind);
}

void
message_end(StringInfo block, int start)
{
	uint32 size = pg_hton32((uint32) (block->len - start) - sizeof(uint32));

	memcpy(block->data + start, &size, sizeof(size));
}

static void
add_counted(StringInfo block, char kind, const void *data, size_t size)
{
	enlargeStringInfo(block, (int) (1 + sizeof(uint32) + size));
	pq_writeint8(block, (uint8) kind);
	pq_writeint32(block, (uint32) size);
	if (size > 0)
		memcpy(block->data + block->len, data, size);
	block->len += (int) size;
}

void
message_add(StringInfo block, MessageKind kind, const void *body, size_t size)
{
	add_counted(block, (char) kind, body, size);
}

static _Noreturn void
report_malformed(void)
{
	ereport(
		ERROR, errcode(ERRCODE_PROTOCOL_VIOLATION),
		errmsg("a row from a mirror's source is malformed, or has other columns than expected"));
}

static inline const char *
take(StringInfo from, uint32 size)
{
	if (size > (uint32) (from->len - from->cursor))
		report_malformed();
	from->cursor += (int) size;
	return from->data + from->cursor - size;
}

static inline uint32
take_size(StringInfo from)
{
	uint32 size;

	memcpy(&size, take(from, sizeof(size)), sizeof(size));
	return pg_ntoh32(size);
}

bool
message_next(StringInfo block, MessageKind *kind, StringInfo body)
{
	if (block->cursor == block->len)
		return false;
	*kind = (MessageKind) *take(block, 1);

	uint32 size = take_size(block);

	*body = (StringInfoData){.data = unconstify(char *, take(block, size)), .len = (int) size};
	return true;
}

AttributeMap *
attribute_map_create(TupleDesc description, const List *columns)
{
	AttributeMap *map =
		palloc0(sizeof(AttributeMap) + (size_t) list_length(columns) * sizeof(AttrNumber));
	ListCell *cell;

	foreach(cell, columns)
	{
		const SourceColumn *column = lfirst(cell);
		int index = 0;

		while (index < description->natts &&
			   (TupleDescAttr(description, index)->attisdropped ||
				strcmp(NameStr(TupleDescAttr(description, index)->attname), column->name) != 0))
			index++;
		if (index == description->natts)
			elog(ERROR, "a mirror's source has no column \"%s\"", column->name);
		map->attributes[map->count++] = (AttrNumber) (index + 1);
	}
	return map;
}

static void
add_datum(StringInfo block, Form_pg_attribute attribute, Datum value, bool is_decoded)
{
	if (attribute->attbyval)
		add_counted(block, SENT_DATUM, &value, sizeof(value));
	else if (attribute->attlen > 0)
		add_counted(block, SENT_DATUM, DatumGetPointer(value), (size_t) attribute->attlen);
	else if (is_decoded && VARATT_IS_EXTERNAL_ONDISK(value))
		pq_sendbyte(block, SENT_UNCHANGED);
	else
	{
		struct varlena *whole = PG_DETOAST_DATUM_PACKED(value);

		add_counted(block, SENT_DATUM, whole, VARSIZE_ANY(whole));
		if (PointerGetDatum(whole) != value)
			pfree(whole);
	}
}

void
tuple_add(StringInfo block, char marker, TupleDesc description, const AttributeMap *map,
		  const Datum *values, const bool *nulls, bool is_decoded)
{
	pq_sendbyte(block, (uint8) marker);
	pq_sendint16(block, (uint16) map->count);
	for (int i = 0; i < map->count; i++)
	{
		int index = map->attributes[i] - 1;

		if (nulls[index])
			pq_sendbyte(block, SENT_NULL);
		else
			add_datum(block, TupleDescAttr(description, index), values[index], is_decoded);
	}
}

static char
unescaped(char letter)
{
	static const char letters[] = "bfnrtv";
	const char *found = memchr(letters, letter, sizeof(letters) - 1);

	return found != NULL ? "\b\f\n\r\t\v"[found - letters] : letter;
}

/* No server encoding has ASCII bytes within a character. */
static void
add_field(StringInfo block, const char *at, const char *end)
{
	if (end - at == 2 && at[0] == '\\' && at[1] == 'N')
	{
		pq_sendbyte(block, SENT_NULL);
		return;
	}

	int start = begin_counted(block, SENT_TEXT);

	enlargeStringInfo(block, (int) (end - at));
	for (; at < end; at++)
		block->data[block->len++] = *at == '\\' && at + 1 < end ? unescaped(*++at) : *at;
	message_end(block, start);
}

void
tuple_add_line(StringInfo block, const StringInfoData *line, int count)
{
	const char *at = line->data;
	const char *end = line->data + line->len;

	pq_sendbyte(block, TUPLE_NEW);
	pq_sendint16(block, (uint16) count);
	for (int i = 0; i < count; i++)
	{
		const char *separator = memchr(at, i + 1 < count ? '\t' : '\n', (size_t) (end - at));

		if (separator == NULL)
			report_malformed();
		add_field(block, at, separator);
		at = separator + 1;
	}
}

char
tuple_read(StringInfo body, SentValue *values, int count)
{
	const uint8 *header = (const uint8 *) take(body, 3);

	if ((header[1] << 8 | header[2]) != count)
		report_malformed();
	for (SentValue *value = values; value < values + count; value++)
	{
		*value = (SentValue){.kind = *take(body, 1)};
		if (value->kind == SENT_NULL || value->kind == SENT_UNCHANGED)
			continue;

		uint32 size = take_size(body);

		value->data = take(body, size);
		value->size = (int) size;
	}
	return (char) header[0];
}
