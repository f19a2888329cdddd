/*
 * Which blocks of a file slice's logs count, and in what order.
 *
 * As in Hudi, the blocks of one write go together, where the first of them lies. A rollback cancels
 * the earlier blocks of its target. A log compaction takes the place of the last write that it
 * stands for, and not its own, since later writes may have finished before it.
 */
#include "hudi/log/log_blocks.h"

#include <inttypes.h>

typedef struct Write
{
	InstantTime time;
	LogBlocks list;
	const struct Write *stand_in; /* itself, or the last log compaction to cover it */
} Write;

typedef struct Writes
{
	Write *writes;
	size_t count;
	InstantTime latest;
} Writes;

static bool
is_rolled_back(const LogBlocks *commands, const LogBlock *block)
{
	for (size_t i = 0; i < commands->count; i++)
	{
		const LogBlock *command = &commands->blocks[i];

		if (instant_compare(command->rolls_back, block->time) == 0 &&
			(command->file > block->file ||
			 (command->file == block->file && command->start > block->start)))
			return true;
	}
	return false;
}

/*
 * Hudi skips every corrupt block. That is right for the remains of a failed write, or of a failed
 * attempt that its commit does not mention. Of an archived write we know no files, so there the
 * block is given no benefit of the doubt.
 */
static bool
is_lost_data(const LogBlock *corrupt, const CommittedWrites *committed)
{
	bool is_recorded = corrupt->start < corrupt->file->bytes;

	if (!instant_is_set(corrupt->time))
		return is_recorded;
	return write_is_committed(committed, corrupt->time) &&
		   (is_recorded || instant_compare(corrupt->time, committed->archived_before) < 0);
}

static void
add_block(MemPool *pool, Writes *all, const LogBlock *block)
{
	Write *write = NULL;

	/* Most blocks begin a later write, and need no search. */
	for (size_t i = instant_compare(block->time, all->latest) > 0 ? 0 : all->count;
		 i-- > 0 && write == NULL;)
		if (instant_compare(all->writes[i].time, block->time) == 0)
			write = &all->writes[i];
	if (write == NULL)
	{
		write = POOL_PUSH(pool, all->writes, all->count);
		write->time = block->time;
		all->latest = instant_later(all->latest, block->time);
	}
	*POOL_PUSH(pool, write->list.blocks, write->list.count) = *block;
}

/* Otherwise damage to a block's instant would make it pass for part of a failed write. */
static void
require_committed_block(const LogFile *file, const LogBlocks *found, size_t first,
						const CommittedWrites *committed)
{
	for (size_t i = first; i < found->count; i++)
		if (instant_is_set(found->blocks[i].time) &&
			write_is_committed(committed, found->blocks[i].time))
			return;
	fail_damaged(file->path, "it has no block of the commit that wrote it");
}

static Writes
find_writes(MemPool *pool, const FileSlice *slice, const CommittedWrites *committed)
{
	LogBlocks found = {0};
	LogBlocks commands = {0};
	Writes all = {0};

	for (size_t i = 0; i < slice->log_count; i++)
	{
		size_t first = found.count;

		log_file_list_blocks(pool, &slice->logs[i], &found);
		if (slice->logs[i].bytes > 0)
			require_committed_block(&slice->logs[i], &found, first, committed);
	}
	for (size_t i = 0; i < found.count; i++)
		if (found.blocks[i].type == LOG_COMMAND)
			*POOL_PUSH(pool, commands.blocks, commands.count) = found.blocks[i];
	for (size_t i = 0; i < found.count; i++)
	{
		const LogBlock *block = &found.blocks[i];

		if (block->type == LOG_COMMAND || block->type == LOG_CDC ||
			is_rolled_back(&commands, block))
			continue;
		if (block->type == LOG_CORRUPT && is_lost_data(block, committed))
			fail_damaged(block->file->path,
						 "the log block at byte %" PRIu64 " is corrupt, and its write is committed",
						 block->start);
		if (block->type != LOG_CORRUPT && write_is_committed(committed, block->time))
			add_block(pool, &all, block);
	}
	return all;
}

static const char *
compacted_instants(const Write *write)
{
	return write->list.blocks[0].compacted_instants;
}

static void
find_stand_ins(MemPool *pool, const Writes *all)
{
	for (size_t i = 0; i < all->count; i++)
		all->writes[i].stand_in = &all->writes[i];
	for (size_t i = all->count; i-- > 0;)
	{
		const Write *compaction = &all->writes[i];
		const char *instants = compacted_instants(compaction);

		for (size_t earlier = 0; instants != NULL && earlier < i; earlier++)
			if (strstr(instants, pool_printf(pool, ",%s,", all->writes[earlier].time.text)) != NULL)
				all->writes[earlier].stand_in = compaction->stand_in;
	}
}

LogBlocks
log_blocks_to_merge(MemPool *pool, const FileSlice *slice, const CommittedWrites *committed)
{
	Writes all = find_writes(pool, slice, committed);
	size_t *last_place = POOL_ARRAY(pool, size_t, all.count);
	LogBlocks merged = {0};

	find_stand_ins(pool, &all);
	for (size_t i = 0; i < all.count; i++)
		if (compacted_instants(&all.writes[i]) == NULL)
			last_place[all.writes[i].stand_in - all.writes] = i;
	for (size_t i = 0; i < all.count; i++)
	{
		const Write *write = all.writes[i].stand_in;

		if (compacted_instants(&all.writes[i]) != NULL || last_place[write - all.writes] != i)
			continue;
		for (size_t block = 0; block < write->list.count; block++)
			*POOL_PUSH(pool, merged.blocks, merged.count) = write->list.blocks[block];
	}
	return merged;
}
