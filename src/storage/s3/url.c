/* Percent-encoding. */
#include "storage/s3/url.h"

#include <ctype.h>
#include <stdlib.h>

#include "base/bytes.h"

#define UNRESERVED "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-._~"

const char *
url_escape(MemPool *pool, const char *text, bool keeps_slashes)
{
	ByteBuf escaped = buf_new(pool);

	for (; *text != '\0'; text++)
		if (strchr(UNRESERVED, *text) != NULL || (keeps_slashes && *text == '/'))
			buf_append_byte(&escaped, (uint8_t) *text);
		else
			buf_append_text(&escaped, pool_printf(pool, "%%%02X", (uint8_t) *text));
	return buf_text(&escaped);
}

const char *
url_unescape(MemPool *pool, const char *text)
{
	char *plain = pool_strdup(pool, text);
	char *to = plain;

	for (const uint8_t *at = (const uint8_t *) text; *at != '\0'; at++)
		if (*at == '%' && isxdigit(at[1]) && isxdigit(at[2]))
		{
			*to++ = (char) strtol((char[]){(char) at[1], (char) at[2], '\0'}, NULL, 16);
			at += 2;
		}
		else
			*to++ = (char) (*at == '+' ? ' ' : *at);
	*to = '\0';
	return plain;
}
