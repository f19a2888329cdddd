/* Requests to a store. */
#include "storage/s3/request.h"

#include <unistd.h>

#include "base/random.h"
#include "storage/s3/signature.h"
#include "storage/s3/url.h"

#define MOST_TRIES 8
#define FIRST_PAUSE_MILLISECONDS 25
#define LONGEST_PAUSE_MILLISECONDS 2000
#define NAP_MILLISECONDS 25

/* A page of a listing has 1,000 keys of 1,024 bytes, each of which may be escaped. */
#define MOST_XML_BYTES (8 * MEGABYTE)
#define LONGEST_CODE 64
#define CODE_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-."

#define KEYS_HINT "Check the user mapping of the table's owner."

static bool
code_is_among(const S3Request *request, const char *const *codes)
{
	while (*codes != NULL && strcmp(*codes, request->error_code) != 0)
		codes++;
	return *codes != NULL;
}

#define CODE_IS(request, ...) code_is_among(request, (const char *const[]){__VA_ARGS__, NULL})

static void
prepare(MemPool *pool, S3Request *request)
{
	const S3Store *store = request->store;
	const char *host = strstr(store->endpoint, "://") + strlen("://");
	int scheme_length = (int) (host - store->endpoint);
	Slice name = s3_bucket_of(request->path);
	const char *bucket = pool_strndup(pool, name.data, name.size);
	const char *key =
		request->is_for_bucket ? "" : url_escape(pool, s3_key_of(request->path), true);
	const char *path = store->has_bucket_in_host ? key : pool_printf(pool, "%s/%s", bucket, key);
	HttpRequest *http = &request->exchange.request;

	if (store->has_bucket_in_host)
		host = pool_printf(pool, "%s.%s", bucket, host);
	*http = (HttpRequest){
		.method = request->method,
		.url = pool_printf(pool, "%.*s%s/%s%s%s", scheme_length, store->endpoint, host, path,
						   request->query != NULL ? "?" : "",
						   request->query != NULL ? request->query : ""),
		.body = request->body,
		.ca_file = store->ca_file,
		.most_reply_bytes = GREATER(request->most_reply_bytes, MOST_XML_BYTES),
	};
	http_add_header(pool, http, "host", host);
	if (request->method[0] == 'P')
		http_add_header(pool, http, "content-type", "application/octet-stream");
	for (size_t i = 0; i < COUNT_OF(request->headers); i++)
		if (request->headers[i].value != NULL)
			http_add_header(pool, http, s3_header_name(pool, store, request->headers[i].name),
							request->headers[i].value);
	if (store->access_key_id[0] != '\0')
		s3_sign(pool, store, http, time(NULL));
}

/* For a word of the reply that goes into a message. Empty if it is missing or odd. */
static const char *
plain_word(const char *word)
{
	return word != NULL && strlen(word) <= LONGEST_CODE &&
				   word[strspn(word, CODE_CHARACTERS)] == '\0'
			   ? word
			   : "";
}

static bool
has_success_status(const S3Request *request)
{
	return request->exchange.reply.status / 100 == 2;
}

bool
s3_has_succeeded(const S3Request *request)
{
	return has_success_status(request) &&
		   (request->result == NULL || xml_text(request->xml, request->result) != NULL);
}

static void
read_outcome(MemPool *pool, S3Request *request)
{
	bool is_content = has_success_status(request) && request->result == NULL;

	request->xml =
		is_content ? (XmlElements){0} : xml_parse(pool, buf_slice(&request->exchange.reply.body));
	request->error_code = plain_word(xml_text(request->xml, "Error/Code"));
	request->tries++;
}

/* A copy, or the end of an upload, can fail after its status of 200 has been sent. */
static bool
failure_may_pass(const S3Request *request)
{
	long status = request->exchange.reply.status;

	if (status == 0)
		return request->exchange.reply.fault_may_pass;
	return (status >= 500 && status != 501) || status == 408 || status == 429 ||
		   (has_success_status(request) && request->error_code[0] == '\0') ||
		   CODE_IS(request, "InternalError", "SlowDown", "ServiceUnavailable", "RequestTimeout",
				   "ConditionalRequestConflict", "OperationAborted");
}

/* A random length keeps those who were throttled together from coming back together. */
static void
pause_after(int tries)
{
	uint64_t most =
		LESSER((uint64_t) FIRST_PAUSE_MILLISECONDS << tries, LONGEST_PAUSE_MILLISECONDS);
	uint64_t length = most / 2 + random_number() % (most / 2);

	for (uint64_t waited = 0; waited < length; waited += NAP_MILLISECONDS)
	{
		check_cancel();
		(void) usleep(NAP_MILLISECONDS * 1000);
	}
}

void
s3_send_all(MemPool *pool, S3Request *requests, size_t count)
{
	S3Request **due = POOL_ARRAY(pool, S3Request *, count);
	HttpExchange **exchanges = POOL_ARRAY(pool, HttpExchange *, count);

	for (size_t i = 0; i < count; i++)
	{
		due[i] = &requests[i];
		due[i]->store = s3_store_of(requests[i].path);
		due[i]->tries = 0;
	}
	for (int tries = 1; count > 0; tries++)
	{
		size_t left = 0;

		for (size_t i = 0; i < count; i++)
		{
			prepare(pool, due[i]);
			exchanges[i] = &due[i]->exchange;
		}
		http_exchange_all(pool, exchanges, count);
		for (size_t i = 0; i < count; i++)
		{
			read_outcome(pool, due[i]);
			if (!s3_has_succeeded(due[i]) && failure_may_pass(due[i]) && tries < MOST_TRIES &&
				!due[i]->is_tried_once)
				due[left++] = due[i];
		}
		count = left;
		if (count > 0)
			pause_after(tries);
	}
}

long
s3_send(MemPool *pool, S3Request *request)
{
	s3_send_all(pool, request, 1);
	return request->exchange.reply.status;
}

bool
s3_found_nothing(const S3Request *request)
{
	return request->exchange.reply.status == HTTP_NOT_FOUND &&
		   (CODE_IS(request, "NoSuchKey") || strcmp(request->method, "HEAD") == 0);
}

static _Noreturn void
report(const S3Request *request, const char *sqlstate, const char *hint, const char *cause)
{
	fail_with_hint(sqlstate, hint, "could not %s \"%s\": %s", request->deed, request->path, cause);
}

static _Noreturn void
report_no_reply(MemPool *pool, const S3Request *request)
{
	const HttpReply *reply = &request->exchange.reply;
	const char *endpoint = request->store->endpoint;

	if (reply->fault_is_tls)
		report(request, SQLSTATE_IO_ERROR,
			   "For a private certificate authority, set the server's option ca_file.",
			   pool_printf(pool, "the certificate of endpoint \"%s\" cannot be verified: %s",
						   endpoint, reply->fault));
	report(request, SQLSTATE_IO_ERROR, "Check the server's option endpoint, and the network.",
		   pool_printf(pool, "endpoint \"%s\" does not answer: %s", endpoint, reply->fault));
}

static void
report_any_wrong_region(MemPool *pool, const S3Request *request)
{
	const char *region =
		plain_word(http_header(pool, &request->exchange.reply, "x-amz-bucket-region"));

	if (region[0] == '\0')
		region = plain_word(xml_text(request->xml, "Error/Region"));

	bool names_another = region[0] != '\0' && strcmp(region, request->store->region) != 0;

	if (CODE_IS(request, "PermanentRedirect", "TemporaryRedirect", "InvalidRegion",
				"InvalidRegionName") ||
		(names_another &&
		 CODE_IS(request, "AuthorizationHeaderMalformed", "IllegalLocationConstraintException")))
		report(request, SQLSTATE_INVALID_PARAMETER,
			   names_another ? pool_printf(pool, "Set the server's option region to '%s'.", region)
							 : "Check the server's options region and endpoint.",
			   pool_printf(pool, "the bucket is not in region \"%s\"", request->store->region));
}

void
s3_fail(MemPool *pool, const S3Request *request)
{
	long status = request->exchange.reply.status;
	const char *code = request->error_code;

	if (status == 0)
		report_no_reply(pool, request);
	report_any_wrong_region(pool, request);
	if (CODE_IS(request, "NoSuchBucket"))
		report(request, SQLSTATE_NO_SUCH_BUCKET,
			   "Create the bucket, or check the server's option endpoint.",
			   "the bucket does not exist");
	if (CODE_IS(request, "NoSuchKey"))
		report(request, SQLSTATE_UNDEFINED_FILE, "", "No such file or directory");
	if (CODE_IS(request, "InvalidAccessKeyId", "SignatureDoesNotMatch", "InvalidToken",
				"InvalidTokenId", "ExpiredToken", "InvalidSecurity", "Unauthorized"))
		report(request, SQLSTATE_INVALID_AUTHORIZATION, KEYS_HINT,
			   pool_printf(pool, "the store rejects the credentials (%s)", code));
	if (CODE_IS(request, "RequestTimeTooSkewed"))
		report(request, SQLSTATE_IO_ERROR, "Set this machine's clock.",
			   "the store's clock differs too much");
	if (status == 403)
		report(request, SQLSTATE_INSUFFICIENT_PRIVILEGE,
			   KEYS_HINT " It needs to list the bucket, too.",
			   pool_printf(pool, "the store denies access (%s)", code));
	report(request, SQLSTATE_IO_ERROR, "",
		   pool_printf(
			   pool, "the store answered %ld%s%s%s", status, code[0] != '\0' ? " " : "", code,
			   request->tries > 1 ? pool_printf(pool, ", in the last of %d tries", request->tries)
								  : ""));
}

void
s3_require_success(MemPool *pool, const S3Request *request)
{
	if (!s3_has_succeeded(request))
		s3_fail(pool, request);
}

static const char *
required(const S3Request *request, const char *value, const char *name)
{
	/* It may be sent back in a header. */
	if (value == NULL || value[0] == '\0' || strpbrk(value, "\r\n") != NULL)
		fail(SQLSTATE_IO_ERROR, "could not %s \"%s\": the store's reply has no valid %s",
			 request->deed, request->path, name);
	return value;
}

const char *
s3_required_header(MemPool *pool, const S3Request *request, const char *name)
{
	return required(request, http_header(pool, &request->exchange.reply, name), name);
}

const char *
s3_required_element(const S3Request *request, const char *path)
{
	return required(request, xml_text(request->xml, path), path);
}
