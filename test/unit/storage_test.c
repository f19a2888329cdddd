/* Files and folders on the local file system. */
#include "unit.h"

#include <errno.h>
#include <linux/magic.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "storage/storage.h"

static int copies_allowed = -1;
static long file_system = TMPFS_MAGIC;

/* Takes the C library's place, so that the way of each file system is tried on any. */
int
fstatfs(int fildes, struct statfs *buf)
{
	*buf = (struct statfs){.f_type = file_system};
	return 0;
}

/* Takes the C library's place, to act as a file system that copies a little and then declines. */
ssize_t
copy_file_range(int infd, off_t *pinoff, int outfd, off_t *poutoff, size_t length, unsigned flags)
{
	if (copies_allowed == 0)
	{
		errno = EXDEV;
		return -1;
	}
	if (copies_allowed > 0)
	{
		copies_allowed--;
		length = LESSER(length, 1000);
	}
	return syscall(SYS_copy_file_range, infd, pinoff, outfd, poutoff, length, flags);
}

static bool links_allowed = true;

int
link(const char *from, const char *to)
{
	errno = EXDEV;
	return links_allowed ? linkat(AT_FDCWD, from, AT_FDCWD, to, 0) : -1;
}

typedef struct Call
{
	MemPool *pool;
	const char *path;
} Call;

static void
open_path(void *arg)
{
	Call *call = arg;

	storage_open(call->pool, call->path);
}

static void
write_path(void *arg)
{
	storage_write_file(((Call *) arg)->path, slice_of_text("second"));
}

static void
make_path(void *arg)
{
	storage_make_folder(((Call *) arg)->path);
}

static void
read_ten_bytes(void *file)
{
	char bytes[10];

	input_read(file, 0, bytes, sizeof(bytes));
}

static void
assert_content(MemPool *pool, const char *path, Slice expected)
{
	Slice content;

	assert_true(storage_read_file(pool, path, &content));
	assert_true(slice_equal(content, expected));
	assert_int_equal(content.data[content.size], 0);
}

static void
test_writes_and_copies_of_every_size_keep_their_order(void **state)
{
	MemPool *pool = *state;
	const char *folder = unit_temp_folder(pool);
	const char *path = pool_printf(pool, "%s/out", folder);
	const char *source_path = pool_printf(pool, "%s/source", folder);
	UnitRandom random = {.state = 1};
	size_t source_size = 3 * MEGABYTE;
	uint8_t *source = pool_alloc(pool, source_size);
	ByteBuf expected = buf_new(pool);

	unit_random_bytes(&random, source, source_size);
	storage_write_file(source_path, slice_of(source, source_size));

	InputFile *input = storage_open(pool, source_path);
	OutputFile *output = storage_create(pool, path);

	for (int i = 0; i < 100; i++)
	{
		size_t size = unit_random_below(&random, LESSER((size_t) 1 << (i % 23), source_size));
		size_t offset = unit_random_below(&random, source_size - size + 1);

		if (unit_random_below(&random, 2) == 0)
			output_write(output, source + offset, size);
		else
			output_copy(output, input, offset, size);
		buf_append(&expected, source + offset, size);
		assert_int_equal(output_position(output), expected.size);
	}
	output_finish(output);
	assert_content(pool, path, buf_slice(&expected));

	struct stat status;

	assert_int_equal(stat(path, &status), 0);
	if (file_system == EXT4_SUPER_MAGIC)
		assert_in_range(status.st_blocks * 512, 0, expected.size + MEGABYTE / 4);
}

static void
test_ext4_files_are_written_and_keep_no_spare_blocks(void **state)
{
	file_system = EXT4_SUPER_MAGIC;
	copies_allowed = 3;
	test_writes_and_copies_of_every_size_keep_their_order(state);
	file_system = TMPFS_MAGIC;
	assert_int_equal(copies_allowed, 3);
}

static void
test_copying_falls_back_to_reading(void **state)
{
	copies_allowed = 3;
	test_writes_and_copies_of_every_size_keep_their_order(state);
	assert_int_equal(copies_allowed, 0);
}

static void
test_an_existing_file_is_never_overwritten(void **state)
{
	Call call = {*state, pool_printf(*state, "%s/file", unit_temp_folder(*state))};

	storage_write_file(call.path, slice_of_text("first"));
	expect_failure(SQLSTATE_DUPLICATE_FILE, call.path, write_path, &call);
	expect_failure(SQLSTATE_DUPLICATE_FILE, call.path, make_path, &call);
	assert_content(*state, call.path, slice_of_text("first"));
}

static void
test_only_regular_files_open(void **state)
{
	const char *folder = unit_temp_folder(*state);
	Call call = {*state, pool_printf(*state, "%s/pipe", folder)};

	assert_null(storage_try_open(*state, call.path));
	expect_failure(SQLSTATE_UNDEFINED_FILE, call.path, open_path, &call);
	assert_int_equal(mkfifo(call.path, 0600), 0);
	expect_failure(SQLSTATE_IO_ERROR, "not a regular file", open_path, &call);
	expect_failure(SQLSTATE_IO_ERROR, "not a regular file", open_path, (&(Call){*state, folder}));
	expect_failure(SQLSTATE_NOT_SUPPORTED, "hdfs://", open_path,
				   (&(Call){*state, "hdfs://host/file"}));
}

static void
test_reading_past_the_end_is_damage(void **state)
{
	const char *path = pool_printf(*state, "%s/file", unit_temp_folder(*state));

	storage_write_file(path, slice_of_text("0123456789"));

	InputFile *opened_whole = storage_open(*state, path);

	assert_int_equal(truncate(path, 9), 0);
	expect_failure(SQLSTATE_DATA_CORRUPTED, "became shorter", read_ten_bytes, opened_whole);
	expect_failure(SQLSTATE_DATA_CORRUPTED, "outside", read_ten_bytes, storage_open(*state, path));
}

static void
test_folders(void **state)
{
	MemPool *pool = *state;
	const char *root = unit_temp_folder(pool);
	const char *deep = pool_printf(pool, "%s/b/c/d", root);
	const char *file = pool_printf(pool, "%s/a", root);

	assert_int_equal(storage_list(pool, deep).count, 0);
	storage_make_folder(deep);
	storage_make_folder(deep);
	storage_write_file(file, slice_of_text("old"));
	storage_write_file(pool_printf(pool, "%s/new", deep), slice_of_text("new"));
	storage_remove_empty_folder(deep);
	storage_rename(pool_printf(pool, "%s/new", deep), file);
	assert_content(pool, file, slice_of_text("new"));

	FolderListing listing = storage_list(pool, root);

	assert_int_equal(listing.count, 2);
	assert_string_equal(listing.entries[0].name, "a");
	assert_false(listing.entries[0].is_folder);
	assert_string_equal(listing.entries[1].name, "b");
	assert_true(listing.entries[1].is_folder);
	storage_remove_empty_folder(deep);
	storage_remove(file);
	storage_remove(file);
	assert_false(storage_exists(deep) || storage_exists(file));
}

static void
test_removing_a_tree_does_not_follow_links(void **state)
{
	MemPool *pool = *state;
	const char *outside = unit_temp_folder(pool);
	const char *kept = pool_printf(pool, "%s/kept", outside);
	const char *tree = pool_printf(pool, "%s/tree", unit_temp_folder(pool));

	storage_write_file(kept, slice_of_text(""));
	storage_make_folder(pool_printf(pool, "%s/inner", tree));
	assert_int_equal(symlink(outside, pool_printf(pool, "%s/inner/link", tree)), 0);
	storage_remove_tree(tree);
	storage_remove_tree(tree);
	assert_false(storage_exists(tree));
	assert_int_equal(symlink(outside, tree), 0);
	storage_remove_tree(pool_printf(pool, "%s/", tree));
	assert_false(storage_exists(tree));
	assert_true(storage_exists(kept));
}

static void
test_only_the_first_clone_succeeds(void **state)
{
	for (int pass = 0; pass < 2; pass++)
	{
		const char *folder = unit_temp_folder(*state);
		const char *paths[3];
		Slice content;
		int64_t age;

		links_allowed = pass == 1;
		for (size_t i = 0; i < COUNT_OF(paths); i++)
			paths[i] = pool_printf(*state, "%s/%d-%zu", folder, pass, i);
		storage_write_file(paths[0], slice_of_text("first"));
		storage_write_file(paths[1], slice_of_text("second"));
		assert_int_equal(utimensat(AT_FDCWD, paths[0], (struct timespec[2]){0}, 0), 0);
		assert_false(storage_age(paths[2], &age));
		assert_true(storage_try_clone(paths[0], paths[2]));
		assert_false(storage_try_clone(paths[1], paths[2]));
		assert_true(storage_read_file(*state, paths[2], &content));
		assert_true(slice_equal(content, slice_of_text("first")));
		assert_true(storage_age(paths[2], &age) && age < INT32_MAX);
	}
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		POOL_TEST(test_writes_and_copies_of_every_size_keep_their_order),
		POOL_TEST(test_ext4_files_are_written_and_keep_no_spare_blocks),
		POOL_TEST(test_copying_falls_back_to_reading),
		POOL_TEST(test_an_existing_file_is_never_overwritten),
		POOL_TEST(test_only_regular_files_open),
		POOL_TEST(test_reading_past_the_end_is_damage),
		POOL_TEST(test_folders),
		POOL_TEST(test_only_the_first_clone_succeeds),

		POOL_TEST(test_removing_a_tree_does_not_follow_links),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
