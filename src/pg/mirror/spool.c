/* Spools of messages. */
#include "postgres.h"

#include "storage/buffile.h"
#include "utils/memutils.h"

#include "pg/mirror/messages.h"
#include "pg/mirror/spool.h"

/* What the spools of a process may keep in memory before each writes out smaller blocks. */
#define MOST_UNWRITTEN_BYTES (16 * BLOCK_BYTES)

struct Spool
{
	MemoryContext memory;
	StringInfoData block;
	int settled; /* of the block's bytes */
	BufFile *file;
	uint64 written_blocks;
	int end_segment;
	off_t end_offset;
};

static uint64 total_bytes;
static int64 unwritten_bytes;

Spool *
spool_create(void)
{
	Spool *spool = palloc0(sizeof(Spool));

	spool->memory = CurrentMemoryContext;
	initStringInfo(&spool->block);
	return spool;
}

static void
forget_block(Spool *spool)
{
	MemoryContext caller = MemoryContextSwitchTo(spool->memory);

	unwritten_bytes -= spool->settled;
	spool->settled = 0;
	pfree(spool->block.data);
	initStringInfo(&spool->block);
	MemoryContextSwitchTo(caller);
}

void
spool_clear(Spool *spool)
{
	BufFile *file = spool->file;

	forget_block(spool);
	*spool = (Spool){.memory = spool->memory, .block = spool->block};
	if (file != NULL)
		BufFileClose(file);
}

bool
spool_is_empty(const Spool *spool)
{
	return spool->block.len == 0 && spool->written_blocks == 0;
}

StringInfo
spool_block(Spool *spool)
{
	return &spool->block;
}

uint64
spool_total_bytes(void)
{
	return total_bytes;
}

static void
seek(const Spool *spool, int segment, off_t offset)
{
	if (BufFileSeek(spool->file, segment, offset, SEEK_SET) != 0)
		ereport(ERROR, errcode_for_file_access(), errmsg("could not seek in a mirror's spool"));
}

static void
write_block(Spool *spool)
{
	MemoryContext caller = MemoryContextSwitchTo(spool->memory);

	if (spool->file == NULL)
		spool->file = BufFileCreateTemp(true);
	seek(spool, spool->end_segment, spool->end_offset);
	BufFileWrite(spool->file, &spool->block.len, sizeof(spool->block.len));
	BufFileWrite(spool->file, spool->block.data, (size_t) spool->block.len);
	BufFileTell(spool->file, &spool->end_segment, &spool->end_offset);
	spool->written_blocks++;
	forget_block(spool);
	MemoryContextSwitchTo(caller);
}

void
spool_settle(Spool *spool)
{
	int added = spool->block.len - spool->settled;

	total_bytes += (uint64) added;
	unwritten_bytes += added;
	spool->settled = spool->block.len;
	if (spool->block.len >= (unwritten_bytes > MOST_UNWRITTEN_BYTES ? BLCKSZ * 4 : BLOCK_BYTES))
		write_block(spool);
}

static void
read_exactly(const Spool *spool, void *to, size_t size)
{
	if (BufFileRead(spool->file, to, size) != size)
		ereport(ERROR, errcode(ERRCODE_IO_ERROR), errmsg("a mirror's spool is too short"));
}

void
spool_replay(Spool *spool, bool (*take)(void *arg, StringInfo block), void *arg)
{
	StringInfoData block;
	bool wants_more = true;

	initStringInfo(&block);
	if (spool->file != NULL)
		seek(spool, 0, 0);
	for (uint64 i = 0; wants_more && i < spool->written_blocks; i++)
	{
		int size;

		read_exactly(spool, &size, sizeof(size));
		resetStringInfo(&block);
		enlargeStringInfo(&block, size);
		read_exactly(spool, block.data, (size_t) size);
		block.len = size;
		wants_more = take(arg, &block);
	}
	pfree(block.data);
	block = spool->block;
	if (wants_more)
		(void) take(arg, &block);
}
