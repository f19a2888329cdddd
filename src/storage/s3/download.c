/* Reading ranges of an object. */
#include "storage/s3/download.h"

#include <inttypes.h>

#include "base/hash.h"
#include "base/scratch.h"
#include "base/size_limits.h"
#include "storage/s3/objects.h"
#include "storage/s3/survey.h"

/* One connection is slow, so a long range is fetched in pieces at the same time. */
#define BLOCKS_IN_A_REQUEST (2 * MEGABYTE / CACHED_BLOCK_BYTES)
#define BLOCKS_AT_ONCE (8 * BLOCKS_IN_A_REQUEST)

/* A gap that is fetched again costs less than another request. */
#define BLOCKS_IN_A_GAP 8

#define READ_AHEAD_GROWTH 4

/* A request takes about as long as receiving this much. */
#define BYTES_WORTH_A_REQUEST MEGABYTE
#define MISSES_THAT_TELL 16

#define MOST_RECALLED_BYTES (4 * MEGABYTE)

typedef struct BlockRun
{
	uint64_t first;
	uint64_t end;
} BlockRun;

typedef struct Reading
{
	const Download *file;
	uint64_t offset;
	uint64_t size;
	uint8_t *to; /* NULL if the range is only to be cached */
} Reading;

static Download
describe(MemPool *pool, const char *path, const char *etag, uint64_t size)
{
	const char *name = pool_printf(pool, "%s\n%s\n%s", s3_store_of(path)->endpoint, etag, path);
	XXH128_hash_t hash = XXH3_128bits(name, strlen(name));

	return (Download){path, pool_strdup(pool, etag), size, {{hash.low64, hash.high64}}, NULL};
}

void *
download_open(MemPool *pool, const char *path, uint64_t *size)
{
	MemPool *scratch = pool_create(pool);
	const ListedKey *listed;
	bool is_surveyed = survey_find(path, &listed);
	Download *file = NULL;
	ObjectFacts facts = {0};

	if (listed != NULL && listed->etag != NULL)
		facts = (ObjectFacts){.size = listed->size, .etag = listed->etag};
	else if (!is_surveyed || listed != NULL)
		(void) object_look(scratch, path, &facts);
	if (facts.etag != NULL)
	{
		file = POOL_NEW(pool, Download);
		*file = describe(pool, path, facts.etag, facts.size);
		file->misses = POOL_NEW(pool, atomic_uint);
		*size = facts.size;
	}
	pool_destroy(scratch);
	return file;
}

bool
download_stamp(const void *input, FileStamp *stamp)
{
	const Download *file = input;

	*stamp = (FileStamp){{file->name.halves[0], file->name.halves[1], file->size}};
	return true;
}

static uint64_t
start_of(const Download *file, uint64_t block)
{
	return LESSER(block * CACHED_BLOCK_BYTES, file->size);
}

static uint64_t
blocks_before(uint64_t end)
{
	return divide_up(end, CACHED_BLOCK_BYTES);
}

static size_t
size_of(const Download *file, BlockRun run)
{
	return start_of(file, run.end) - start_of(file, run.first);
}

/* Hands over what the reading wants of a block. */
static void
deliver(const Reading *reading, uint64_t block, const uint8_t *content)
{
	uint64_t block_start = start_of(reading->file, block);
	uint64_t start = GREATER(block_start, reading->offset);
	uint64_t end = LESSER(start_of(reading->file, block + 1), reading->offset + reading->size);

	if (reading->to != NULL && start < end)
		memcpy(reading->to + (start - reading->offset), content + (start - block_start),
			   end - start);
}

static bool
take_from_cache(const Reading *reading, uint64_t block)
{
	const Download *file = reading->file;
	uint8_t content[CACHED_BLOCK_BYTES];

	if (reading->to == NULL)
		return block_cache_may_have(file->name, block);
	if (!block_cache_get(file->name, block, content, size_of(file, (BlockRun){block, block + 1})))
		return false;
	deliver(reading, block, content);
	return true;
}

static S3Request
request_for(MemPool *pool, const Download *file, BlockRun run)
{
	const char *range = pool_printf(pool, "bytes=%" PRIu64 "-%" PRIu64, start_of(file, run.first),
									start_of(file, run.end) - 1);

	return (S3Request){.deed = "read",
					   .method = "GET",
					   .path = file->path,
					   .headers = {{"range", range}, {"if-match", file->etag}},
					   .most_reply_bytes = size_of(file, run)};
}

static void
take_blocks(const Reading *reading, BlockRun run, const uint8_t *content)
{
	const Download *file = reading->file;

	for (uint64_t block = run.first; block < run.end; block++, content += CACHED_BLOCK_BYTES)
	{
		block_cache_put(file->name, block,
						slice_of(content, size_of(file, (BlockRun){block, block + 1})));
		deliver(reading, block, content);
	}
}

static void
take_reply(MemPool *pool, const Reading *reading, BlockRun run, const S3Request *request)
{
	const Download *file = reading->file;
	const HttpReply *reply = &request->exchange.reply;

	if (reply->status == HTTP_PRECONDITION_FAILED)
		fail(SQLSTATE_IO_ERROR, "could not read \"%s\": it was replaced while it was being read",
			 file->path);
	s3_require_success(pool, request);
	if (reply->body.size != size_of(file, run))
		fail(SQLSTATE_IO_ERROR,
			 "could not read \"%s\": the store did not send the range that was asked for",
			 file->path);
	take_blocks(reading, run, reply->body.data);
}

/*
 * The end of what is worth fetching with a missing block. The cache shows how far a reader has come
 * in order, whatever its thread or process, and such a reader tends to go on.
 */
static uint64_t
read_ahead_end(const Download *file, uint64_t missing)
{
	uint64_t behind = 1;

	while (behind <= missing && behind * READ_AHEAD_GROWTH <= BLOCKS_AT_ONCE &&
		   block_cache_may_have(file->name, missing - behind))
		behind *= 2;
	return LESSER(missing + behind / 2 * READ_AHEAD_GROWTH, blocks_before(file->size));
}

/* Once scattered reads have taken as long as the whole file would have, it is fetched in bulk. */
static BlockRun
worth_fetching(const Download *file, uint64_t missing)
{
	uint64_t first = missing - missing % BLOCKS_AT_ONCE;

	if (block_cache_is_on() &&
		atomic_fetch_add(file->misses, 1) >= MISSES_THAT_TELL + file->size / BYTES_WORTH_A_REQUEST)
		return (BlockRun){first, LESSER(first + BLOCKS_AT_ONCE, blocks_before(file->size))};
	return (BlockRun){missing, read_ahead_end(file, missing)};
}

static void
read_blocks(MemPool *pool, const Reading *reading, BlockRun wanted)
{
	BlockRun *runs = NULL;
	size_t count = 0;

	while (wanted.first < wanted.end && take_from_cache(reading, wanted.first))
		wanted.first++;
	if (wanted.first == wanted.end)
		return;

	BlockRun all = reading->to != NULL ? worth_fetching(reading->file, wanted.first) : wanted;

	for (uint64_t block = all.first; block < GREATER(all.end, wanted.end); block++)
	{
		bool is_wanted = block >= wanted.first && block < wanted.end;

		if (is_wanted ? take_from_cache(reading, block)
					  : block_cache_may_have(reading->file->name, block))
			continue;
		if (count == 0 || block - runs[count - 1].end > BLOCKS_IN_A_GAP ||
			block - runs[count - 1].first >= BLOCKS_IN_A_REQUEST)
			POOL_PUSH(pool, runs, count)->first = block;
		runs[count - 1].end = block + 1;
	}
	if (count == 0)
		return;

	S3Request *requests = POOL_ARRAY(pool, S3Request, count);

	for (size_t i = 0; i < count; i++)
		requests[i] = request_for(pool, reading->file, runs[i]);
	check_cancel();
	s3_send_all(pool, requests, count);
	for (size_t i = 0; i < count; i++)
		take_reply(pool, reading, runs[i], &requests[i]);
}

static void
read_range(MemPool *pool, void *arg)
{
	const Reading *reading = arg;
	uint64_t end = blocks_before(reading->offset + reading->size);

	for (uint64_t first = reading->offset / CACHED_BLOCK_BYTES; first < end;
		 first += BLOCKS_AT_ONCE, pool_reset(pool))
		read_blocks(pool, reading, (BlockRun){first, LESSER(first + BLOCKS_AT_ONCE, end)});
}

void
download_read(const void *input, uint64_t offset, void *to, size_t size)
{
	if (size > 0)
		with_scratch_pool(read_range, &(Reading){input, offset, size, to});
}

void
download_expect(const void *input, uint64_t offset, uint64_t size)
{
	if (size > 0 && block_cache_is_on())
		with_scratch_pool(read_range, &(Reading){input, offset, size, NULL});
}

static bool
recall_whole(MemPool *pool, const char *path, const ListedKey *listed, Slice *content)
{
	if (listed->etag == NULL || listed->size > MOST_RECALLED_BYTES)
		return false;

	Download file = describe(pool, path, listed->etag, listed->size);
	Reading reading = {&file, 0, file.size, pool_calloc(pool, file.size + 1, 1)};

	for (uint64_t block = 0; block < blocks_before(file.size); block++)
		if (!take_from_cache(&reading, block))
			return false;
	*content = slice_of(reading.to, file.size);
	return true;
}

/* In one request, so that a file which is being replaced comes as one version or the other. */
bool
download_whole(MemPool *pool, const char *path, Slice *content, const char **version)
{
	MemPool *own = pool_create(pool);
	const ListedKey *listed;
	bool is_surveyed = survey_find(path, &listed);
	ObjectFacts facts;

	if (listed != NULL && version == NULL && recall_whole(own, path, listed, content))
		return true;
	if ((is_surveyed && listed == NULL) ||
		!object_get(own, path, MAX_METADATA_BYTES, content, &facts))
	{
		pool_destroy(own);
		return false;
	}
	if (version != NULL)
		*version = facts.version;
	if (version == NULL && content->size <= MOST_RECALLED_BYTES)
	{
		Download file = describe(own, path, facts.etag, content->size);

		take_blocks(&(Reading){.file = &file}, (BlockRun){0, blocks_before(file.size)},
					content->data);
	}
	return true;
}
