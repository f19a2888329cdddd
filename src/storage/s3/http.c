/* HTTP requests through libcurl. */
#include "storage/s3/http.h"

#include <curl/curl.h>
#include <pthread.h>
#include <signal.h>
#include <strings.h>

#include "base/clock.h"

#define MOST_AT_ONCE 16
#define MOST_IDLE_SESSIONS 8
#define POLL_MILLISECONDS 50

/*
 * The requests that tidy up after a cancel are made while it is still pending, and must get
 * through.
 */
#define UNCANCELLED_MILLISECONDS 500

typedef struct Transfer
{
	HttpExchange *exchange;
	CURL *handle;
	struct curl_slist *headers;
	Slice arrived; /* and `to`: for append_arrived() */
	ByteBuf *to;
	bool is_too_long;
} Transfer;

/* A multi handle owns its connections, and serves one thread at a time. */
typedef struct Session
{
	CURLM *multi;
	Transfer *transfers;
	size_t started;
} Session;

static const int *timeout_seconds = &(const int){30};
static pthread_mutex_t idle_lock = PTHREAD_MUTEX_INITIALIZER;
static CURLM *idle[MOST_IDLE_SESSIONS];
static size_t idle_count;

void
http_follow_timeout(const int *seconds)
{
	timeout_seconds = seconds;
}

static void *
created(void *handle)
{
	if (handle == NULL)
		fail(SQLSTATE_OUT_OF_MEMORY, "out of memory: could not prepare an HTTP request");
	return handle;
}

static void
start_library(void)
{
	(void) curl_global_init(CURL_GLOBAL_DEFAULT);
}

static CURLM *
take_multi(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	(void) pthread_once(&once, start_library);
	pthread_mutex_lock(&idle_lock);

	CURLM *multi = idle_count > 0 ? idle[--idle_count] : NULL;

	pthread_mutex_unlock(&idle_lock);
	if (multi != NULL)
		return multi;
	multi = created(curl_multi_init());
	(void) curl_multi_setopt(multi, CURLMOPT_MAXCONNECTS, (long) MOST_AT_ONCE);
	return multi;
}

static void
end_transfer(const Session *session, Transfer *transfer)
{
	if (transfer->handle != NULL)
		(void) curl_multi_remove_handle(session->multi, transfer->handle);
	curl_easy_cleanup(transfer->handle);
	curl_slist_free_all(transfer->headers);
	transfer->handle = NULL;
	transfer->headers = NULL;
}

static void
end_session(void *arg)
{
	Session *session = arg;

	if (session->multi == NULL)
		return;
	for (size_t i = 0; i < session->started; i++)
		end_transfer(session, &session->transfers[i]);
	pthread_mutex_lock(&idle_lock);

	bool is_kept = idle_count < MOST_IDLE_SESSIONS;

	if (is_kept)
		idle[idle_count++] = session->multi;
	pthread_mutex_unlock(&idle_lock);
	if (!is_kept)
		(void) curl_multi_cleanup(session->multi);
	session->multi = NULL;
}

static void
append_arrived(void *arg)
{
	const Transfer *transfer = arg;

	buf_append(transfer->to, transfer->arrived.data, transfer->arrived.size);
}

/* A failure must not jump through libcurl. */
static size_t
receive(Transfer *transfer, ByteBuf *to, const char *data, size_t size)
{
	Failure failure;

	transfer->arrived = slice_of(data, size);
	transfer->to = to;
	transfer->is_too_long = to->size + size > transfer->exchange->request.most_reply_bytes;
	return !transfer->is_too_long && attempt(append_arrived, transfer, &failure) ? size : 0;
}

static size_t
receive_body(char *data, size_t one, size_t size, void *arg)
{
	Transfer *transfer = arg;

	return receive(transfer, &transfer->exchange->reply.body, data, size);
}

static size_t
receive_header(char *data, size_t one, size_t size, void *arg)
{
	Transfer *transfer = arg;

	return receive(transfer, &transfer->exchange->reply.headers, data, size);
}

static void
set_method(CURL *handle, const HttpRequest *request)
{
	if (strcmp(request->method, "HEAD") == 0)
	{
		(void) curl_easy_setopt(handle, CURLOPT_NOBODY, 1L);
		return;
	}
	(void) curl_easy_setopt(handle, CURLOPT_CUSTOMREQUEST, request->method);
	if (request->method[0] != 'P')
		return;
	(void) curl_easy_setopt(handle, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t) request->body.size);
	(void) curl_easy_setopt(handle, CURLOPT_POSTFIELDS,
							request->body.size > 0 ? (const char *) request->body.data : "");
}

static void
add_header(Transfer *transfer, const char *line)
{
	transfer->headers = created(curl_slist_append(transfer->headers, line));
}

/* libcurl verifies certificates and follows no redirect, unless it is told otherwise. */
static void
start_transfer(MemPool *pool, Session *session, HttpExchange *exchange)
{
	const HttpRequest *request = &exchange->request;
	Transfer *transfer = &session->transfers[session->started++];
	CURL *handle = transfer->handle = created(curl_easy_init());

	transfer->exchange = exchange;
	exchange->reply = (HttpReply){.headers = buf_new(pool), .body = buf_new(pool)};
	for (size_t i = 0; i < request->header_count; i++)
		add_header(transfer, pool_printf(pool, "%s: %s", request->headers[i].name,
										 request->headers[i].value));
	add_header(transfer, "Expect:");
	set_method(handle, request);
	(void) curl_easy_setopt(handle, CURLOPT_URL, request->url);
	(void) curl_easy_setopt(handle, CURLOPT_PATH_AS_IS, 1L);
	(void) curl_easy_setopt(handle, CURLOPT_HTTP_VERSION, (long) CURL_HTTP_VERSION_1_1);
	(void) curl_easy_setopt(handle, CURLOPT_USERAGENT, "hudi_fdw");
	(void) curl_easy_setopt(handle, CURLOPT_HTTPHEADER, transfer->headers);
	(void) curl_easy_setopt(handle, CURLOPT_NOSIGNAL, 1L);
	(void) curl_easy_setopt(handle, CURLOPT_CONNECTTIMEOUT, (long) *timeout_seconds);
	(void) curl_easy_setopt(handle, CURLOPT_LOW_SPEED_TIME, (long) *timeout_seconds);
	(void) curl_easy_setopt(handle, CURLOPT_LOW_SPEED_LIMIT, 1L);
	(void) curl_easy_setopt(handle, CURLOPT_WRITEFUNCTION, receive_body);
	(void) curl_easy_setopt(handle, CURLOPT_WRITEDATA, transfer);
	(void) curl_easy_setopt(handle, CURLOPT_HEADERFUNCTION, receive_header);
	(void) curl_easy_setopt(handle, CURLOPT_HEADERDATA, transfer);
	(void) curl_easy_setopt(handle, CURLOPT_PRIVATE, transfer);
	if (request->ca_file[0] != '\0')
		(void) curl_easy_setopt(handle, CURLOPT_CAINFO, request->ca_file);
	if (curl_multi_add_handle(session->multi, handle) != CURLM_OK)
		(void) created(NULL);
}

static void
finish_transfer(const Session *session, CURL *handle, CURLcode result)
{
	char *private = NULL;

	(void) curl_easy_getinfo(handle, CURLINFO_PRIVATE, &private);

	Transfer *transfer = (Transfer *) private;
	HttpReply *reply = &transfer->exchange->reply;

	if (result == CURLE_OK)
		(void) curl_easy_getinfo(handle, CURLINFO_RESPONSE_CODE, &reply->status);
	reply->fault = transfer->is_too_long ? "The reply is too long" : curl_easy_strerror(result);
	reply->fault_is_tls =
		result == CURLE_PEER_FAILED_VERIFICATION || result == CURLE_SSL_CACERT_BADFILE;
	reply->fault_may_pass = !reply->fault_is_tls && result != CURLE_WRITE_ERROR;
	end_transfer(session, transfer);
}

/* libcurl may start a thread to resolve a name, which must not get the host's signals. */
static void
advance(const Session *session)
{
	sigset_t all;
	sigset_t before;
	int running;

	(void) sigfillset(&all);
	(void) pthread_sigmask(SIG_SETMASK, &all, &before);

	CURLMcode result = curl_multi_perform(session->multi, &running);

	(void) pthread_sigmask(SIG_SETMASK, &before, NULL);
	if (result != CURLM_OK)
		fail(SQLSTATE_IO_ERROR, "could not make an HTTP request: %s", curl_multi_strerror(result));
}

void
http_exchange_all(MemPool *pool, HttpExchange *const *exchanges, size_t count)
{
	Session *session = POOL_NEW(pool, Session);
	size_t finished = 0;
	int64_t start = milliseconds_on(CLOCK_MONOTONIC);

	session->transfers = POOL_ARRAY(pool, Transfer, count);
	pool_defer(pool, end_session, session);
	session->multi = take_multi();
	while (finished < count)
	{
		size_t finished_before = finished;
		int left;

		while (session->started < LESSER(count, finished + MOST_AT_ONCE))
			start_transfer(pool, session, exchanges[session->started]);
		advance(session);
		for (CURLMsg *news; (news = curl_multi_info_read(session->multi, &left)) != NULL;
			 finished++)
			finish_transfer(session, news->easy_handle, news->data.result);
		if (finished > finished_before)
			continue;
		(void) curl_multi_poll(session->multi, NULL, 0, POLL_MILLISECONDS, NULL);
		if (milliseconds_on(CLOCK_MONOTONIC) - start >= UNCANCELLED_MILLISECONDS)
			check_cancel();
	}
	end_session(session);
}

const char *
http_header(MemPool *pool, const HttpReply *reply, const char *name)
{
	const char *all = pool_strndup(pool, reply->headers.data, reply->headers.size);
	const char *line = strcasestr(all, pool_printf(pool, "\n%s:", name));

	if (line == NULL)
		return NULL;

	const char *value = line + strlen(name) + 2;

	value += strspn(value, " \t");
	return pool_strndup(pool, value, strcspn(value, "\r\n"));
}

int64_t
http_date_header(MemPool *pool, const HttpReply *reply, const char *name)
{
	const char *value = http_header(pool, reply, name);

	return value != NULL ? curl_getdate(value, NULL) : -1;
}
