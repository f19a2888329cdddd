/* One listing of a whole tree. */
#include "storage/s3/survey.h"

#include "storage/path.h"

typedef struct Survey
{
	const char *folder;
	KeyList list;
	unsigned long failures; /* its pool may outlive one */
} Survey;

static _Thread_local const Survey *current;

void
survey_end(void)
{
	current = NULL;
}

static void
end_with_pool(void *survey)
{
	if (current == survey)
		survey_end();
}

void
survey_begin(MemPool *pool, const char *folder)
{
	Survey *survey = POOL_NEW(pool, Survey);

	survey_end();
	*survey = (Survey){pool_strdup(pool, folder), keys_list(pool, folder, LIST_START_OF_TREE),
					   failures_so_far()};
	pool_defer(pool, end_with_pool, survey);
	if (!survey->list.has_more)
		current = survey;
}

/* Empty for the surveyed folder itself. NULL if it is not covered. */
static const char *
relative_path(const char *path)
{
	if (current == NULL || current->failures != failures_so_far() ||
		!path_is_within(current->folder, path))
		return NULL;
	path += strlen(current->folder);
	return path + (*path == '/');
}

bool
survey_find(const char *path, const ListedKey **found)
{
	const char *name = relative_path(path);

	*found = NULL;
	if (name == NULL || name[0] == '\0')
		return false;
	for (size_t i = 0; i < current->list.count && *found == NULL; i++)
		if (strcmp(current->list.keys[i].name, name) == 0)
			*found = &current->list.keys[i];
	return true;
}

/* The keys of a folder within it lie together. */
bool
survey_list(MemPool *pool, const char *folder, KeyList *list)
{
	const char *relative = relative_path(folder);

	if (relative == NULL)
		return false;

	const char *prefix = pool_printf(pool, "%s%s", relative, relative[0] != '\0' ? "/" : "");

	*list = (KeyList){0};
	for (size_t i = 0; i < current->list.count; i++)
	{
		const char *key = current->list.keys[i].name;

		if (strncmp(key, prefix, strlen(prefix)) != 0)
			continue;
		key += strlen(prefix);

		size_t length = strcspn(key, "/");
		const char *name = pool_strndup(pool, key, length + (key[length] == '/'));

		if (list->count == 0 || strcmp(list->keys[list->count - 1].name, name) != 0)
			POOL_PUSH(pool, list->keys, list->count)->name = name;
	}
	return true;
}
