/*
 * Files and folders in a bucket. A folder is there while it holds an object, or has a marker: an
 * empty object whose key ends in a slash. An object is durable once it shows.
 */
#include "storage/backend.h"

#include "base/scratch.h"
#include "storage/s3/download.h"
#include "storage/s3/listing.h"
#include "storage/s3/objects.h"
#include "storage/s3/survey.h"
#include "storage/s3/upload.h"

/* A method that has no pool, and its arguments. */
typedef struct Call
{
	const char *path;
	const char *target;
	Slice content;
	const char *version;
	int64_t age;
	bool answer;
} Call;

static Call
call(void (*method)(MemPool *pool, void *call), Call arguments)
{
	with_scratch_pool(method, &arguments);
	return arguments;
}

static const char *
without_final_slash(MemPool *pool, const char *path)
{
	size_t length = strlen(path);

	return pool_strndup(pool, path, length - (path[length - 1] == '/'));
}

static void
do_nothing(const char *path)
{
}

static void
evict_nothing(const void *input, uint64_t end)
{
}

static FolderListing
s3_list(MemPool *pool, const char *folder)
{
	FolderListing listing = {0};
	KeyList list;

	folder = without_final_slash(pool, folder);
	if (!survey_list(pool, folder, &list))
		list = keys_list(pool, folder, LIST_FOLDER);
	for (size_t i = 0; i < list.count; i++)
	{
		const char *name = list.keys[i].name;
		size_t length = strcspn(name, "/");

		if (length > 0)
			*POOL_PUSH(pool, listing.entries, listing.count) = (FolderEntry){
				.name = pool_strndup(pool, name, length), .is_folder = name[length] == '/'};
	}
	return listing;
}

static void
find_folder(MemPool *pool, void *arg)
{
	Call *asked = arg;
	const char *folder = without_final_slash(pool, asked->path);
	KeyList list;

	if (!survey_list(pool, folder, &list))
		list = keys_list(pool, folder, LIST_FIRST_KEY);
	asked->answer = list.count > 0 || s3_key_of(folder)[0] == '\0';
}

static bool
s3_is_folder(const char *path)
{
	return call(find_folder, (Call){.path = path}).answer;
}

static void
find_age(MemPool *pool, void *arg)
{
	Call *asked = arg;
	ObjectFacts facts = {0};

	asked->answer = s3_key_of(asked->path)[0] != '\0' && object_look(pool, asked->path, &facts);
	asked->age = facts.age;
}

static bool
s3_age(const char *path, int64_t *milliseconds)
{
	Call found = call(find_age, (Call){.path = path});

	*milliseconds = found.age;
	return found.answer;
}

static bool
s3_exists(const char *path)
{
	const ListedKey *listed;
	bool is_object =
		survey_find(path, &listed) ? listed != NULL : call(find_age, (Call){.path = path}).answer;

	return is_object || s3_is_folder(path);
}

static void
copy_onto_itself(MemPool *pool, void *arg)
{
	const Call *asked = arg;

	(void) object_copy(pool, asked->path, asked->path);
}

static void
s3_touch(const char *path)
{
	(void) call(copy_onto_itself, (Call){.path = path});
}

static void
swap(MemPool *pool, void *arg)
{
	Call *asked = arg;

	asked->answer = object_put_over(pool, asked->path, asked->content, asked->version);
}

static bool
s3_try_swap(const char *path, Slice content, const char *version)
{
	return call(swap, (Call){.path = path, .content = content, .version = version}).answer;
}

static _Noreturn void
fail_missing(const char *path)
{
	fail(SQLSTATE_UNDEFINED_FILE, "could not read \"%s\": No such file or directory", path);
}

static void
clone_object(MemPool *pool, void *arg)
{
	Call *asked = arg;

	if (!download_whole(pool, asked->path, &asked->content, NULL))
		fail_missing(asked->path);
	asked->answer = object_put_over(pool, asked->target, asked->content, NULL);
}

static bool
s3_try_clone(const char *from, const char *to)
{
	return call(clone_object, (Call){.path = from, .target = to}).answer;
}

static void
remove_object(MemPool *pool, void *arg)
{
	objects_remove(pool, &((Call *) arg)->path, 1);
}

static void
s3_remove(const char *path)
{
	(void) call(remove_object, (Call){.path = path});
}

/* An earlier call may have got as far as the copy. */
static void
publish(MemPool *pool, void *arg)
{
	Call *asked = arg;
	Slice there;

	clone_object(pool, asked);
	if (!asked->answer &&
		!(download_whole(pool, asked->target, &there, NULL) && slice_equal(there, asked->content)))
		fail_exists(asked->target);
	remove_object(pool, asked);
}

static void
s3_publish(const char *from, const char *to)
{
	(void) call(publish, (Call){.path = from, .target = to});
}

static void
remove_tree(MemPool *pool, void *arg)
{
	const char *folder = without_final_slash(pool, ((Call *) arg)->path);
	KeyList list = keys_list(pool, folder, LIST_TREE);
	const char **paths = POOL_ARRAY(pool, const char *, list.count);

	for (size_t i = 0; i < list.count; i++)
		paths[i] = pool_printf(pool, "%s/%s", folder, list.keys[i].name);
	objects_remove(pool, paths, list.count);

	/* It may be a file. */
	if (list.count == 0 && s3_key_of(folder)[0] != '\0')
		objects_remove(pool, &folder, 1);
}

static void
s3_remove_tree(const char *path)
{
	(void) call(remove_tree, (Call){.path = path});
}

static void
move(MemPool *pool, void *arg)
{
	const Call *asked = arg;

	if (object_copy(pool, asked->path, asked->target))
	{
		remove_object(pool, arg);
		return;
	}

	KeyList list = keys_list(pool, asked->path, LIST_TREE);

	if (list.count == 0)
		fail_missing(asked->path);
	for (const ListedKey *key = list.keys; key < list.keys + list.count; key++)
		if (key->name[0] != '\0' && key->name[strlen(key->name) - 1] != '/')
			(void) object_copy(pool, pool_printf(pool, "%s/%s", asked->path, key->name),
							   pool_printf(pool, "%s/%s", asked->target, key->name));
	remove_tree(pool, arg);
}

static void
s3_rename(const char *from, const char *to)
{
	(void) call(move, (Call){.path = from, .target = to});
}

static const char *
marker_of(MemPool *pool, const char *folder)
{
	return pool_printf(pool, "%s/", without_final_slash(pool, folder));
}

static void
put_marker(MemPool *pool, void *arg)
{
	object_put(pool, marker_of(pool, ((Call *) arg)->path), slice_of_text(""));
}

static void
s3_keep_folder(const char *path)
{
	(void) call(put_marker, (Call){.path = path});
}

static void
remove_marker(MemPool *pool, void *arg)
{
	objects_remove(pool, &(const char *){marker_of(pool, ((Call *) arg)->path)}, 1);
}

static void
s3_remove_empty_folder(const char *path)
{
	(void) call(remove_marker, (Call){.path = path});
}

const StorageBackend s3_storage = {
	.open = download_open,
	.stamp = download_stamp,
	.read = download_read,
	.expect = download_expect,
	.evict = evict_nothing,
	.read_whole = download_whole,
	.create = upload_create,
	.write = upload_write,
	.copy = upload_copy,
	.finish = upload_finish,
	.close = upload_finish,
	.sync_file = do_nothing,
	.list = s3_list,
	.exists = s3_exists,
	.is_folder = s3_is_folder,
	.age = s3_age,
	.touch = s3_touch,
	.make_read_only = do_nothing,
	.try_clone = s3_try_clone,
	.try_swap = s3_try_swap,
	.make_folder = do_nothing,
	.keep_folder = s3_keep_folder,
	.sync_folder = do_nothing,
	.rename = s3_rename,
	.publish = s3_publish,
	.remove = s3_remove,
	.remove_tree = s3_remove_tree,
	.remove_empty_folder = s3_remove_empty_folder,
};
