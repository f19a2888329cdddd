/* Where tables are kept, and who may use which place. */
#include "postgres.h"

#include <limits.h>

#include "access/xlog.h"
#include "catalog/pg_authid.h"
#include "foreign/foreign.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/guc.h"

#include "pg/catalog/listing.h"
#include "pg/catalog/location.h"
#include "pg/catalog/object_store.h"
#include "pg/catalog/options.h"
#include "pg/compat.h"
#include "storage/roots.h"
#include "storage/storage.h"

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"

static char *default_root;

/* An empty root would open the whole data directory to everyone with USAGE on the server. */
static bool
check_default_root(char **value, void **extra, GucSource source)
{
	char *path = pstrdup(*value);

	canonicalize_path(path);

	bool is_folder = path[0] != '\0' && strcmp(path, ".") != 0 && strstr(*value, "://") == NULL;

	pfree(path);
	if (!is_folder)
		GUC_check_errdetail("The root must be a local folder other than the data directory.");
	return is_folder;
}

void
location_init(void)
{
	DefineCustomStringVariable(
		"hudi_fdw.root", "Sets the folder of Hudi tables whose server has no root of its own.",
		"A relative path starts at the data directory.", &default_root, "hudi", PGC_SIGHUP,
		GUC_SUPERUSER_ONLY, check_default_root, NULL, NULL);
}

static bool
has_scheme(const char *written)
{
	size_t length = strspn(written, NAME_CHARACTERS "+-.");

	return length > 0 && strncmp(written + length, "://", 3) == 0;
}

char *
location_local_path(const char *written)
{
	const char *path = written;

	/* Hadoop writes file:/path for file:///path. */
	if (pg_strncasecmp(written, "file:/", 6) == 0)
	{
		path += has_scheme(written) ? strlen("file://") : strlen("file:");
		if (path[0] != '/')
			ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("location \"%s\" is not an absolute path on this host", written),
					errhint("Write it as file:///path, with three slashes."));
	}
	else if (has_scheme(written))
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("location \"%s\" is not supported", written),
				errhint("Use a folder on the server's file system%s.",
						object_store_path(written) == NULL ? ", or s3://bucket/folder" : ""));
	if (path[0] == '\0' || strlen(path) >= MAXPGPATH)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("a location must be from 1 to %d bytes long", MAXPGPATH - 1));

	char *tidy = pstrdup(path);

	canonicalize_path(tidy);
	return tidy;
}

char *
location_path(const char *written)
{
	char *in_bucket = object_store_path(written);

	return in_bucket != NULL ? in_bucket : location_local_path(written);
}

/* Follows the symbolic links in as much of the path as exists. */
static char *
real_path(const char *base, const char *path)
{
	bool is_whole = is_absolute_path(path) || storage_is_remote(path);
	char *whole = is_whole ? pstrdup(path) : psprintf("%s/%s", base, path);
	char resolved[PATH_MAX];

	if (storage_is_remote(whole))
		return object_store_path(whole);
	canonicalize_path(whole);
	for (char *rest = whole + strlen(whole); rest > whole; rest = memrchr(whole, '/', rest - whole))
	{
		char first = *rest;

		*rest = '\0';

		bool exists = realpath(whole, resolved) != NULL;

		*rest = first;
		if (exists)
			return psprintf("%s%s", strcmp(resolved, "/") == 0 && first != '\0' ? "" : resolved,
							rest);
	}
	return whole;
}

static const char *
server_option(Oid server, const char *name)
{
	return options_get(options_normalize(GetForeignServer(server)->options), name);
}

static char *
root_of(Oid server)
{
	const char *own = server_option(server, "root");

	return real_path(DataDir, own != NULL ? location_path(own) : default_root);
}

/* A bucket has no links that could lead out of a root. */
static void
confine_to(const char *root)
{
	if (!storage_is_remote(root))
		roots_add(root);
}

void
location_confine_to_roots(void)
{
	ListCell *cell;

	foreach(cell, hudi_servers_of_database())
		confine_to(root_of(lfirst_oid(cell)));
}

Location
location_resolve(Oid server, const char *written)
{
	const char *root = root_of(server);
	char *path = real_path(root, location_path(written));
	bool is_under_root =
		strcmp(root, path) != 0 &&
		(strcmp(root, "/") == 0 ? path[0] == '/' : path_is_prefix_of_path(root, path));

	/* Without a root, only the credentials set limits in an object store. */
	is_under_root |= storage_is_remote(path) && server_option(server, "root") == NULL;
	confine_to(root);
	return (Location){path, written, server, is_under_root};
}

static bool
has_usage(Oid server, Oid role)
{
	return object_aclcheck(ForeignServerRelationId, server, role, ACL_USAGE) == ACLCHECK_OK;
}

static int
errhint_grant_usage(Oid server, Oid role)
{
	return errhint("The server's owner can GRANT USAGE ON FOREIGN SERVER %s TO %s.",
				   quote_identifier(GetForeignServer(server)->servername),
				   quote_identifier(GetUserNameFromId(role, false)));
}

void
location_require_server(Oid server, Oid role)
{
	if (!has_usage(server, role))
		ereport(
			ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
			errmsg("permission denied for foreign server %s", GetForeignServer(server)->servername),
			errhint_grant_usage(server, role));
}

bool
location_allows(const Location *location, Oid role, bool for_writing)
{
	return (location->is_under_root && has_usage(location->server, role)) ||
		   has_privs_of_role(role, ROLE_PG_WRITE_SERVER_FILES) ||
		   (!for_writing && has_privs_of_role(role, ROLE_PG_READ_SERVER_FILES));
}

/* Adds the detail and the hint to an error. */
static int
explain_denial(const Location *location, Oid role, bool for_writing)
{
	const char *server = GetForeignServer(location->server)->servername;
	const char *user = GetUserNameFromId(role, false);
	const char *needed = for_writing ? "pg_write_server_files" : "pg_read_server_files";

	if (location->is_under_root)
	{
		errdetail("Role \"%s\" lacks USAGE on server \"%s\".", user, server);
		return errhint_grant_usage(location->server, role);
	}
	errdetail(
		"It is not under the root of server \"%s\", and role \"%s\" lacks the privileges of %s.",
		server, user, needed);
	return errhint("Use a relative location, or a server whose root holds the folder. For all of "
				   "the server's files, a superuser can GRANT %s TO %s.",
				   needed, quote_identifier(user));
}

void
location_require_access(const Location *location, Oid role, bool for_writing,
						const char *table_name)
{
	if (!location_allows(location, role, for_writing))
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("permission denied to %s location \"%s\" of Hudi table \"%s\"",
					   for_writing ? "write to" : "read", location->written, table_name),
				explain_denial(location, role, for_writing));
	if (!storage_is_remote(location->path) && server_option(location->server, "endpoint") != NULL)
		ereport(
			ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("location \"%s\" of Hudi table \"%s\" is local, but its server has an endpoint",
				   location->written, table_name),
			errhint("Give the table a location, or the server a root, that begins with s3://."));
	object_store_connect(location->path, location->server, role);
}

void
location_require_listing(const Location *location, Oid role)
{
	Location listed = *location;

	listed.is_under_root |= strcmp(location->path, root_of(location->server)) == 0;
	if (!location_allows(&listed, role, false))
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("permission denied to list folder \"%s\"", location->written),
				explain_denial(&listed, role, false));
	object_store_connect(location->path, location->server, role);
}

const char *
location_within_data_directory(const char *path)
{
	const char *data = real_path("", DataDir);
	size_t length = strlen(data);

	return strncmp(path, data, length) == 0 && path[length] == '/' ? path + length + 1 : NULL;
}

char *
location_from_data_directory(const char *path)
{
	return real_path(DataDir, path);
}

void
location_require_current(const Location *location, const char *table_name)
{
	if (RecoveryInProgress() && location_within_data_directory(location->path) != NULL)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("cannot read Hudi table \"%s\" during recovery", table_name),
				errdetail("Its location is inside the data directory, where files stay as the base "
						  "backup found them."),
				errhint("Keep Hudi tables in a folder that the primary and its standbys share, "
						"such as by setting hudi_fdw.root."));
}

char *
location_choose(const char *table_name)
{
	char *name = pstrdup(table_name);
	uint64 suffix;

	for (char *next = name; *next != '\0'; next++)
	{
		if (strchr(NAME_CHARACTERS, *next) == NULL)
			*next = '_';
	}
	if (!pg_strong_random(&suffix, sizeof(suffix)))
		ereport(ERROR, errcode(ERRCODE_INTERNAL_ERROR), errmsg("could not generate random values"));
	return psprintf("%s-%016llx", name, (unsigned long long) suffix);
}

const char *
location_recorded_form(const char *location)
{
	const char *inside = location_within_data_directory(location);

	return inside != NULL ? inside : location;
}
