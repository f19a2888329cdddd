/* Routing the messages of pgoutput. */
#include "postgres.h"

#include "libpq/pqformat.h"
#include "replication/logicalproto.h"
#include "utils/memutils.h"

#include "pg/mirror/remote_stream.h"

typedef struct Feed
{
	Follower *follower;
	Oid table;
	bool is_partitioned;
	StringInfoData relation; /* the last description of its rows */
	bool has_new_relation;
} Feed;

struct RemoteStream
{
	Source *source;
	Feed *feeds; /* by table */
	int feed_count;
	XLogRecPtr transaction; /* 0 between them */

	/* A partitioned table that has just been described, so that its partition's turn is next. */
	Oid described_root;
};

static int
compare_feeds(const void *left, const void *right)
{
	Oid a = ((const Feed *) left)->table;
	Oid b = ((const Feed *) right)->table;

	return (a > b) - (a < b);
}

RemoteStream *
remote_stream_create(Source *source, List *followers)
{
	RemoteStream *stream = palloc(sizeof(RemoteStream));
	ListCell *cell;

	*stream = (RemoteStream){.source = source,
							 .feeds = palloc((size_t) list_length(followers) * sizeof(Feed))};
	foreach(cell, followers)
	{
		Follower *follower = lfirst(cell);
		const Definition *definition = definition_parse(follower->mirror->definition);
		Feed *feed = &stream->feeds[stream->feed_count++];

		*feed = (Feed){.follower = follower,
					   .table = definition->id,
					   .is_partitioned = definition_is_partitioned(definition)};
		initStringInfo(&feed->relation);
	}
	qsort(stream->feeds, (size_t) stream->feed_count, sizeof(Feed), compare_feeds);
	return stream;
}

bool
remote_stream_is_within_transaction(const RemoteStream *stream)
{
	return !XLogRecPtrIsInvalid(stream->transaction);
}

/* The table's feed after `previous`, or its first. NULL if there is none. */
static Feed *
next_feed(const RemoteStream *stream, Oid table, Feed *previous)
{
	Feed *end = stream->feeds + stream->feed_count;
	Feed *at = previous != NULL ? previous + 1 : stream->feeds;

	for (Feed *high = end; previous == NULL && at < high;)
	{
		Feed *middle = at + (high - at) / 2;

		if (middle->table < table)
			at = middle + 1;
		else
			high = middle;
	}
	return at < end && at->table == table ? at : NULL;
}

static void
add_to_feeds(const RemoteStream *stream, Oid table, MessageKind kind, const void *body, size_t size)
{
	for (Feed *feed = NULL; (feed = next_feed(stream, table, feed)) != NULL;)
	{
		Follower *follower = feed->follower;

		if (!follower_lacks(follower, stream->transaction))
			continue;

		/* Each spool must make sense by itself. */
		if (feed->relation.len > 0 && (feed->has_new_relation || spool_is_empty(follower->spool)))
			follower_add(follower, stream->transaction, MESSAGE_RELATION, feed->relation.data,
						 (size_t) feed->relation.len);
		feed->has_new_relation = false;
		follower_add(follower, stream->transaction, kind, body, size);
	}
}

static void
take_relation(RemoteStream *stream, StringInfo message)
{
	Oid table = pq_getmsgint(message, sizeof(Oid));
	Oid root = stream->described_root;

	stream->described_root = InvalidOid;
	for (Feed *feed = NULL; (feed = next_feed(stream, table, feed)) != NULL;)
	{
		resetStringInfo(&feed->relation);
		appendBinaryStringInfo(&feed->relation, message->data + message->cursor,
							   message->len - message->cursor);
		feed->has_new_relation = true;
		if (feed->is_partitioned)
			stream->described_root = table;
	}
	if (OidIsValid(root))
		add_to_feeds(stream, root, MESSAGE_PART_USED, &table, sizeof(table));
}

static void
take_change(const RemoteStream *stream, MessageKind kind, StringInfo message)
{
	Oid table = pq_getmsgint(message, sizeof(Oid));

	add_to_feeds(stream, table, kind, message->data + message->cursor,
				 (size_t) (message->len - message->cursor));
}

static void
take_truncate(const RemoteStream *stream, StringInfo message)
{
	uint32 count = pq_getmsgint(message, sizeof(uint32));

	(void) pq_getmsgbyte(message);
	for (; count > 0; count--)
		add_to_feeds(stream, pq_getmsgint(message, sizeof(Oid)), MESSAGE_TRUNCATE, NULL, 0);
}

static void
take_commit(RemoteStream *stream, StringInfo message)
{
	(void) pq_getmsgbyte(message);
	(void) pq_getmsgint64(message);

	XLogRecPtr end = (XLogRecPtr) pq_getmsgint64(message);

	stream->source->position = Max(stream->source->position, end);
	stream->source->last_commit_time = pq_getmsgint64(message);
	stream->transaction = InvalidXLogRecPtr;
}

void
remote_stream_take(RemoteStream *stream, StringInfo message)
{
	int kind = pq_getmsgbyte(message);

	if ((kind == LOGICAL_REP_MSG_BEGIN) == remote_stream_is_within_transaction(stream))
		ereport(ERROR, errcode(ERRCODE_PROTOCOL_VIOLATION),
				errmsg("message \"%c\" from the source's server is out of place", kind));
	if (kind != LOGICAL_REP_MSG_RELATION && kind != LOGICAL_REP_MSG_TYPE)
		stream->described_root = InvalidOid;
	switch (kind)
	{
		case LOGICAL_REP_MSG_BEGIN:
			stream->transaction = (XLogRecPtr) pq_getmsgint64(message);
			break;
		case LOGICAL_REP_MSG_COMMIT:
			take_commit(stream, message);
			break;
		case LOGICAL_REP_MSG_RELATION:
			take_relation(stream, message);
			break;
		case LOGICAL_REP_MSG_INSERT:
		case LOGICAL_REP_MSG_UPDATE:
		case LOGICAL_REP_MSG_DELETE:
			take_change(stream, (MessageKind) kind, message);
			break;
		case LOGICAL_REP_MSG_TRUNCATE:
			take_truncate(stream, message);
			break;
		case LOGICAL_REP_MSG_TYPE:
		case LOGICAL_REP_MSG_ORIGIN:
			break;
		default:
			ereport(ERROR, errcode(ERRCODE_PROTOCOL_VIOLATION),
					errmsg("unknown message \"%c\" from the source's server", kind));
	}
}
