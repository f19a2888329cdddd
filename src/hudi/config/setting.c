/* One setting of a table. */
#include "hudi/config/setting.h"

#include <strings.h>

#define EDIT_HINT "Correct that line. Hudi takes it literally too."

const char *
setting_text(const Properties *properties, const char *key, const char *fallback)
{
	const char *value = properties_get(properties, key);

	for (size_t i = 0; value == NULL && i < properties->count; i++)
		if (strcasecmp(properties->entries[i].key, key) == 0)
			fail_with_hint(SQLSTATE_DATA_CORRUPTED, EDIT_HINT,
						   "cannot read \"%s\": %s must be spelled %s", properties->path,
						   properties->entries[i].key, key);
	return value != NULL && value[0] != '\0' ? value : fallback;
}

const char *
setting(const Properties *properties, const char *key, const char *fallback)
{
	const char *value = setting_text(properties, key, NULL);

	if (value == NULL)
		return fallback;
	if (strchr(" \t\f", value[strlen(value) - 1]) != NULL)
		fail_with_hint(SQLSTATE_DATA_CORRUPTED, EDIT_HINT,
					   "cannot read \"%s\": %s is \"%s\", which ends in a blank", properties->path,
					   key, value);
	return value;
}

bool
setting_is(const Properties *properties, const char *key, const char *value)
{
	return strcasecmp(setting(properties, key, ""), value) == 0;
}

bool
setting_choice(const Properties *properties, const char *key, const char *first, const char *second,
			   bool fallback)
{
	const char *value = setting(properties, key, fallback ? first : second);

	if (strcasecmp(value, first) != 0 && strcasecmp(value, second) != 0)
		fail_with_hint(SQLSTATE_DATA_CORRUPTED, EDIT_HINT,
					   "cannot read \"%s\": %s is \"%s\", which is neither %s nor %s",
					   properties->path, key, value, first, second);
	return strcasecmp(value, first) == 0;
}

NameList
setting_names(MemPool *pool, const Properties *properties, const char *key)
{
	const char *text = setting_text(properties, key, "");
	NameList list = {0};

	for (text += strspn(text, ", \t"); *text != '\0'; text += strspn(text, ", \t"))
	{
		*POOL_PUSH(pool, list.names, list.count) = pool_strndup(pool, text, strcspn(text, ",: \t"));
		text += strcspn(text, ",");
	}
	return list;
}

void
append_names(ByteBuf *to, const char *key, NameList list)
{
	ByteBuf joined = buf_new(to->pool);

	for (int i = 0; i < list.count; i++)
	{
		buf_append_text(&joined, i > 0 ? "," : "");
		buf_append_text(&joined, list.names[i]);
	}
	if (list.count > 0)
		properties_append(to, key, buf_text(&joined));
}
