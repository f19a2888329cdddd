/* HTTP requests through libcurl, several at once, on connections that are kept. */
#pragma once

#include "base/bytes.h"

typedef struct HttpHeader
{
	const char *name; /* in lower case */
	const char *value;
} HttpHeader;

typedef struct HttpRequest
{
	const char *method;
	const char *url;
	HttpHeader *headers;
	size_t header_count;
	Slice body;          /* of a PUT or a POST */
	const char *ca_file; /* empty for the system's authorities */
	size_t most_reply_bytes;
} HttpRequest;

typedef struct HttpReply
{
	long status;       /* 0 if no whole reply came */
	const char *fault; /* why not */
	bool fault_is_tls;
	bool fault_may_pass;
	ByteBuf headers;
	ByteBuf body;
} HttpReply;

typedef struct HttpExchange
{
	HttpRequest request;
	HttpReply reply;
} HttpExchange;

/* The request borrows both texts. */
static inline void
http_add_header(MemPool *pool, HttpRequest *request, const char *name, const char *value)
{
	*POOL_PUSH(pool, request->headers, request->header_count) = (HttpHeader){name, value};
}

/* A request fails once connecting has taken this long, or nothing has moved for as long. */
void http_follow_timeout(const int *seconds);

/* Fills in the replies. Fails only if it is cancelled, or out of memory. Safe on any thread. */
void http_exchange_all(MemPool *pool, HttpExchange *const *exchanges, size_t count);

/* NULL if the reply has none. */
const char *http_header(MemPool *pool, const HttpReply *reply, const char *name);

/* Seconds since 1970, or -1 if the reply has no such date. */
int64_t http_date_header(MemPool *pool, const HttpReply *reply, const char *name);
