/*
 * An object store's replies to a listing: pages of XML, with a zero byte after each. The listing is
 * compiled here once more, so that its requests are answered from the input and never sent.
 */
#include "fuzz.h"

#define keys_list fuzzed_keys_list
#define s3_send answer_from_input
#include "storage/s3/listing.c" /* NOLINT(bugprone-suspicious-include) */

static Slice replies;

typedef struct Listing
{
	MemPool *pool;
	ListingDepth depth;
} Listing;

long
answer_from_input(MemPool *pool, S3Request *request)
{
	static const S3Store store = {.endpoint = "", .region = ""};
	size_t size = strnlen((const char *) replies.data, replies.size);
	size_t taken = LESSER(size + 1, replies.size);

	request->store = &store;
	request->exchange.reply =
		(HttpReply){.status = HTTP_OK, .headers = buf_new(pool), .body = buf_new(pool)};
	request->xml = xml_parse(pool, slice_of(replies.data, size));
	request->error_code = "";
	replies = slice_of(replies.data + taken, replies.size - taken);
	return HTTP_OK;
}

static void
list(void *arg)
{
	const Listing *listing = arg;
	KeyList found = keys_list(listing->pool, "s3://lake/t", listing->depth);
	ByteBuf names = buf_new(listing->pool);

	for (size_t i = 0; i < found.count; i++)
	{
		const char *etag = found.keys[i].etag;

		buf_append_text(&names, found.keys[i].name);
		fuzz_require(etag == NULL || strpbrk(etag, "\r\n") == NULL, "an ETag fits in a header");
	}
	fuzz_require(!found.has_more || listing->depth == LIST_START_OF_TREE ||
					 (listing->depth == LIST_FIRST_KEY && found.count > 0),
				 "a listing ends early only if it may");
}

void
fuzz_one(MemPool *pool, Slice input)
{
	for (ListingDepth depth = LIST_FIRST_KEY; depth <= LIST_TREE; depth++)
	{
		replies = input;
		(void) fuzz_step(list, &(Listing){pool, depth});
	}
}
