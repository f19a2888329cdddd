/* The names and paths of a table's data files. */
#include "hudi/timeline/file_names.h"

#include "base/random.h"
#include "hudi/timeline/slice_logs.h"

#define CDC_LOG_SUFFIX ".cdc"

const char *
table_path_join(MemPool *pool, const char *first, const char *second)
{
	return pool_printf(pool, "%s%s%s", first, first[0] != '\0' && second[0] != '\0' ? "/" : "",
					   second);
}

const char *
file_name_of(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash != NULL ? slash + 1 : path;
}

const char *
partition_folder(MemPool *pool, const TableConfig *config, const char *partition)
{
	return table_path_join(pool, config->location, partition);
}

const char *
file_id_generate(MemPool *pool)
{
	uint64_t high = random_number();
	uint64_t low = random_number();

	/* A UUID of version 4, and the number of the file that its writer made with it. */
	return pool_printf(pool, "%08x-%04x-4%03x-%04x-%012llx-0", (unsigned) (high >> 32),
					   (unsigned) (high >> 16) & 0xffff, (unsigned) high & 0xfff,
					   0x8000 | (unsigned) (low >> 50), low & 0xffffffffffffULL);
}

const char *
base_file_name(MemPool *pool, const char *file_id, uint32_t task, InstantTime time)
{
	return pool_printf(pool, "%s_%u-0-0_%s" BASE_FILE_SUFFIX, file_id, task, time.text);
}

bool
base_file_name_split(const char *name, const char *suffix, Slice *file_id, Slice *time)
{
	const char *dot = strrchr(name, '.');
	const char *first = strchr(name, '_');
	const char *last = strrchr(name, '_');

	if (name[0] == '.' || first == last || first == name || dot == NULL || dot < last ||
		strcmp(dot, suffix) != 0)
		return false;
	*file_id = slice_of(name, (size_t) (first - name));
	*time = slice_of(last + 1, (size_t) (dot - last - 1));
	return true;
}

const char *
cdc_log_path(MemPool *pool, const WriteStat *base_file, InstantTime time)
{
	return table_path_join(
		pool, base_file->partition,
		pool_printf(pool, ".%s_%s.log.1_0-0-0" CDC_LOG_SUFFIX, base_file->file_id, time.text));
}

/* False unless it is .<file id>_<instant>.log.<number>_<write token>.cdc. */
static bool
parse_cdc_log_name(const char *name, Slice *file_id, InstantTime *time)
{
	const char *first = strchr(name, '_');
	const char *log = first != NULL ? strstr(first, ".log.") : NULL;

	if (name[0] != '.' || log == NULL || strcmp(strrchr(name, '.'), CDC_LOG_SUFFIX) != 0)
		return false;
	*file_id = slice_of(name + 1, (size_t) (first - name - 1));
	return instant_parse(slice_of(first + 1, (size_t) (log - first - 1)), time);
}

bool
data_file_parse(const char *name, DataFile *file)
{
	Slice time;
	GroupLog log;

	*file = (DataFile){.name = name, .kind = DATA_BASE};
	if (base_file_name_split(name, BASE_FILE_SUFFIX, &file->file_id, &time))
		return instant_parse(time, &file->time);
	file->kind = DATA_CHANGE_LOG;
	if (parse_cdc_log_name(name, &file->file_id, &file->time))
		return true;
	if (!group_log_parse(name, &log))
		return false;
	*file = (DataFile){name, DATA_LOG, log.file_id, log.file.time};
	return true;
}
