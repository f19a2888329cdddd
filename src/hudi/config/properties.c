/* Java's properties files, as java.util.Properties loads and stores them. */
#include "hudi/config/properties.h"

#include <stdio.h>
#include <stdlib.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define FIRST_HIGH_SURROGATE 0xd800U
#define FIRST_LOW_SURROGATE 0xdc00U
#define SURROGATE_MASK 0xfc00U
#define FIRST_SUPPLEMENTARY 0x10000U

typedef struct Cursor
{
	const uint8_t *at;
	const uint8_t *end;
} Cursor;

static bool
next_is_one_of(const Cursor *cursor, const char *characters)
{
	return cursor->at < cursor->end && *cursor->at != 0 && strchr(characters, *cursor->at) != NULL;
}

static void
skip_all(Cursor *cursor, const char *characters)
{
	while (next_is_one_of(cursor, characters))
		cursor->at++;
}

static Slice
take_natural_line(Cursor *text)
{
	skip_all(text, " \t\f");

	const uint8_t *start = text->at;

	while (text->at < text->end && *text->at != '\r' && *text->at != '\n')
		text->at++;

	Slice line = slice_of(start, (size_t) (text->at - start));

	text->at += next_is_one_of(text, "\r");
	text->at += next_is_one_of(text, "\n");
	return line;
}

static bool
line_continues(Slice line)
{
	size_t backslashes = 0;

	while (backslashes < line.size && line.data[line.size - 1 - backslashes] == '\\')
		backslashes++;
	return backslashes % 2 == 1;
}

/* Joins continued lines. A comment or a blank line leaves `line` empty. */
static void
take_logical_line(Cursor *text, ByteBuf *line)
{
	Slice part = take_natural_line(text);

	line->size = 0;
	if (part.size > 0 && (part.data[0] == '#' || part.data[0] == '!'))
		return;
	for (; line_continues(part); part = take_natural_line(text))
		buf_append(line, part.data, part.size - 1);
	buf_append(line, part.data, part.size);
}

static void
append_utf8(ByteBuf *to, uint32_t code)
{
	static const uint8_t lead[] = {0x00, 0xc0, 0xe0, 0xf0};
	int trailing = (code >= 0x80) + (code >= 0x800) + (code >= FIRST_SUPPLEMENTARY);

	buf_append_byte(to, (uint8_t) (lead[trailing] | code >> (6 * trailing)));
	while (trailing-- > 0)
		buf_append_byte(to, (uint8_t) (0x80 | ((code >> (6 * trailing)) & 0x3f)));
}

/* Takes a backslash, a "u" and four hexadecimal digits. */
static bool
take_utf16_unit(Cursor *line, uint32_t *unit)
{
	char digits[5] = {0};

	if (line->end - line->at < 6 || memcmp(line->at, "\\u", 2) != 0)
		return false;
	memcpy(digits, line->at + 2, 4);
	if (strspn(digits, "0123456789abcdefABCDEF") != 4)
		return false;
	*unit = (uint32_t) strtoul(digits, NULL, 16);
	line->at += 6;
	return true;
}

static bool
take_unicode_escape(Cursor *line, uint32_t *code)
{
	if (!take_utf16_unit(line, code))
		return false;

	Cursor ahead = *line;
	uint32_t low;

	if ((*code & SURROGATE_MASK) == FIRST_HIGH_SURROGATE && take_utf16_unit(&ahead, &low) &&
		(low & SURROGATE_MASK) == FIRST_LOW_SURROGATE)
	{
		*code = FIRST_SUPPLEMENTARY + ((*code & 0x3ff) << 10 | (low & 0x3ff));
		*line = ahead;
	}
	return true;
}

/* Bytes are ISO 8859-1. A logical line never ends in the middle of a backslash pair. */
static bool
take_character(Cursor *line, uint32_t *code)
{
	static const char letters[] = "tnrf";

	if (*line->at != '\\')
	{
		*code = *line->at++;
		return true;
	}
	if (line->at[1] == 'u')
		return take_unicode_escape(line, code);

	const char *letter = memchr(letters, line->at[1], strlen(letters));

	*code = letter != NULL ? (uint32_t) "\t\n\r\f"[letter - letters] : line->at[1];
	line->at += 2;
	return true;
}

/* Up to the first unescaped terminator. NULL if it is malformed or cannot be a C string. */
static const char *
take_text(MemPool *pool, Cursor *line, const char *terminators)
{
	ByteBuf text = buf_new(pool);
	uint32_t code;

	while (line->at < line->end && !next_is_one_of(line, terminators))
	{
		if (!take_character(line, &code) || code == 0)
			return NULL;
		append_utf8(&text, code);
	}
	return buf_text(&text);
}

static bool
parse_entry(MemPool *pool, Cursor line, Property *entry)
{
	entry->key = take_text(pool, &line, "=: \t\f");
	if (entry->key == NULL)
		return false;
	skip_all(&line, " \t\f");
	line.at += next_is_one_of(&line, "=:");
	skip_all(&line, " \t\f");
	entry->value = take_text(pool, &line, "");
	return entry->value != NULL;
}

bool
properties_parse(MemPool *pool, Slice text, Properties *properties)
{
	Cursor cursor = {text.data, text.data + text.size};
	ByteBuf line = buf_new(pool);
	size_t mark_size = strlen(BYTE_ORDER_MARK);

	*properties = (Properties){0};
	if (text.size >= mark_size && memcmp(text.data, BYTE_ORDER_MARK, mark_size) == 0)
		cursor.at += mark_size;
	while (cursor.at < cursor.end)
	{
		take_logical_line(&cursor, &line);
		if (line.size > 0 && !parse_entry(pool, (Cursor){line.data, line.data + line.size},
										  POOL_PUSH(pool, properties->entries, properties->count)))
			return false;
	}
	buf_release(&line);
	return true;
}

const char *
properties_get(const Properties *properties, const char *key)
{
	for (size_t i = properties->count; i-- > 0;)
		if (strcmp(properties->entries[i].key, key) == 0)
			return properties->entries[i].value;
	return NULL;
}

static uint32_t
take_utf8(const char **text)
{
	uint32_t code = (uint8_t) * (*text)++;
	int trailing = (code >= 0xc0) + (code >= 0xe0) + (code >= 0xf0);

	if (trailing > 0)
		code &= 0x3fU >> trailing;
	for (; trailing > 0 && (**text & 0xc0) == 0x80; trailing--)
		code = code << 6 | (*(*text)++ & 0x3f);
	return code;
}

static void
append_utf16_unit(ByteBuf *to, uint32_t unit)
{
	char escape[8];

	(void) snprintf(escape, sizeof(escape), "\\u%04X", unit & 0xffff);
	buf_append_text(to, escape);
}

static void
append_escaped(ByteBuf *to, uint32_t code, bool escapes_space)
{
	if (code >= FIRST_SUPPLEMENTARY)
	{
		append_utf16_unit(to, FIRST_HIGH_SURROGATE + ((code - FIRST_SUPPLEMENTARY) >> 10));
		append_utf16_unit(to, FIRST_LOW_SURROGATE + (code & 0x3ff));
	}
	else if (code < ' ' || code > '~')
		append_utf16_unit(to, code);
	else
	{
		if (strchr("\\=:#!", (int) code) != NULL || (code == ' ' && escapes_space))
			buf_append_byte(to, '\\');
		buf_append_byte(to, (uint8_t) code);
	}
}

static void
append_text(ByteBuf *to, const char *text, bool is_key)
{
	for (const char *at = text; *at != '\0';)
	{
		bool is_first = at == text;

		append_escaped(to, take_utf8(&at), is_key || is_first);
	}
}

void
properties_append(ByteBuf *to, const char *key, const char *value)
{
	append_text(to, key, true);
	buf_append_byte(to, '=');
	append_text(to, value, false);
	buf_append_byte(to, '\n');
}
