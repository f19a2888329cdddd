#include "hudi_tables.h"

#include "unit.h"

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "storage/storage.h"

const char *
sample_table(MemPool *pool, const char *name)
{
	char *archive = pool_printf(pool, "../shared/hudi-tables/%s.zip", name);
	char *folder = unit_temp_folder(pool);
	char *command[] = {"python3", "-m", "zipfile", "--extract", archive, folder, NULL};
	pid_t child;
	int status;

	if (!storage_exists(archive))
		skip();
	assert_int_equal(posix_spawnp(&child, command[0], NULL, NULL, command, environ), 0);
	assert_int_equal(waitpid(child, &status, 0), child);
	assert_int_equal(status, 0);
	return pool_printf(pool, "%s%s", folder, strrchr(name, '/'));
}

TableConfig *
config_to_change(MemPool *pool, const char *location)
{
	TableConfig *config = POOL_NEW(pool, TableConfig);

	*config = *table_config_read(pool, location);
	return config;
}

TableConfig *
new_table(MemPool *pool, TableConfig wanted)
{
	const Field fields[] = {{"id", {.kind = KIND_INT64}, false},
							{"ts", {.kind = KIND_INT64}, true},
							{"city", {.kind = KIND_STRING}, true},
							{"day", {.kind = KIND_DATE}, true}};

	wanted.location = pool_printf(pool, "%s/table", unit_temp_folder(pool));
	wanted.name = wanted.name != NULL ? wanted.name : "trips";
	table_config_create(&wanted, schema_create(pool, wanted.name, fields, COUNT_OF(fields)));
	return config_to_change(pool, wanted.location);
}

void
put_file(MemPool *pool, const char *folder, const char *path, const char *text)
{
	const char *whole = pool_printf(pool, "%s/%s", folder, path);

	storage_make_folder(pool_strndup(pool, whole, (size_t) (strrchr(whole, '/') - whole)));
	storage_remove(whole);
	storage_write_file(whole, slice_of_text(text));
}

const char *
file_text(MemPool *pool, const char *folder, const char *path)
{
	Slice content;

	assert_true(storage_read_file(pool, pool_printf(pool, "%s/%s", folder, path), &content));
	return (const char *) content.data;
}
