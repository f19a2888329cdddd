/* The output plugin, which spools this database's changes for the mirrors of this process. */
#pragma once

#include "pg/mirror/follower.h"

#define OUTPUT_PLUGIN "hudi_fdw"

/* Comes before a decoding context is made. Uses the current memory context until the end. */
void decoder_begin(List *followers);
void decoder_end(void);

TimestampTz decoder_last_commit_time(void);
