/* Finding a version's live file groups by name. */
#include "engine/version/group_names.h"

#include "engine/keys/version_index.h"

struct GroupNames
{
	const TableVersion *version;
	KeyMap *numbers;
	ByteBuf name;
};

static Slice
spell_name(GroupNames *names, const char *partition, const char *file_id)
{
	names->name.size = 0;
	buf_append(&names->name, partition, strlen(partition) + 1);
	buf_append_text(&names->name, file_id);
	return buf_slice(&names->name);
}

GroupNames *
group_names_of(MemPool *pool, const TableVersion *version)
{
	GroupNames *names = POOL_NEW(pool, GroupNames);

	*names = (GroupNames){version, key_map_create(pool, 16 * MEGABYTE), buf_new(pool)};
	for (uint32_t group = 0; group < version->group_count; group++)
	{
		const FileSlice *slice = &version->groups[group];

		if (!slice_is_retired(slice))
			key_map_put(names->numbers, spell_name(names, slice->partition, slice->file_id), group);
	}
	return names;
}

uint32_t
group_names_find(GroupNames *names, const char *partition, const char *file_id)
{
	uint64_t number;

	return key_map_get(names->numbers, spell_name(names, partition, file_id), &number)
			   ? (uint32_t) number
			   : NO_GROUP;
}

bool
slices_share_base_file(const FileSlice *a, const FileSlice *b)
{
	return a->path == NULL || b->path == NULL ? a->path == b->path : strcmp(a->path, b->path) == 0;
}

uint32_t
group_names_find_unchanged(GroupNames *names, const FileSlice *earlier)
{
	uint32_t group = group_names_find(names, earlier->partition, earlier->file_id);
	const FileSlice *slice = group != NO_GROUP ? &names->version->groups[group] : NULL;

	if (slice == NULL || !slices_share_base_file(slice, earlier) ||
		slice->log_count != earlier->log_count)
		return NO_GROUP;

	/* Hudi 0.x can append to a log. Archiving only lowers what is known of its size. */
	for (size_t i = 0; i < slice->log_count; i++)
		if (strcmp(slice->logs[i].path, earlier->logs[i].path) != 0 ||
			slice->logs[i].bytes > earlier->logs[i].bytes)
			return NO_GROUP;
	return group;
}
