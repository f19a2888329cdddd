/*
 * AWS Signature Version 4. libcurl has one too, but before 8.10 it puts a header after a longer one
 * that begins with its name, which spoils every UploadPartCopy.
 */
#pragma once

#include <time.h>

#include "storage/s3/http.h"
#include "storage/s3/store.h"

/* A header's name in the store's dialect. */
const char *s3_header_name(MemPool *pool, const S3Store *store, const char *name);

/*
 * Adds the headers that sign the request. It has a `host` header, and a URL whose path and query
 * come from url_escape(), with the parameters in order and an equals sign after each name.
 */
void s3_sign(MemPool *pool, const S3Store *store, HttpRequest *request, time_t now);
