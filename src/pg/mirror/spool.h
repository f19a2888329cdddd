/* The messages that await a mirror's next commit: a block in memory, and the rest in a file. */
#pragma once

#include "lib/stringinfo.h"

typedef struct Spool Spool;

/* In the current memory context, which must outlast transactions. Clear it before that ends. */
Spool *spool_create(void);
void spool_clear(Spool *spool);
bool spool_is_empty(const Spool *spool);

/* Whole messages are appended to the block, and then spool_settle() is called. */
StringInfo spool_block(Spool *spool);
void spool_settle(Spool *spool);

/* Bytes that all spools of this process have ever taken. */
uint64 spool_total_bytes(void);

/* Gives each block in turn, until `take` returns false. The spool stays as it is. */
void spool_replay(Spool *spool, bool (*take)(void *arg, StringInfo block), void *arg);
