/* The server process's own credentials, where the tools of AWS keep them. */
#pragma once

#include "storage/s3/store.h"

/* Whether it can go into the header of a request. */
bool credential_is_valid(const char *text);

/* From the environment, or else the credentials file. False, setting nothing, without any. */
bool process_credentials_find(S3Store *store);
