/* How this process reaches each folder of a bucket. A path there is s3://bucket/key. */
#pragma once

#include "base/bytes.h"
#include "storage/path.h"

/* Texts are never NULL, but may be empty. */
typedef struct S3Store
{
	const char *folder;   /* without a final slash */
	const char *endpoint; /* a scheme, a host and perhaps a port */
	const char *region;
	bool has_bucket_in_host;
	bool is_google; /* Cloud Storage, whose conditions need headers and signatures of its own */
	const char *ca_file;       /* empty for the system's authorities */
	const char *access_key_id; /* empty for requests without a signature */
	const char *secret_access_key;
	const char *session_token;
	const char *refusal; /* if not empty, why no request may be made */
	const char *refusal_hint;
} S3Store;

/* Copies it. A path is served by the innermost folder that holds it, as that was last added. */
void s3_store_add(const S3Store *store);

/* It lasts as long as the process. Fails if there is none, or if it refuses. Safe on any thread. */
const S3Store *s3_store_of(const char *path);

/* Whether it has been seen to honour the conditions of a write. */
bool s3_store_is_trusted(const S3Store *store);
void s3_store_trust(const S3Store *store);

Slice s3_bucket_of(const char *path);

/* Empty for the bucket itself. */
const char *s3_key_of(const char *path);
