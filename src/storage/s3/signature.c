/* AWS Signature Version 4. */
#include "storage/s3/signature.h"

#include <openssl/hmac.h>
#include <openssl/sha.h>
#include <stdlib.h>

#define AMAZON_PREFIX "x-amz-"
#define DATE_LENGTH 8

const char *
s3_header_name(MemPool *pool, const S3Store *store, const char *name)
{
	if (!store->is_google || strncmp(name, AMAZON_PREFIX, strlen(AMAZON_PREFIX)) != 0)
		return name;
	return pool_printf(pool, "x-goog-%s", name + strlen(AMAZON_PREFIX));
}

static Slice
computed(const uint8_t *digest)
{
	if (digest == NULL)
		fail(SQLSTATE_INTERNAL, "could not compute SHA-256");
	return slice_of(digest, SHA256_DIGEST_LENGTH);
}

static const char *
hex_of(MemPool *pool, Slice bytes)
{
	ByteBuf text = buf_new(pool);

	buf_append_hexadecimal(&text, bytes);
	return buf_text(&text);
}

static const char *
hex_digest(MemPool *pool, Slice bytes)
{
	return hex_of(pool,
				  computed(SHA256(bytes.data, bytes.size, pool_alloc(pool, SHA256_DIGEST_LENGTH))));
}

static Slice
keyed_digest(MemPool *pool, Slice key, const char *text)
{
	return computed(HMAC(EVP_sha256(), key.data, (int) key.size, (const uint8_t *) text,
						 strlen(text), pool_alloc(pool, SHA256_DIGEST_LENGTH), NULL));
}

static int
compare_headers(const void *a, const void *b)
{
	return strcmp(((const HttpHeader *) a)->name, ((const HttpHeader *) b)->name);
}

/* Also lists the headers' names. */
static const char *
canonical_form(MemPool *pool, HttpRequest *request, const char *body_digest, ByteBuf *names)
{
	const char *path = strchr(strstr(request->url, "://") + strlen("://"), '/');
	size_t path_length = strcspn(path, "?");
	const char *query = path + path_length + (path[path_length] == '?');
	ByteBuf lines = buf_new(pool);

	qsort(request->headers, request->header_count, sizeof(HttpHeader), compare_headers);
	for (const HttpHeader *at = request->headers; at < request->headers + request->header_count;
		 at++)
	{
		buf_append_text(&lines, pool_printf(pool, "%s:%s\n", at->name, at->value));
		buf_append_text(names, names->size > 0 ? ";" : "");
		buf_append_text(names, at->name);
	}
	return pool_printf(pool, "%s\n%.*s\n%s\n%s\n%s\n%s", request->method, (int) path_length, path,
					   query, buf_text(&lines), buf_text(names), body_digest);
}

void
s3_sign(MemPool *pool, const S3Store *store, HttpRequest *request, time_t now)
{
	char moment[sizeof("20130524T000000Z")];
	struct tm parts;

	(void) strftime(moment, sizeof(moment), "%Y%m%dT%H%M%SZ", gmtime_r(&now, &parts));

	const char *body_digest = hex_digest(pool, request->body);
	const char *date = pool_strndup(pool, moment, DATE_LENGTH);
	const char *scheme = store->is_google ? "GOOG4" : "AWS4";
	const char *service = store->is_google ? "storage" : "s3";
	const char *ending = store->is_google ? "goog4_request" : "aws4_request";
	const char *scope = pool_printf(pool, "%s/%s/%s/%s", date, store->region, service, ending);
	ByteBuf names = buf_new(pool);

	http_add_header(pool, request, s3_header_name(pool, store, "x-amz-date"),
					pool_strdup(pool, moment));
	http_add_header(pool, request, s3_header_name(pool, store, "x-amz-content-sha256"),
					body_digest);
	if (store->session_token[0] != '\0')
		http_add_header(pool, request, "x-amz-security-token", store->session_token);

	const char *digest =
		hex_digest(pool, slice_of_text(canonical_form(pool, request, body_digest, &names)));
	const char *const steps[] = {
		date, store->region, service, ending,
		pool_printf(pool, "%s-HMAC-SHA256\n%s\n%s\n%s", scheme, moment, scope, digest)};
	Slice key = slice_of_text(pool_printf(pool, "%s%s", scheme, store->secret_access_key));

	for (size_t i = 0; i < COUNT_OF(steps); i++)
		key = keyed_digest(pool, key, steps[i]);
	http_add_header(
		pool, request, "authorization",
		pool_printf(pool, "%s-HMAC-SHA256 Credential=%s/%s, SignedHeaders=%s, Signature=%s", scheme,
					store->access_key_id, scope, buf_text(&names), hex_of(pool, key)));
}
