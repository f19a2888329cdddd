/* The file groups of the metadata table's parts. */
#include "hudi/metadata/groups.h"

#include <stdlib.h>

#include "hudi/config/metadata_settings.h"
#include "hudi/keys/bucket.h"
#include "hudi/keys/keys.h"
#include "hudi/timeline/slice_logs.h"
#include "storage/storage.h"

#define BASE_SUFFIX ".hfile"

static const char *const id_prefixes[] = {[PART_FILES] = "files-",
										  [PART_COLUMN_STATS] = "col-stats-",
										  [PART_PARTITION_STATS] = "partition-stats-",
										  [PART_RECORD_INDEX] = "record-index-"};

typedef struct PartFile
{
	const char *name;
	const char *file_id;
	bool is_base;
	GroupLog log; /* a base file has its time there too */

	/* As in GroupLog, but empty for the file of an unfinished write. */
	InstantTime placed_at;
} PartFile;

typedef struct PartFiles
{
	PartFile *files; /* by group, and then in the order of merging */
	size_t count;
} PartFiles;

/* A scope's dashes are escaped, so that they do not pass for those around it. */
const char *
metadata_file_id(MemPool *pool, MetadataPart part, const char *scope, uint32_t number)
{
	ByteBuf id = buf_new(pool);

	buf_append_text(&id, id_prefixes[part]);
	if (scope != NULL)
	{
		url_encode_text(&id, slice_of_text(scope), "_-");
		buf_append_byte(&id, '-');
	}
	return pool_printf(pool, "%s%04u-0", buf_text(&id), number);
}

static const char *
scope_of(MemPool *pool, MetadataPart part, const char *file_id)
{
	size_t prefix = strlen(id_prefixes[part]);

	if (part != PART_RECORD_INDEX || strncmp(file_id, id_prefixes[part], prefix) != 0)
		return NULL;

	const char *dash = strchr(file_id + prefix, '-');

	if (dash == NULL || strchr(dash + 1, '-') == NULL)
		return NULL;
	return url_decode_text(pool, slice_of(file_id + prefix, (size_t) (dash - file_id) - prefix));
}

const char *
metadata_base_file_name(MemPool *pool, const char *file_id, InstantTime time)
{
	return pool_printf(pool, "%s_0-0-0_%s" BASE_SUFFIX, file_id, time.text);
}

static bool
parse_base_name(const char *name, GroupLog *parsed)
{
	Slice file_id;
	Slice time;

	if (!base_file_name_split(name, BASE_SUFFIX, &file_id, &time))
		return false;
	*parsed = (GroupLog){.file_id = file_id, .token = name + file_id.size};
	return instant_parse_suffixed(time, &parsed->file.time);
}

/* At version 6 a log is named for its slice, which may be that of a pending compaction. */
static InstantTime
place_of(const MetadataTable *table, Archive *archive, const PartFile *file)
{
	InstantTime time = file->log.file.time;
	const Instant *instant = timeline_find(&table->timeline, time, NULL);

	if (!write_is_committed(&table->completed, time))
		return !file->is_base && instant != NULL && instant_has_action(instant, ACTION_COMPACTION)
				   ? time
				   : (InstantTime){0};
	if (file->is_base || !timeline_has_completion_times(&table->config))
		return time;
	return instant != NULL ? instant_later(time, instant->completion)
						   : archive_completion(archive, time);
}

static int
compare_files(const void *left, const void *right)
{
	const PartFile *a = left;
	const PartFile *b = right;
	int order = strcmp(a->file_id, b->file_id);

	return order != 0 ? order : group_log_compare(&a->log, &b->log);
}

static PartFiles
list_part(const MetadataTable *table, MetadataPart part)
{
	MemPool *pool = table->pool;
	const char *folder = partition_folder(pool, &table->config, metadata_part_name(part));
	FolderListing listing = storage_list_unsorted(pool, folder);
	Archive *archive = archive_open(pool, &table->config);
	PartFiles found = {POOL_ARRAY(pool, PartFile, listing.count + 1), 0};

	for (const FolderEntry *at = listing.entries; at < listing.entries + listing.count; at++)
	{
		PartFile file = {.name = at->name};

		file.is_base = parse_base_name(at->name, &file.log);
		if (at->is_folder || (!file.is_base && !group_log_parse(at->name, &file.log)))
			continue;
		file.file_id = pool_strndup(pool, file.log.file_id.data, file.log.file_id.size);
		file.log.file.path = pool_printf(pool, "%s/%s", folder, at->name);
		file.placed_at = place_of(table, archive, &file);
		found.files[found.count++] = file;
	}
	qsort(found.files, found.count, sizeof(PartFile), compare_files);
	return found;
}

/* Those of the first group among them, which are taken off. */
static PartFiles
take_group(PartFiles *rest)
{
	PartFiles group = {rest->files, 0};

	while (group.count < rest->count &&
		   strcmp(rest->files[group.count].file_id, rest->files->file_id) == 0)
		group.count++;
	rest->files += group.count;
	rest->count -= group.count;
	return group;
}

/* `limit` may be empty. */
static const PartFile *
newest_base(PartFiles group, InstantTime limit)
{
	for (size_t i = group.count; i-- > 0;)
		if (group.files[i].is_base && instant_is_set(group.files[i].placed_at) &&
			(!instant_is_set(limit) || instant_compare(group.files[i].placed_at, limit) <= 0))
			return &group.files[i];
	return NULL;
}

/* From version 8, a log that took its time would be folded or rolled back along with it. */
static bool
may_be_followed(const MetadataTable *table, const Instant *compaction, const PartFile *log)
{
	return !timeline_has_completion_times(&table->config) ||
		   (write_is_committed(&table->valid, log->log.file.time) &&
			(compaction == NULL || instant_compare(log->placed_at, compaction->time) >= 0));
}

/* Without a base file, a slice has the time of its first log. */
static MetadataGroup
group_of_files(const MetadataTable *table, MetadataPart part, PartFiles files)
{
	MemPool *pool = table->pool;
	const Instant *pending = metadata_pending_compaction(&table->timeline);
	const PartFile *base = newest_base(files, (InstantTime){0});
	MetadataGroup group = {
		.slice = {.partition = metadata_part_name(part), .file_id = files.files->file_id},
		.scope = scope_of(pool, part, files.files->file_id)};
	LogFile *logs = POOL_ARRAY(pool, LogFile, files.count);

	if (base != NULL)
	{
		group.slice.path = base->log.file.path;
		group.slice.time = base->placed_at;
	}
	for (const PartFile *at = files.files; at < files.files + files.count; at++)
	{
		if (at->is_base || !instant_is_set(at->placed_at) ||
			(base != NULL && instant_compare(at->placed_at, base->placed_at) < 0))
			continue;
		logs[group.slice.log_count++] = at->log.file;
		if (!may_be_followed(table, pending, at))
			continue;
		group.last_log_time = at->log.file.time;
		group.last_log_version = at->log.file.version;
	}
	if (base == NULL)
		group.slice.time = logs->time;
	group.slice.logs = logs;
	return group;
}

static int
compare_scopes(const char *a, const char *b)
{
	return a == NULL || b == NULL ? (a != NULL) - (b != NULL) : strcmp(a, b);
}

static int
compare_groups(const void *left, const void *right)
{
	const MetadataGroup *a = left;
	const MetadataGroup *b = right;
	int order = compare_scopes(a->scope, b->scope);

	return order != 0 ? order : strcmp(a->slice.file_id, b->slice.file_id);
}

MetadataGroups *
metadata_groups(MetadataTable *table, MetadataPart part)
{
	if (table->groups[part] != NULL)
		return table->groups[part];

	MetadataGroups *all = POOL_NEW(table->pool, MetadataGroups);

	for (PartFiles rest = list_part(table, part); rest.count > 0;)
	{
		MetadataGroup group = group_of_files(table, part, take_group(&rest));

		if (instant_is_set(group.slice.time))
			*POOL_PUSH(table->pool, all->groups, all->count) = group;
	}
	if (all->count > 1)
		qsort(all->groups, all->count, sizeof(MetadataGroup), compare_groups);

	/* Keys are dealt out by the number of groups, so a lost one would hide those of all. */
	for (uint32_t i = 0, number = 0; i < all->count; i++, number++)
	{
		const MetadataGroup *group = &all->groups[i];

		if (i > 0 && compare_scopes(group[-1].scope, group->scope) != 0)
			number = 0;

		const char *expected = metadata_file_id(table->pool, part, group->scope, number);

		/* Releases before 0.14 left out the last number. */
		if (strncmp(group->slice.file_id, expected, strlen(expected) - strlen("-0")) != 0)
			fail_damaged(table->config.location, "it lacks file group %s", expected);
	}
	return table->groups[part] = all;
}

bool
record_index_has_scopes(MetadataTable *table, const IndexDefinitions *definitions)
{
	const MetadataGroups *all = metadata_groups(table, PART_RECORD_INDEX);

	return all->count > 0 ? all->groups->scope != NULL : definitions->record_index_has_scopes;
}

/* Of the first group whose scope is at least this one, or with `is_past` beyond it. */
static size_t
search_scope(const MetadataGroups *all, const char *scope, bool is_past)
{
	size_t low = 0;

	for (size_t high = all->count; low < high;)
	{
		size_t middle = low + (high - low) / 2;

		if (compare_scopes(all->groups[middle].scope, scope) < (int) is_past)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

MetadataGroup *
metadata_group_of(const MetadataGroups *all, const char *scope, Slice key)
{
	size_t first = search_scope(all, scope, false);
	size_t count = search_scope(all, scope, true) - first;

	if (count == 0)
		return NULL;
	return &all->groups[first + (size_t) llabs((int32_t) java_string_hash(key)) % count];
}

NameList
metadata_superseded_files(MetadataTable *table, MetadataPart part, InstantTime time)
{
	NameList names = {0};

	for (PartFiles rest = list_part(table, part); instant_is_set(time) && rest.count > 0;)
	{
		PartFiles group = take_group(&rest);
		const PartFile *kept = newest_base(group, time);

		for (const PartFile *at = group.files; kept != NULL && at < group.files + group.count; at++)
			if (instant_is_set(at->placed_at) &&
				instant_compare(at->placed_at, kept->placed_at) < 0)
				*POOL_PUSH(table->pool, names.names, names.count) = at->name;
	}
	return names;
}
