/* Servers and user mappings that lead to an object store. */
#include "postgres.h"

#include "access/xact.h"
#include "foreign/foreign.h"
#include "miscadmin.h"
#include "storage/fd.h"
#include "storage/proc.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/memutils.h"
#include "utils/syscache.h"

#include "base/scratch.h"
#include "pg/catalog/object_store.h"
#include "pg/catalog/options.h"
#include "pg/catalog/process_credentials.h"
#include "pg/compat.h"
#include "storage/s3/block_cache.h"
#include "storage/s3/objects.h"
#include "storage/storage.h"

#define LOWER_CASE_AND_DIGITS "abcdefghijklmnopqrstuvwxyz0123456789"
#define HOST_CHARACTERS LOWER_CASE_AND_DIGITS "ABCDEFGHIJKLMNOPQRSTUVWXYZ.-_"
#define GOOGLE_ENDPOINT "https://storage.googleapis.com"
#define DEFAULT_REGION "us-east-1"

/* PostgreSQL removes it at a restart, and leaves it out of backups. */
#define CACHE_FILE "base/" PG_TEMP_FILES_DIR "/" PG_TEMP_FILE_PREFIX ".hudi_fdw.blocks"

static int cache_megabytes;
static int timeout_seconds;

/* Pairs of a folder and its endpoint, in TopTransactionContext. */
static List *reached;
static LocalTransactionId reached_in;

static void
on_transaction_event(XactEvent event, void *arg)
{
	storage_end_survey();
}

static void
on_subtransaction_event(SubXactEvent event, SubTransactionId own, SubTransactionId parent,
						void *arg)
{
	storage_end_survey();
}

void
object_store_init(void)
{
	DefineCustomIntVariable(
		"hudi_fdw.s3_cache_size", "Sets the disk space for blocks of files in object stores.", NULL,
		&cache_megabytes, 1024, 0, INT_MAX, PGC_POSTMASTER, GUC_UNIT_MB, NULL, NULL, NULL);
	DefineCustomIntVariable("hudi_fdw.s3_timeout",
							"Sets how long a request to an object store may make no progress.",
							"It is then tried again, several times.", &timeout_seconds, 30, 1, 3600,
							PGC_USERSET, GUC_UNIT_S, NULL, NULL, NULL);
	block_cache_configure(CACHE_FILE, (uint64) cache_megabytes * MEGABYTE);
	http_follow_timeout(&timeout_seconds);
	RegisterXactCallback(on_transaction_event, NULL);
	RegisterSubXactCallback(on_subtransaction_event, NULL);
}

static bool
consists_of(const char *text, size_t length, const char *characters)
{
	return length > 0 && strspn(text, characters) >= length;
}

/* Skips the start, in any case, if the text has it. */
static bool
take_start(const char **text, const char *start)
{
	if (pg_strncasecmp(*text, start, strlen(start)) != 0)
		return false;
	*text += strlen(start);
	return true;
}

char *
object_store_path(const char *written)
{
	const char *bucket = written;

	if (!take_start(&bucket, S3_SCHEME) && !take_start(&bucket, "s3a://"))
		return NULL;

	size_t length = strcspn(bucket, "/");
	char *key = psprintf("/%s", bucket + length);

	/* The name may become part of a host's. */
	if (!consists_of(bucket, length, HOST_CHARACTERS) || !isalnum((unsigned char) bucket[0]))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("a location in an object store must begin with the name of a bucket"),
				errhint("Write it as s3://bucket/folder. Credentials belong in a user mapping."));
	if (strlen(written) >= MAXPGPATH)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("a location must be from 1 to %d bytes long", MAXPGPATH - 1));
	canonicalize_path(key);
	return psprintf(S3_SCHEME "%.*s%s", (int) length, bucket, key[1] != '\0' ? key : "");
}

/* The value is left out, since a secret may have been put in the wrong place. */
static _Noreturn void
refuse_value(const char *name, const char *hint)
{
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("invalid value for option \"%s\"", name), errhint("%s", hint));
}

/* With a scheme, and without a final slash. NULL if it is anything but a host and a port. */
static char *
tidy_endpoint(const char *written)
{
	const char *host = written;
	bool is_plain = !take_start(&host, "https://") && take_start(&host, "http://");
	size_t length = strcspn(host, "/");

	if (!consists_of(host, length, HOST_CHARACTERS ":[]") ||
		host[length + (host[length] == '/')] != '\0')
		return NULL;
	return psprintf("%s://%.*s", is_plain ? "http" : "https", (int) length, host);
}

void
object_store_check_endpoint(const char *name, const char *value)
{
	option_require_file_rights(name);
	if (tidy_endpoint(value) == NULL)
		refuse_value(name, "Write it as https://host or http://host:port, without a bucket.");
}

void
object_store_check_region(const char *name, const char *value)
{
	if (!consists_of(value, strlen(value), LOWER_CASE_AND_DIGITS "-_"))
		refuse_value(name, "A region is written like eu-west-1.");
}

void
object_store_check_url_style(const char *name, const char *value)
{
	if (pg_strcasecmp(value, "path") != 0 && pg_strcasecmp(value, "vhost") != 0)
		refuse_value(name, "Valid values are path and vhost.");
}

void
object_store_check_dialect(const char *name, const char *value)
{
	if (pg_strcasecmp(value, "s3") != 0 && pg_strcasecmp(value, "google") != 0)
		refuse_value(name, "Valid values are s3 and google.");
}

void
object_store_check_ca_file(const char *name, const char *value)
{
	option_require_file_rights(name);
	if (!is_absolute_path(value))
		refuse_value(name, "Give an absolute path.");
}

void
object_store_check_process_credentials(const char *name, const char *value)
{
	if (!superuser())
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("must be superuser to set option \"%s\"", name));
	if (!parse_bool(value, &(bool){false}))
		refuse_value(name, "Valid values are true and false.");
}

void
object_store_check_credential(const char *name, const char *value)
{
	if (!credential_is_valid(value))
		refuse_value(name, "It must be printable ASCII, without spaces.");
}

static const char *
value_or(List *options, const char *name, const char *otherwise)
{
	const char *value = options_get(options_normalize(options), name);

	return value != NULL ? value : otherwise;
}

static bool
has_mapping(Oid server, Oid role)
{
	return SearchSysCacheExists2(USERMAPPINGUSERSERVER, ObjectIdGetDatum(role),
								 ObjectIdGetDatum(server));
}

static void
find_credentials(S3Store *store, const ForeignServer *server, Oid role)
{
	bool is_mapped =
		has_mapping(server->serverid, role) || has_mapping(server->serverid, InvalidOid);
	List *mapping = is_mapped ? GetUserMapping(role, server->serverid)->options : NIL;
	bool may_borrow = false;

	store->access_key_id = value_or(mapping, "access_key_id", "");
	store->secret_access_key = value_or(mapping, "secret_access_key", "");
	store->session_token = value_or(mapping, "session_token", "");
	(void) parse_bool(value_or(server->options, "use_process_credentials", "false"), &may_borrow);
	if (mapping == NIL && may_borrow)
	{
		if (process_credentials_find(store))
			return;
		store->refusal = "the server process has no credentials";
		store->refusal_hint = "Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY in its environment, "
							  "or give it a credentials file.";
	}
	else if (!is_mapped)
	{
		store->refusal = psprintf("role \"%s\" has no user mapping for server \"%s\"",
								  GetUserNameFromId(role, false), server->servername);
		store->refusal_hint = "A table uses its owner's. Create one with access_key_id and "
							  "secret_access_key, or with no options for a public bucket.";
	}
}

/* Locks, intents and files go by the location alone, so a commit could reach the other store. */
static void
refuse_second_endpoint(S3Store *store)
{
	if (reached_in != OWN_LOCAL_TRANSACTION)
		reached = NIL;
	reached_in = OWN_LOCAL_TRANSACTION;
	for (int i = 0; i < list_length(reached); i += 2)
	{
		if (strcmp(list_nth(reached, i), store->folder) != 0)
			continue;
		if (strcmp(list_nth(reached, i + 1), store->endpoint) != 0)
		{
			store->refusal = "this transaction has used the same location at another endpoint";
			store->refusal_hint = "Give the tables of different stores different locations.";
		}
		return;
	}

	MemoryContext caller = MemoryContextSwitchTo(TopTransactionContext);

	reached = lappend(lappend(reached, pstrdup(store->folder)), pstrdup(store->endpoint));
	MemoryContextSwitchTo(caller);
}

void
object_store_connect(const char *folder, Oid server_oid, Oid role)
{
	if (!path_is_in_bucket(folder))
		return;

	const ForeignServer *server = GetForeignServer(server_oid);
	const char *region = value_or(server->options, "region", DEFAULT_REGION);
	const char *endpoint = value_or(server->options, "endpoint", NULL);
	Slice bucket = s3_bucket_of(folder);

	/* A certificate for *.s3.amazonaws.com does not cover a bucket with a dot in its name. */
	bool prefers_path = endpoint != NULL || memchr(bucket.data, '.', bucket.size) != NULL;
	const char *style = value_or(server->options, "url_style", prefers_path ? "path" : "vhost");
	S3Store store = {
		.folder = folder,
		.endpoint = endpoint != NULL ? tidy_endpoint(endpoint)
									 : psprintf("https://s3.%s.amazonaws.com", region),
		.region = region,
		.has_bucket_in_host = pg_strcasecmp(style, "vhost") == 0,
		.ca_file = value_or(server->options, "ca_file", ""),
		.refusal = "",
		.refusal_hint = "",
	};

	if (store.endpoint == NULL)
		refuse_value("endpoint", "Set it again with ALTER SERVER.");

	const char *dialect = pg_strcasecmp(store.endpoint, GOOGLE_ENDPOINT) == 0 ? "google" : "s3";

	store.is_google = pg_strcasecmp(value_or(server->options, "dialect", dialect), "google") == 0;
	find_credentials(&store, server, role);
	refuse_second_endpoint(&store);
	s3_store_add(&store);
}

void
object_store_connect_like(const char *folder, const char *connected)
{
	S3Store store = *s3_store_of(connected);

	store.folder = folder;
	s3_store_add(&store);
}

typedef struct VersioningQuestion
{
	const char *location;
	bool answer;
} VersioningQuestion;

static void
ask_bucket(MemPool *pool, void *arg)
{
	VersioningQuestion *question = arg;

	question->answer = bucket_keeps_versions(pool, question->location);
}

static void
try_to_ask_bucket(void *question)
{
	with_scratch_pool(ask_bucket, question);
}

void
object_store_forget(const char *location)
{
	VersioningQuestion question = {location, false};
	Failure failure;

	if (!path_is_in_bucket(location))
		return;
	if (!block_cache_clear())
		ereport(ERROR, errcode_for_file_access(),
				errmsg("could not truncate file \"%s\": %m", CACHE_FILE));
	if (!attempt(try_to_ask_bucket, &question, &failure))
		ereport(WARNING,
				errmsg("the bucket of \"%s\" may keep old versions of the erased files", location),
				errdetail_internal("%s", failure.message));
	else if (question.answer)
		ereport(WARNING,
				errmsg("the bucket of \"%s\" keeps old versions of the erased files", location),
				errhint("Delete its noncurrent versions, such as by a lifecycle rule."));
}
