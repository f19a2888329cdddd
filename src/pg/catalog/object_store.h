/* Servers and user mappings that lead to an object store. */
#pragma once

/* Defines the settings. */
void object_store_init(void);

/* s3://bucket/key, with no ".", ".." or final slash. NULL if it is written with no such scheme. */
char *object_store_path(const char *written);

/* The validator's checks of single options. */
void object_store_check_endpoint(const char *name, const char *value);
void object_store_check_region(const char *name, const char *value);
void object_store_check_url_style(const char *name, const char *value);
void object_store_check_dialect(const char *name, const char *value);
void object_store_check_ca_file(const char *name, const char *value);
void object_store_check_process_credentials(const char *name, const char *value);
void object_store_check_credential(const char *name, const char *value);

/*
 * From now on, storage reaches the folder through the server, with the role's credentials. If there
 * are none, that is an error only once a file is used. Does nothing for a local folder.
 */
void object_store_connect(const char *folder, Oid server, Oid role);

/* The same with the server and credentials of a folder that is connected already. */
void object_store_connect_like(const char *folder, const char *connected);

/* After an erasure: clears the local cache, and warns if the bucket keeps what was removed. */
void object_store_forget(const char *location);
