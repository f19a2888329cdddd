/* Where tables are kept, and who may use which place. */
#pragma once

typedef struct Location
{
	char *path;          /* absolute or in a bucket, with no symbolic link, "." or ".." */
	const char *written; /* as the option has it */
	Oid server;
	bool is_under_root;
} Location;

/* Defines the setting hudi_fdw.root. */
void location_init(void);

/* The path in a location or root as users write it. The second fails unless it is a local one. */
char *location_path(const char *written);
char *location_local_path(const char *written);

/* The folder need not exist. From now on, storage keeps paths under the server's root within it. */
Location location_resolve(Oid server, const char *written);

/* Fails unless the role has USAGE on the server. */
void location_require_server(Oid server, Oid role);

bool location_allows(const Location *location, Oid role, bool for_writing);

/* Also lets storage reach a location in a bucket, with the role's credentials. */
void location_require_access(const Location *location, Oid role, bool for_writing,
							 const char *table_name);

/* As for reading, except that the root itself counts as under the root. */
void location_require_listing(const Location *location, Oid role);

/* A relative location that no other table has, here or in another cluster. */
char *location_choose(const char *table_name);

/* Fails on a standby for a folder in its data directory, which replication leaves stale. */
void location_require_current(const Location *location, const char *table_name);

/* A canonical path relative to the data directory; NULL if it is not inside. */
const char *location_within_data_directory(const char *path);

/* The reverse. An absolute path stays as it is. */
char *location_from_data_directory(const char *path);

/* Relative if it is inside the data directory, so that it still fits a copy of the cluster. */
const char *location_recorded_form(const char *location);

/* Call it before using a location that no relation has, and so has not been resolved. */
void location_confine_to_roots(void);
