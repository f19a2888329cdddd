/*
 * Signatures against the examples in S3's documentation, replies that are malformed, and the cache.
 */
#include "unit.h"

#include "storage/s3/block_cache.h"
#include "storage/s3/signature.h"
#include "storage/s3/url.h"
#include "storage/s3/xml.h"

#define EXAMPLE_HOST "examplebucket.s3.amazonaws.com"
#define EXAMPLE_TIME 1369353600

static const char *
signature_of(MemPool *pool, const char *target, HttpHeader extra)
{
	S3Store store = {.region = "us-east-1",
					 .access_key_id = "AKIAIOSFODNN7EXAMPLE",
					 .secret_access_key = "wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY",
					 .session_token = ""};
	HttpRequest request = {.method = "GET",
						   .url = pool_printf(pool, "https://" EXAMPLE_HOST "%s", target)};

	if (extra.name != NULL)
		*POOL_PUSH(pool, request.headers, request.header_count) = extra;
	*POOL_PUSH(pool, request.headers, request.header_count) = (HttpHeader){"host", EXAMPLE_HOST};
	s3_sign(pool, &store, &request, EXAMPLE_TIME);
	return strrchr(request.headers[request.header_count - 1].value, '=') + 1;
}

static void
test_signatures_follow_the_documentation(void **state)
{
	assert_string_equal(signature_of(*state, "/test.txt", (HttpHeader){"range", "bytes=0-9"}),
						"f0e8bdb87c964420e857bd35b5d6ed310bd44f0170aba48dd91039c6036bdb41");
	assert_string_equal(signature_of(*state, "/?max-keys=2&prefix=J", (HttpHeader){0}),
						"34b48302e7b5fa45bde8084f4b7868a86f0a534bc59db6670ed5711ef69dc6f7");
	assert_string_equal(url_escape(*state, "a/b c+=~\xc3\xa9", true), "a/b%20c%2B%3D~%C3%A9");
	assert_string_equal(url_escape(*state, "a/b", false), "a%2Fb");
	assert_string_equal(url_unescape(*state, "a/b+c%2B%c3%A9%2"), "a/b c+\xc3\xa9%2");
}

static void
test_only_whole_documents_have_elements(void **state)
{
	const char *whole =
		" \n<?xml version=\"1.0\"?><A xmlns=\"x\"><B><C>1&amp;&#34;</C></B><C>2</C></A>";
	XmlElements document = xml_parse(*state, slice_of_text(whole));

	assert_string_equal(xml_text(document, "A/B/C"), "1&\"");
	assert_string_equal(xml_text(document, "A/C"), "2");
	assert_null(xml_text(document, "C"));
	for (size_t size = 0; size < strlen(whole); size++)
		assert_int_equal(xml_parse(*state, slice_of(whole, size)).count, 0);
	assert_int_equal(
		xml_parse(*state, slice_of_text("<!DOCTYPE A [<!ENTITY e 'x'>]><A>&e;</A>")).count, 0);
}

static void
test_the_cache_keeps_to_its_size_and_never_gives_another_block(void **state)
{
	const char *path = pool_printf(*state, "%s/cache/blocks", unit_temp_folder(*state));
	ObjectName object = {{1, 2}};
	uint8_t content[CACHED_BLOCK_BYTES] = {0};
	uint64_t kept = 0;

	block_cache_configure(path, MEGABYTE);
	for (uint64_t block = 0; block < 500; block++)
	{
		store_u64(content, block);
		block_cache_put(object, block, slice_of(content, sizeof(content)));
		assert_true(block_cache_may_have(object, block));
	}
	for (uint64_t block = 0; block < 500; block++)
	{
		assert_false(block_cache_get((ObjectName){{1, 3}}, block, content, sizeof(content)));
		if (!block_cache_get(object, block, content, sizeof(content)))
			continue;
		assert_int_equal(load_u64(content), block);
		kept++;
	}
	assert_in_range(kept, MEGABYTE / CACHED_BLOCK_BYTES / 2, MEGABYTE / CACHED_BLOCK_BYTES);
	assert_true(block_cache_clear());
	assert_false(block_cache_may_have(object, 499));
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		POOL_TEST(test_signatures_follow_the_documentation),
		POOL_TEST(test_only_whole_documents_have_elements),
		POOL_TEST(test_the_cache_keeps_to_its_size_and_never_gives_another_block),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
