/* Listing the keys in a folder of a bucket, page by page. */
#include "storage/s3/listing.h"

#include <stdlib.h>

#include "storage/s3/request.h"
#include "storage/s3/url.h"

#define RESULT "ListBucketResult"

/* XML cannot hold every character, so keys are asked for as in a URL's query. */
static void
add_keys(MemPool *pool, const S3Request *page, const char *prefix, KeyList *list)
{
	bool is_escaped = xml_text(page->xml, RESULT "/EncodingType") != NULL;
	ListedKey key = {0};

	for (const XmlElement *at = page->xml.elements; at < page->xml.elements + page->xml.count; at++)
		if (strcmp(at->path, RESULT "/Contents/Key") == 0 ||
			strcmp(at->path, RESULT "/CommonPrefixes/Prefix") == 0)
			key.name = is_escaped ? url_unescape(pool, at->text) : pool_strdup(pool, at->text);
		else if (strcmp(at->path, RESULT "/Contents/ETag") == 0 &&
				 strpbrk(at->text, "\r\n") == NULL)
			key.etag = pool_strdup(pool, at->text);
		else if (strcmp(at->path, RESULT "/Contents/Size") == 0)
			key.size = strtoull(at->text, NULL, 10);
		else if (strcmp(at->path, RESULT "/Contents") == 0 ||
				 strcmp(at->path, RESULT "/CommonPrefixes") == 0)
		{
			if (key.name == NULL || strncmp(key.name, prefix, strlen(prefix)) != 0)
				fail(SQLSTATE_IO_ERROR,
					 "could not list \"%s\": the store's reply has a key from elsewhere",
					 page->path);
			key.name += strlen(prefix);
			*POOL_PUSH(pool, list->keys, list->count) = key;
			key = (ListedKey){0};
		}
}

KeyList
keys_list(MemPool *pool, const char *folder, ListingDepth depth)
{
	const char *key = s3_key_of(folder);
	const char *prefix = pool_printf(pool, "%s%s", key, key[0] != '\0' ? "/" : "");
	const char *query =
		pool_printf(pool, "%sencoding-type=url&list-type=2%s&prefix=%s",
					depth == LIST_FOLDER ? "delimiter=%2F&" : "",
					depth == LIST_FIRST_KEY ? "&max-keys=1" : "", url_escape(pool, prefix, false));
	MemPool *scratch = pool_create(pool);
	KeyList list = {0};

	for (const char *next = query; next != NULL; pool_reset(scratch))
	{
		S3Request page = {.deed = "list",
						  .method = "GET",
						  .path = folder,
						  .is_for_bucket = true,
						  .query = next,
						  .result = RESULT};

		if (next != query)
			check_cancel();
		(void) s3_send(scratch, &page);
		s3_require_success(scratch, &page);
		add_keys(pool, &page, prefix, &list);
		list.has_more = strcmp(s3_required_element(&page, RESULT "/IsTruncated"), "true") == 0;
		next = NULL;

		/* Even an empty page may have another after it. */
		if (list.has_more && depth != LIST_START_OF_TREE &&
			(depth != LIST_FIRST_KEY || list.count == 0))
			next = pool_printf(
				pool, "continuation-token=%s&%s",
				url_escape(scratch, s3_required_element(&page, RESULT "/NextContinuationToken"),
						   false),
				query);
	}
	pool_destroy(scratch);
	return list;
}
