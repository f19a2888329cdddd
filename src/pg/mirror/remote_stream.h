/* The messages of pgoutput, in version 1 of its protocol, going into the spools of followers. */
#pragma once

#include "pg/mirror/source.h"

typedef struct RemoteStream RemoteStream;

/* Moves the source's position as transactions end. */
RemoteStream *remote_stream_create(Source *source, List *followers);

void remote_stream_take(RemoteStream *stream, StringInfo message);
bool remote_stream_is_within_transaction(const RemoteStream *stream);
