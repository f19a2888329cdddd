/* A mirror that is being fed from its source's stream. */
#pragma once

#include "pg/mirror/definition.h"
#include "pg/mirror/messages.h"
#include "pg/mirror/spool.h"
#include "pg/mirror/store.h"

typedef struct Follower
{
	Mirror *mirror; /* as stored; valid for one round */
	Oid target;
	int64 epoch;
	Spool *spool;
	XLogRecPtr last_transaction; /* in the spool */

	/* After a failure that may pass, the spool is kept and tried again. */
	int failures;
	TimestampTz retry_at;
} Follower;

/* Each mirror has its own position, and the stream starts at the least. */
static inline bool
follower_lacks(const Follower *follower, XLogRecPtr transaction)
{
	return transaction >= follower->mirror->applied;
}

/* The block to which a message of that transaction is to be added. */
static inline StringInfo
follower_block(Follower *follower, XLogRecPtr transaction)
{
	StringInfo block = spool_block(follower->spool);

	if (follower->last_transaction != transaction)
		message_add(block, MESSAGE_BEGIN, &transaction, sizeof(transaction));
	follower->last_transaction = transaction;
	return block;
}

static inline void
follower_add(Follower *follower, XLogRecPtr transaction, MessageKind kind, const void *body,
			 size_t size)
{
	message_add(follower_block(follower, transaction), kind, body, size);
	spool_settle(follower->spool);
}
