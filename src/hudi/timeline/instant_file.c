/* The content of a timeline file. */
#include "hudi/timeline/instant_file.h"

#include <unistd.h>

#include "avro/container.h"
#include "storage/storage.h"

/* Hudi 0.x writes a local file in place, so a young one that does not parse may be half written. */
#define SETTLING_MILLISECONDS 1000
#define PAUSE_MILLISECONDS 10

typedef struct FileRead
{
	MemPool *pool;
	const char *path;
	bool may_be_empty;
	struct json_object *record;
} FileRead;

struct json_object *
instant_file_parse(MemPool *pool, Slice content, const char *source)
{
	if (!avro_is_container(content))
		return jsonc_parse(pool, content, source);

	struct json_object *record = avro_container_read_one(pool, content, source);

	if (!json_object_is_type(record, json_type_object))
		fail_damaged(source, "it does not hold a record");
	return record;
}

static void
read_record(void *arg)
{
	FileRead *file = arg;
	Slice content;

	if (storage_read_file(file->pool, file->path, &content) &&
		(content.size > 0 || !file->may_be_empty))
		file->record = instant_file_parse(file->pool, content, file->path);
}

struct json_object *
instant_file_read(MemPool *pool, const char *path, bool may_be_empty)
{
	FileRead file = {pool_create(pool), path, may_be_empty, NULL};
	Failure failure;

	for (int waited = 0; !attempt(read_record, &file, &failure); waited += PAUSE_MILLISECONDS)
	{
		int64_t age = 0;

		if (strcmp(failure.sqlstate, SQLSTATE_DATA_CORRUPTED) != 0 ||
			waited >= SETTLING_MILLISECONDS ||
			(storage_age(path, &age) && age >= SETTLING_MILLISECONDS))
			fail_again(&failure);
		check_cancel();
		pool_reset(file.pool);
		(void) usleep(PAUSE_MILLISECONDS * 1000);
	}
	return file.record;
}
