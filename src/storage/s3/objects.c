/* Whole objects. */
#include "storage/s3/objects.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/random.h"
#include "storage/s3/signature.h"
#include "storage/s3/url.h"

#define REMOVALS_AT_ONCE 256

/* The reply to HEAD has no body to name the cause of a failure, so GET is asked for that. */
static bool
send_head(MemPool *pool, const char *path, S3Request *head)
{
	*head = (S3Request){.deed = "look at", .method = "HEAD", .path = path};

	long status = s3_send(pool, head);

	if (s3_has_succeeded(head) || s3_found_nothing(head))
		return s3_has_succeeded(head);

	S3Request get = {
		.deed = head->deed, .method = "GET", .path = path, .headers = {{"range", "bytes=0-0"}}};

	if (status >= 300 && status < 500 && s3_send(pool, &get) == status)
		s3_fail(pool, &get);
	s3_fail(pool, head);
}

bool
object_look(MemPool *pool, const char *path, ObjectFacts *facts)
{
	S3Request head;

	if (!send_head(pool, path, &head))
		return false;

	int64_t now = http_date_header(pool, &head.exchange.reply, "date");
	int64_t changed = http_date_header(pool, &head.exchange.reply, "last-modified");

	/* In doubt it is new, since old things get cleared away. */
	*facts =
		(ObjectFacts){.size = strtoull(s3_required_header(pool, &head, "content-length"), NULL, 10),
					  .etag = s3_required_header(pool, &head, "etag"),
					  .age = changed >= 0 && now > changed ? (now - changed - 1) * 1000 : 0};
	return true;
}

bool
object_get(MemPool *pool, const char *path, size_t most_bytes, Slice *content, ObjectFacts *facts)
{
	S3Request get = {.deed = "read", .method = "GET", .path = path, .most_reply_bytes = most_bytes};

	(void) s3_send(pool, &get);
	if (s3_found_nothing(&get))
		return false;
	s3_require_success(pool, &get);
	*content = slice_of(buf_text(&get.exchange.reply.body), get.exchange.reply.body.size);
	*facts = (ObjectFacts){.size = content->size,
						   .etag = s3_required_header(pool, &get, "etag"),
						   .version = s3_required_header(
							   pool, &get, get.store->is_google ? "x-goog-generation" : "etag")};
	return true;
}

const char *
object_new_mark(MemPool *pool)
{
	return pool_printf(pool, "%016" PRIx64, random_number());
}

bool
object_has_mark(MemPool *pool, const char *path, const char *mark)
{
	S3Request head;

	if (!send_head(pool, path, &head))
		return false;

	const char *found =
		http_header(pool, &head.exchange.reply, s3_header_name(pool, head.store, MARK_HEADER));

	return found != NULL && strcmp(found, mark) == 0;
}

/*
 * A try whose reply was lost may have landed, and then fails the next one's condition. libcurl
 * repeats a request by itself where a kept connection breaks, so even a first try may be a second.
 */
static bool
put_if(MemPool *pool, const char *path, Slice content, HttpHeader condition, const char *mark)
{
	S3Request put = {.deed = "write",
					 .method = "PUT",
					 .path = path,
					 .headers = {condition, {MARK_HEADER, mark}},
					 .body = content};

	if (s3_send(pool, &put) == HTTP_PRECONDITION_FAILED)
		return mark != NULL && object_has_mark(pool, path, mark);
	if (s3_found_nothing(&put) && condition.value != NULL)
		return false;
	s3_require_success(pool, &put);
	return true;
}

static HttpHeader
condition_on(const S3Store *store, const char *version)
{
	if (store->is_google)
		return (HttpHeader){"x-goog-if-generation-match", version != NULL ? version : "0"};
	return version != NULL ? (HttpHeader){"if-match", version} : (HttpHeader){"if-none-match", "*"};
}

/* Writes the new object again in two ways that must fail. Should they not, it loses nothing. */
static void
require_conditions_honoured(MemPool *pool, const S3Store *store, const char *path, Slice content)
{
	const char *other_version = store->is_google ? "1" : "\"00000000000000000000000000000001\"";

	if (put_if(pool, path, content, condition_on(store, NULL), NULL) ||
		put_if(pool, path, content, condition_on(store, other_version), NULL))
	{
		objects_remove(pool, &path, 1);
		fail_with_hint(
			SQLSTATE_NOT_SUPPORTED,
			"Writers could overwrite each other's commits. Tables there can still be read.",
			"cannot write to \"%s\": the store at \"%s\" ignores the conditions of a write",
			store->folder, store->endpoint);
	}
	s3_store_trust(store);
}

bool
object_put_over(MemPool *pool, const char *path, Slice content, const char *version)
{
	const S3Store *store = s3_store_of(path);

	if (!put_if(pool, path, content, condition_on(store, version), object_new_mark(pool)))
		return false;
	if (version == NULL && !s3_store_is_trusted(store))
		require_conditions_honoured(pool, store, path, content);
	return true;
}

void
object_put(MemPool *pool, const char *path, Slice content)
{
	(void) put_if(pool, path, content, (HttpHeader){0}, NULL);
}

const char *
object_as_source(MemPool *pool, const char *path)
{
	return url_escape(pool, path + strlen(S3_SCHEME) - 1, true);
}

/* An object can be copied onto itself only with new metadata. */
bool
object_copy(MemPool *pool, const char *from, const char *to)
{
	S3Request copy = {.deed = "write",
					  .method = "PUT",
					  .path = to,
					  .headers = {{"x-amz-copy-source", object_as_source(pool, from)},
								  {"x-amz-metadata-directive", "REPLACE"},
								  {MARK_HEADER, object_new_mark(pool)}},
					  .result = "CopyObjectResult"};

	(void) s3_send(pool, &copy);
	if (s3_found_nothing(&copy))
		return false;
	s3_require_success(pool, &copy);
	return true;
}

void
objects_remove(MemPool *pool, const char *const *paths, size_t count)
{
	MemPool *scratch = pool_create(pool);

	for (size_t done = 0, step; done < count; done += step, pool_reset(scratch))
	{
		step = LESSER(count - done, REMOVALS_AT_ONCE);

		S3Request *requests = POOL_ARRAY(scratch, S3Request, step);

		for (size_t i = 0; i < step; i++)
			requests[i] =
				(S3Request){.deed = "remove", .method = "DELETE", .path = paths[done + i]};
		s3_send_all(scratch, requests, step);
		for (size_t i = 0; i < step; i++)
			if (!s3_found_nothing(&requests[i]))
				s3_require_success(scratch, &requests[i]);
	}
	pool_destroy(scratch);
}

bool
bucket_keeps_versions(MemPool *pool, const char *path)
{
	S3Request get = {.deed = "ask about versions of",
					 .method = "GET",
					 .path = path,
					 .is_for_bucket = true,
					 .query = "versioning=",
					 .result = "VersioningConfiguration"};

	(void) s3_send(pool, &get);
	s3_require_success(pool, &get);
	return xml_text(get.xml, "VersioningConfiguration/Status") != NULL;
}
