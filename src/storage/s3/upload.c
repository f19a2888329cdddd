/* Writing an object, in parts if it is large. */
#include "storage/s3/upload.h"

#include <inttypes.h>

#include "base/scratch.h"
#include "storage/backend.h"
#include "storage/s3/download.h"
#include "storage/s3/objects.h"
#include "storage/s3/url.h"

/* All but the last have one size, as R2 demands. No store takes less than 5 MB, or more parts. */
#define PART_BYTES (8 * MEGABYTE)
#define MOST_PARTS 10000

/* Parts wait, to be sent together. Those that the store copies take no memory. */
#define MOST_WAITING_PARTS 16
#define MOST_WAITING_BYTES (3 * PART_BYTES)

#define MOST_TAKEN_BACK 64

typedef struct Upload
{
	MemPool *pool;
	const char *path;
	const char *mark;
	const char *id; /* escaped; NULL unless an upload in parts is open */
	ByteBuf part;   /* the one that is being filled */
	ByteBuf list;   /* the XML of those that have been sent */
	size_t sent_count;

	MemPool *waiting_pool;
	S3Request waiting[MOST_WAITING_PARTS];
	size_t waiting_count;
	size_t waiting_bytes;
} Upload;

static void
send_abort(MemPool *pool, void *arg)
{
	const Upload *upload = arg;

	(void) s3_send(pool, &(S3Request){.deed = "abandon",
									  .method = "DELETE",
									  .path = upload->path,
									  .query = pool_printf(pool, "uploadId=%s", upload->id),
									  .is_tried_once = true});
}

static void
try_to_abort(void *arg)
{
	with_scratch_pool(send_abort, arg);
}

/* Parts that stay behind belong to no object, and only take space. */
static void
abandon(void *arg)
{
	Failure failure;

	if (((Upload *) arg)->id != NULL)
		(void) attempt(try_to_abort, arg, &failure);
}

void *
upload_create(MemPool *pool, const char *path)
{
	Upload *upload = POOL_NEW(pool, Upload);

	upload->pool = pool;
	upload->path = path;
	upload->waiting_pool = pool_create(pool);
	upload->part = buf_new(upload->waiting_pool);
	upload->list = buf_new(pool);
	pool_defer(pool, abandon, upload);
	return upload;
}

static void
begin_parts(Upload *upload)
{
	MemPool *pool = upload->waiting_pool;

	upload->mark = object_new_mark(upload->pool);

	S3Request post = {.deed = "write",
					  .method = "POST",
					  .path = upload->path,
					  .query = "uploads=",
					  .headers = {{MARK_HEADER, upload->mark}},
					  .result = "InitiateMultipartUploadResult"};

	(void) s3_send(pool, &post);
	s3_require_success(pool, &post);
	upload->id = url_escape(
		upload->pool, s3_required_element(&post, "InitiateMultipartUploadResult/UploadId"), false);
	buf_append_text(&upload->list, "<CompleteMultipartUpload>");
}

/* No part may be half filled. */
static void
send_waiting_parts(Upload *upload)
{
	MemPool *pool = upload->waiting_pool;

	check_cancel();
	s3_send_all(pool, upload->waiting, upload->waiting_count);
	for (const S3Request *part = upload->waiting; part < upload->waiting + upload->waiting_count;
		 part++)
	{
		s3_require_success(pool, part);

		const char *etag = part->result != NULL ? s3_required_element(part, "CopyPartResult/ETag")
												: s3_required_header(pool, part, "etag");

		buf_append_text(&upload->list,
						pool_printf(pool,
									"<Part><PartNumber>%zu</PartNumber><ETag>%s</ETag></Part>",
									++upload->sent_count, etag));
	}
	upload->waiting_count = upload->waiting_bytes = 0;
	pool_reset(pool);
	upload->part = buf_new(pool);
}

static void
add_part(Upload *upload, S3Request part)
{
	size_t number = upload->sent_count + upload->waiting_count + 1;

	if (number > MOST_PARTS)
		fail(SQLSTATE_LIMIT_EXCEEDED, "could not write \"%s\": it has more than %d parts",
			 upload->path, MOST_PARTS);
	if (upload->id == NULL)
		begin_parts(upload);
	part.deed = "write";
	part.method = "PUT";
	part.path = upload->path;
	part.query =
		pool_printf(upload->waiting_pool, "partNumber=%zu&uploadId=%s", number, upload->id);
	upload->waiting[upload->waiting_count++] = part;
	upload->waiting_bytes += part.body.size;
	upload->part = buf_new(upload->waiting_pool);
	if (upload->waiting_count == MOST_WAITING_PARTS || upload->waiting_bytes >= MOST_WAITING_BYTES)
		send_waiting_parts(upload);
}

static size_t
room_for(const Upload *upload, uint64_t size)
{
	return LESSER(size, PART_BYTES - upload->part.size);
}

static void
add_part_if_full(Upload *upload)
{
	if (upload->part.size == PART_BYTES)
		add_part(upload, (S3Request){.body = buf_slice(&upload->part)});
}

void
upload_write(void *output, const void *data, size_t size)
{
	Upload *upload = output;

	for (size_t done = 0, step; done < size; done += step)
	{
		step = room_for(upload, size - done);
		buf_append(&upload->part, (const uint8_t *) data + done, step);
		add_part_if_full(upload);
	}
}

static S3Request
copied_part(MemPool *pool, const Download *source, uint64_t offset)
{
	return (S3Request){
		.headers = {{"x-amz-copy-source", object_as_source(pool, source->path)},
					{"x-amz-copy-source-range", pool_printf(pool, "bytes=%" PRIu64 "-%" PRIu64,
															offset, offset + PART_BYTES - 1)}},
		.result = "CopyPartResult"};
}

/* Takes back the part's first few bytes, such as a magic number, if the source has them too. */
static size_t
take_back_shared_start(Upload *upload, const Download *source, uint64_t offset)
{
	uint8_t before[MOST_TAKEN_BACK];
	size_t size = upload->part.size;

	if (size > sizeof before || size > offset)
		return 0;
	download_read(source, offset - size, before, size);
	if (!slice_equal(slice_of(before, size), buf_slice(&upload->part)))
		return 0;
	upload->part.size = 0;
	return size;
}

uint64_t
upload_copy(void *output, const void *input, uint64_t offset, uint64_t size)
{
	Upload *upload = output;
	uint64_t end = offset + size;

	if (size >= PART_BYTES)
		offset -= take_back_shared_start(upload, input, offset);
	for (uint64_t step; offset < end; offset += step)
	{
		step = room_for(upload, end - offset);
		if (step == PART_BYTES && !s3_store_of(upload->path)->is_google)
			add_part(upload, copied_part(upload->waiting_pool, input, offset));
		else
		{
			download_read(input, offset, buf_extend(&upload->part, step), step);
			add_part_if_full(upload);
		}
	}
	return size;
}

/*
 * Without a condition, which not every store takes here: no two writers give a large file one name.
 */
static void
complete_parts(Upload *upload)
{
	MemPool *pool = upload->waiting_pool;

	if (upload->part.size > 0)
		add_part(upload, (S3Request){.body = buf_slice(&upload->part)});
	send_waiting_parts(upload);
	buf_append_text(&upload->list, "</CompleteMultipartUpload>");

	S3Request post = {.deed = "write",
					  .method = "POST",
					  .path = upload->path,
					  .query = pool_printf(pool, "uploadId=%s", upload->id),
					  .body = buf_slice(&upload->list),
					  .result = "CompleteMultipartUploadResult"};

	/* After a try whose reply was lost, the upload is gone. */
	if (s3_send(pool, &post) != HTTP_NOT_FOUND ||
		!object_has_mark(pool, upload->path, upload->mark))
		s3_require_success(pool, &post);
	upload->id = NULL;
}

void
upload_finish(void *output)
{
	Upload *upload = output;

	if (upload->id != NULL)
		complete_parts(upload);
	else if (!object_put_over(upload->waiting_pool, upload->path, buf_slice(&upload->part), NULL))
		fail_exists(upload->path);
	pool_reset(upload->waiting_pool);
}
