/* Requests to a store: their addresses, their repetition, and what their failures mean. */
#pragma once

#include "storage/s3/http.h"
#include "storage/s3/store.h"
#include "storage/s3/xml.h"

enum
{
	HTTP_OK = 200,
	HTTP_PARTIAL_CONTENT = 206,
	HTTP_NOT_FOUND = 404,
	HTTP_PRECONDITION_FAILED = 412
};

#define MOST_REQUEST_HEADERS 4

typedef struct S3Request
{
	const char *deed; /* worded to follow "could not" and to precede the path */
	const char *method;
	const char *path;
	bool is_for_bucket;                       /* and not for the path's object */
	const char *query;                        /* as s3_sign() needs it; or NULL */
	HttpHeader headers[MOST_REQUEST_HEADERS]; /* those without a value are left out */
	Slice body;
	size_t most_reply_bytes; /* if it fetches content */
	const char *result;      /* the root of the XML without which a status of 200 is no success */
	bool is_tried_once;

	/* The outcome of the last try. */
	const S3Store *store;
	HttpExchange exchange;
	XmlElements xml;
	const char *error_code; /* empty if the reply names none */
	int tries;
} S3Request;

/* Sends them at the same time, and repeats those whose failures may pass. */
void s3_send_all(MemPool *pool, S3Request *requests, size_t count);

/* Returns the status. */
long s3_send(MemPool *pool, S3Request *request);

bool s3_has_succeeded(const S3Request *request);

/* Whether the reply says that the bucket has no such object. */
bool s3_found_nothing(const S3Request *request);

/* No message has more of the reply than its status and its code, since it may quote a key. */
_Noreturn void s3_fail(MemPool *pool, const S3Request *request);

void s3_require_success(MemPool *pool, const S3Request *request);

/* For a reply that has succeeded. These fail if it lacks the item. */
const char *s3_required_header(MemPool *pool, const S3Request *request, const char *name);
const char *s3_required_element(const S3Request *request, const char *path);
